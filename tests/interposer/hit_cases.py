"""Applications that hit, each with an edit that makes it miss."""

from dataclasses import replace

from conformance.hits.model import HOME, Application, Unit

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
