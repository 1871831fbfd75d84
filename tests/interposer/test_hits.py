"""What makes a hit and what a miss. One recording holds all the cases, so that they are quick."""

import subprocess
from contextlib import nullcontext
from dataclasses import replace

import pytest

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.errors import BuildError
from clkiln.compiler.options import Options
from clkiln.compiler.recorded.lookups import Search
from clkiln.compiler.recorded.survey import CompilerView, Survey
from clkiln.compiler.request.settings import Settings
from clkiln.compiler.run.answers import likely_targets
from conformance.hits.model import HOME, Application, Unit
from conformance.hits.trial import PLAYER, Trial

pytestmark = pytest.mark.xdist_group("hits")

MACROS = "#define S(x) #x\n#define X(x) S(x)\n"
GUARDED = "#ifndef E\n#define E\n+1\n#endif\n"
SECRET = "PASSWORD=hunter2\n"


def unit(text, options="", number=0, **more):
    """The first kernel's size is one more than the sum of `text`."""
    start = "kernel __attribute__((reqd_work_group_size(SUM + 1, 1, 1)))"
    kernel = f"{start} void k{number}_0(global int *a, global int *b) {{}}"
    return Unit(f"{MACROS}enum {{ SUM = 0\n{text}\n}};\n{kernel}\n", [options], **more)


def application(*units, files=None, links=None, **more):
    way = "link" if len(units) > 1 or units[0].given else "build"
    return Application(files or {}, links or {}, list(units), "run", way, **more)


def with_files(changed):
    def edit(app):
        files = {name: text for name, text in (app.files | changed).items() if text}
        return replace(
            app, files=files, links={n: t for n, t in app.links.items() if n not in files}
        )

    return edit


def with_option(old, new):
    return lambda app: replace(
        app, units=[replace(one, options=[one.options[0].replace(old, new)]) for one in app.units]
    )


def with_links(changed):
    def edit(app):
        files = {name: text for name, text in app.files.items() if name not in changed}
        return replace(app, files=files, links=app.links | changed)

    return edit


def behind_an_absolute_name(text, **more):
    """`run/alias/..` is `other`, and `base` has no `alias`."""
    files = {"run/first.h": text, "base/e.h": GUARDED, "other/e.h": "+20", "other/deep/x": "x"}
    files |= {f"{name.replace('_', '/')}.h": own for name, own in more.items()}
    source, links = unit('#include "first.h"', f"-DFILES={len(files)}"), {"run/alias": "other/deep"}
    return application(source, files=files, links=links, is_bound_to_home=True)


BOTH_NAMES = unit('#include "x/a.h"\n#include "y/a.h"')
TWO_FOLDERS = {"run/x/a.h": '#include "b.h"', "run/x/b.h": GUARDED, "run/y/b.h": "+20"}

# By name: an application, its first sum, an edit, and what the miss then says.
CASES = {
    "computed_absolute_name": (
        application(
            unit(f"#define DIR {HOME}/inc\n#include X(DIR/cfg.h)"),
            files={"inc/cfg.h": "+1"},
            is_bound_to_home=True,
        ),
        1,
        with_files({"inc/cfg.h": "+2"}),
        "inc/cfg.h differs",
    ),
    "computed_probe": (
        application(
            unit("#if __has_include(X(MODE.h))\n#include X(MODE.h)\n#endif", "-I../inc -DMODE=cfg"),
            files={"inc/cfg.h": "+2"},
        ),
        2,
        with_files({"inc/cfg.h": None}),
        "cfg.h is missing",
    ),
    "probe_in_vain": (
        application(unit("#define HAS __has_include\n#if !HAS(<new.h>)\n+3\n#endif")),
        3,
        with_files({"run/new.h": " "}),
        "new.h is new",
    ),
    "once_by_two_names": (
        application(
            unit('#include "f.h"\n#include "g.h"', f"-I{HOME}/inc -I {HOME}/src"),
            files={
                "inc/f.h": "#pragma once\n+4",
                "src/g.h": '#include "../inc/f.h"\n#include "h.h"',
            },
            links={"src/h.h": "inc/f.h"},
        ),
        4,
        with_files({"src/h.h": "#pragma once\n+4"}),
        "no longer, a link",
    ),
    "once_as_an_operator_and_a_builtin": (
        application(
            unit(
                '#include "a.h"\n#include "a.h"\n'
                "#if __has_builtin(__builtin_ia32_rdtsc) && !__has_builtin(none)\n+1\n#endif",
                "-Werror",
            ),
            files={"run/a.h": '_Pragma("once")\n+4'},
        ),
        5,
        with_files({"run/a.h": "+4"}),
        "a.h differs",
    ),
    "parent_of_a_link": (
        application(
            unit('#include "a.h"\n#include "link/../a.h"', "-I../inc"),
            files={"inc/a.h": "+1", "far/a.h": "+4", "far/deep/x": "x"},
            links={"inc/link": "far/deep"},
        ),
        5,
        lambda app: replace(
            app, links={"inc/link": "inc/sub"}, files=app.files | {"inc/sub/x": "x"}
        ),
        "link/../a.h differs",
    ),
    "parent_of_a_link_behind_an_absolute_name": (
        behind_an_absolute_name(
            f'#include "{HOME}/base/d.h"\n#define DIR {HOME}/base\n#include X(DIR/c.h)',
            base_d='#include "e.h"\n#include "alias/../e.h"',
            base_c='#include "./d.h"\n#if __has_include("none/../e.h")\n+100\n#endif',
        ),
        41,
        with_files({"other/e.h": "+30"}),
        "alias/../e.h differs",
    ),
    "link_in_an_absolute_name": (
        behind_an_absolute_name(
            f'#include "{HOME}/run/alias/d.h"\n#include "{HOME}/run/alias/../c.h"\n'
            f'#include "e.h"\n#include "{HOME}/run/e.h"\n#include "{HOME}/base/e.h"',
            other_deep_d='#include "../e.h"',
            other_c='#include "e.h"',
            run_e="#pragma once\n+5",
        ),
        46,
        with_links({"run/alias": "base"}),
        "alias/../c.h is missing",
    ),
    "header_with_names_in_two_folders": (
        application(BOTH_NAMES, files=TWO_FOLDERS, links={"run/y/a.h": "run/x/a.h"}),
        1,
        with_files({"run/y/a.h": '#include "b.h"'}),
        "no longer, a link",
    ),
    "equal_headers_in_two_folders": (
        application(
            replace(BOTH_NAMES, options=["-DCOPIES"]),
            files=TWO_FOLDERS | {"run/y/a.h": '#include "b.h"'},
        ),
        21,
        with_links({"run/y/a.h": "run/x/a.h"}),
        "b.h is another beside a link",
    ),
    "next_folder": (
        application(
            unit("/* a\n b */ #include <a.h>", "-I../one -I../two -I../three"),
            files={
                "one/a.h": '+1\n#include "beside.h"',
                "one/beside.h": "#include_next <a.h>",
                "three/a.h": "+5",
                "two/x": "x",
            },
        ),
        6,
        with_files({"two/a.h": "+1"}),
        "a.h differs, at ../two/a.h",
    ),
    "next_from_an_absolute_name": (
        application(
            unit("#include <h.h>", "-I../one -DPARTS=@HOME@/parts"),
            files={
                "one/h.h": "#define S(x) #x\n#define Q(x) S(x)\n#include Q(PARTS/a.h)",
                "parts/a.h": "+1\n#if __has_include_next(<a.h>)\n#include_next <a.h>\n#endif",
                "one/a.h": "+5",
            },
        ),
        6,
        with_files({"one/a.h": "+2"}),
        "a.h differs",
    ),
    "old_mac_and_long_lines": (
        application(
            unit(
                "/* n */ " * 40 + f'\n#define ALL {"+".join(["x"] * 30_000)}\n#include "a.h"',
                "-I../inc",
            ),
            files={"inc/a.h": "// a comment\n+7"},
            line_end="\r",
        ),
        7,
        lambda app: replace(
            app, units=[replace(app.units[0], source=app.units[0].source.replace("n", "m", 5))]
        ),
        "its source is another of the same length",
    ),
    "backslashes": (
        application(unit("+ sizeof(X(A))", r'-DA="a\\b"')),
        4,
        with_option(r"\\", r"\t\t"),
        "only this build has -DA=",
    ),
    "path_in_the_code": (
        application(unit("+ sizeof(X(P))", "-DP=/usr/bin")),
        9,
        with_option("bin", "share"),
        "only this build has -DP=/usr/share",
    ),
    "device_s_macros": (
        application(
            unit(
                "#if defined cl_khr_subgroups && defined __x86_64__\n#include <a.h>\n#endif\n"
                "+ __OPENCL_C_VERSION__ / 100"
            ),
            files={"run/a.h": "+7"},
        ),
        10,
        with_option("", "-cl-std=CL1.2 "),
        "only this build has -cl-std=CL1.2",
    ),
    "language_that_the_driver_has_unasked": (
        application(
            replace(one := unit("+11"), source=f"{one.source}int f(int x) {{ return ctz(x); }}")
        ),
        11,
        lambda app: replace(app, variable="-DMORE"),
        "the driver adds POCL_EXTRA_BUILD_FLAGS=-DMORE",
    ),
    "header_rewritten_between_compiles": (
        application(
            unit('#include "config.h"', written={"run/config.h": "+12"}),
            unit('#include "config.h"', number=1, written={"run/config.h": "+2"}),
        ),
        12,
        lambda app: replace(
            app, units=[app.units[0], replace(app.units[1], written={"run/config.h": "+3"})]
        ),
        "config.h differs",
    ),
    "units_with_their_own_options": (
        application(
            unit(
                "#ifdef __FAST_RELAXED_MATH__\n+2\n#endif\n+ __OPENCL_C_VERSION__ / 10",
                "-cl-std=CL1.1 -cl-fast-relaxed-math",
            ),
            unit(
                "#ifdef __FAST_RELAXED_MATH__\n+2\n#endif\n+ sizeof(1.0)",
                "-cl-std=CL3.0 -cl-single-precision-constant",
                number=1,
            ),
        ),
        13,
        with_option(" -cl-fast-relaxed-math", ""),
        "only the recorded one has -cl-fast-relaxed-math",
    ),
    "files_that_nothing_opens": (
        application(
            unit(
                '#define KEY app.key\n#if 0\n#include "db.env"\n#endif\n'
                '#if __has_include("db.env")\n+14\n#endif',
                "-DCONFIG=db.env",
            ),
            files={"run/db.env": SECRET, "run/app.key": SECRET},
        ),
        14,
        with_files({"run/db.env": None}),
        "db.env is missing",
    ),
}


@pytest.fixture(scope="module")
def played(tmp_path_factory, app):
    """What each case printed in each run, and what the log has."""
    folder = tmp_path_factory.mktemp("hits")
    subprocess.run(["cc", PLAYER, "-o", folder / "player", "-lOpenCL"], check=True)
    trial = Trial(folder, "Portable", "spirv", folder / "player")
    apps = {name: case[0] for name, case in CASES.items()}
    runs = {"recorded": trial.record(apps)}
    trial.build()
    # The copies have other line ends, and all that can move are elsewhere.
    copies = {
        name if one.is_bound_to_home else f"{name}.moved": replace(one, line_end="\r\n")
        for name, one in apps.items()
    }
    (served,) = trial.serve(trial.install("unchanged", copies), strict=True)
    runs["unchanged"] = {label.removesuffix(".moved"): result for label, result in served.items()}
    script = trial.install("edited", {name: case[2](case[0]) for name, case in CASES.items()})
    (runs["edited"],) = trial.serve(script, strict=True)
    lines = (folder / "edited.script.log").read_text().splitlines()
    runs["said"] = dict(
        zip(CASES, (line for line in lines if line.startswith("miss")), strict=True)
    )
    return runs, trial


@pytest.mark.parametrize("name", CASES)
def test_it_hits_until_a_compiler_would_see_something_else(played, name):
    runs, (_, total, _, cause) = played[0], CASES[name]
    assert runs["recorded"][name].split()[0] == str(total + 1)
    assert runs["unchanged"][name] == runs["recorded"][name]
    assert runs["edited"][name] == "failed"
    assert cause in runs["said"][name]


def test_a_file_that_no_compiler_opens_is_not_copied(played):
    files = [path for path in (played[1].folder / "recording").rglob("*") if path.is_file()]
    assert any(path.name == "cfg.h" for path in files)
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_a_link_that_misses_has_each_header_as_it_was(played):
    one, _, edit, _ = CASES["header_rewritten_between_compiles"]
    (served,) = played[1].serve(played[1].install("lenient", {"one": edit(one)}), strict=False)
    assert served["one"] == "13 0 0 4 0 0"


@pytest.mark.slow
@pytest.mark.parametrize("targets", [("-t", "gfx1100", "--embed-source"), ("-t", "device:0")])
def test_source_for_a_driver_has_the_recorded_copy_of_an_absolute_name(cli, tmp_path, targets):
    subprocess.run(["cc", PLAYER, "-o", tmp_path / "player", "-lOpenCL"], check=True)
    trial = Trial(tmp_path, "Portable", "spirv", tmp_path / "player")
    apps = {
        "plain": behind_an_absolute_name(f'#include "{HOME}/base/d.h"', base_d='#include "e.h"'),
        "linked": CASES["link_in_an_absolute_name"][0],
    }
    recorded = trial.record(apps)
    for header in (tmp_path / "homes").rglob("e.h"):
        header.write_text("+100")
    cli("build", "recording/clkiln.toml", *targets, "-o", "app.clbin")
    assert trial.serve(trial.install("again", apps), strict=False) == [recorded]
    said = (tmp_path / "again.script.log").read_text()
    assert said.count("miss\tembedded\t" if "--embed-source" in targets else "hit\t") == len(apps)
    if "device:0" in targets:  # which has to read the files itself for a __has_include
        trial.record({"probing": CASES["parent_of_a_link_behind_an_absolute_name"][0]})
        assert (
            "not its recorded copy"
            in cli("build", "recording/clkiln.toml", *targets, status=1).stderr
        )


@pytest.mark.slow
def test_a_device_with_other_macros_misses(played, cli):
    """The system's PoCL lacks sub-groups, and both have __x86_64__."""
    trial, one = played[1], CASES["device_s_macros"][0]
    project = trial.folder / "recording/clkiln.toml"
    tables = project.read_text().split("\n\n")
    (own := project.with_name("one.toml")).write_text(next(t for t in tables if "subgroups" in t))
    cli("build", own, "-t", "spir", "-o", "spir.clbin")
    command = trial.player, "Portable", trial.install("other", {"one": one})
    system = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
    ran = cli("exec", "spir.clbin", "--strict", "--", *command, env=system)
    assert ran.stdout == "one failed\n"
    assert "cl_khr_subgroups" in ran.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("target", "second"), [("spir", "6"), ("spirv", "2")])
def test_a_variable_counts_as_the_driver_has_read_it(played, tmp_path, monkeypatch, target, second):
    """The system's PoCL keeps the first value that it sees, and the embedded one does not."""
    if target == "spir":
        monkeypatch.setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")
    trial = replace(played[1], folder=tmp_path, target=target)
    one = application(unit("#ifdef MORE\n+5\n#else\n+1\n#endif"))
    apps = {"with": replace(one, variable="-DMORE"), "without": one}
    trial.record(apps)
    trial.build()
    script = trial.install("in one process", apps)
    script.write_bytes(script.read_bytes().replace(b"set\0", b"change\0"))
    alone = subprocess.check_output([trial.player, "Portable", script], text=True)
    assert alone == f"with 6 0 0\nwithout {second} 0 0\n"
    assert trial.serve(script, strict=True) == [{"with": "6 0 0", "without": f"{second} 0 0"}]


@pytest.mark.parametrize("text", [GUARDED, "#pragma once\n"])
@pytest.mark.parametrize("other", ["+20", None])
def test_a_skipped_include_must_be_the_file_that_the_search_finds(tmp_path, text, other):
    """Clang searches `x`, whose header it has read already, and the search `y`."""
    source = '#include "x/e.h"\n#include <e.h>\n'
    files = {"k.cl": source, "x/e.h": text, "y/e.h": other}
    application(unit(""), files={n: t for n, t in files.items() if t}).install(tmp_path)
    reader, search = Settings(folder=tmp_path).reader, Search(tmp_path, ".", ["y"])
    view = CompilerView(likely_targets(CATALOGUE)[0].profile, Options(include_folders=("x",)), {})
    with pytest.raises(BuildError, match=r"which e\.h a compiler takes"):
        Survey(reader, "k.cl", source.encode(), search).read([view], list)


def test_a_forced_include_may_be_skipped(tmp_path):
    files = {"k.cl": "\n", "a.h": '#include "e.h"\n#include "e.h"\n', "e.h": GUARDED}
    application(unit(""), files=files).install(tmp_path)
    survey = Survey(Settings(folder=tmp_path).reader, "k.cl", b"\n", Search(tmp_path, ".", []))
    options = Options(forced_includes=("a.h", "e.h"))
    survey.read([CompilerView(likely_targets(CATALOGUE)[0].profile, options, {})], list)
    names = [[step.name for step in lookup] for lookup in survey.found]
    assert names == [["a.h"], ["a.h", "e.h"], ["e.h"]]


@pytest.mark.parametrize("are_copies", [False, True])
def test_a_link_that_drivers_read_differently_is_refused(tmp_path, are_copies):
    """PoCL 3 takes x/b.h, and PoCL 7 y/b.h. Copies lack what was not read, and so cannot tell."""
    source = '#if __has_include("x/a.h")\n#include "y/a.h"\n#endif\n'
    files, links = TWO_FOLDERS | {"run/k.cl": source}, {"run/y/a.h": "run/x/a.h"}
    application(unit(""), files=files, links=links).install(tmp_path)
    reader, search = Settings(folder=tmp_path / "run").reader, Search(tmp_path / "run", ".", [])
    survey = Survey(reader, "k.cl", source.encode(), search, reads_copies=are_copies)
    with nullcontext() if are_copies else pytest.raises(BuildError, match="compilers differ"):
        survey.read([CompilerView(likely_targets(CATALOGUE)[0].profile, Options(), {})], list)
        assert b"+20" in survey.texts.values()
