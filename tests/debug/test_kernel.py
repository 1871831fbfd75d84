"""`clkiln debug FILE KERNEL`, in a real gdb."""

import os
import pty
import select
import shutil
import subprocess
import sys

import pytest

HELLO = ("hello.cl", "hello", "--global", 16, "--arg", "char[16]")
REDUCE = ("reduce.cl", "reduce", "--global", 16, "--local", 8)
REDUCE += ("--arg", "int[16]:range", "--arg", "int[2]", "--arg", "int[8]")

HEADER = """\
typedef struct { int id; float4 v; char name[4]; } item;
item make(int id)
{
    item made = {id, (float4)(id, 1, 2, 3), "abc"};
    return made;
}
__attribute__((overloadable)) int twice(int x) { return 2 * x; }
__attribute__((overloadable)) float twice(float x) { return 2 * x; }
"""
VARIED = """\
#include "item é.h"
constant int table[2][3] = {{1, 2, 3}, {4, 5, 6}};
global int counter = 7;
kernel void first(global int *out) { out[0] = 1; }
kernel void step(global float *out, read_only image2d_t picture, sampler_t given, float3 f3,
                 constant int *numbers, char small, float16 wide)
{
    local float tile[4];
    item mine = make(get_global_id(0));
    event_t copied = async_work_group_copy(tile, out, 4, 0);
    wait_group_events(1, &copied);
    float4 pixel = read_imagef(picture, given, (int2)(1, 0));
    int sum = work_group_reduce_add(mine.id) + work_group_scan_inclusive_add(FACTOR);
    int z = 1;
    {
        int z = atomic_inc(&counter);
        printf("%d %v2hld %d\\n", z, (int2)(1, 2), mine.id ? sum / mine.id : 0 * (sum / mine.id));
    }
    out[mine.id] = twice(pixel.x) + twice(z) + table[1][2] + wide.s7 + f3.z + small + numbers[1];
    out[mine.id] += sum + tile[3] + (sum / mine.id > 99) * mine.id;
}
"""


def test_work_items_come_in_order(debug, examples):
    shown = debug(
        "break hello; next; print tid; step; backtrace; print text; finish; print message; list;"
        "continue; next; print tid; continue; next; print tid; work-item; print get_global_size(0);"
        "delete; break strlen; continue; delete; break hello.cl:15 if get_global_id(0) == 9;"
        "continue; print size; continue",
        *HELLO,
    )
    tid, text, message, *rest = shown.values
    assert [tid, *rest] == ["0", "1", "2", "16", "13"]
    assert text.endswith('"Hello, World!"') and message == '"Hello, World!"'
    assert shown.stops == [
        *(("hello", "hello.cl:13", f"{item},0,0") for item in range(3)),
        ("strlen", "hello.cl:5", "2,0,0"),
        ("hello", "hello.cl:15", "9,0,0"),
    ]
    assert "#0  strlen (text=" in shown and ") at hello.cl:14\n#2" in shown
    assert "Value returned is $3 = 13" in shown
    assert "11\t__kernel void hello(__global char *out)\n" in shown
    assert "\nwork-item 2,0,0: local id 2,0,0 in group 0,0,0\n" in shown
    assert f"out: {' '.join(map(str, b'Hello, World!'))} 0 0 0\n" in shown


@pytest.mark.parametrize("gdb", ["from PATH", "from the toolchain"])
@pytest.mark.slow
def test_a_work_item_keeps_its_values_across_barriers(debug, examples, tmp_path, gdb):
    if gdb == "from PATH" and not shutil.which("gdb"):
        pytest.skip("needs gdb")
    shown = debug(
        "show data-directory; break 9; continue; print lid; print mine; print *partial@8;"
        "continue; print stride; print mine; work-item 13; continue; print lid; print mine;"
        "work-item all; next; next; next; print stride; print get_group_id(0); continue; print lid;"
        "delete; continue",
        *(*REDUCE, "--work-item", "5,0,0"),
        env={} if gdb == "from PATH" else {"PATH": str(tmp_path)},
    )
    assert ("/toolchain/gdb-" in shown) == (gdb == "from the toolchain")
    # Work-items 0 to 3 have had their turn since the barrier.
    first_round = ["5", "5", "{4, 6, 8, 10, 4, 5, 6, 7}"]
    assert shown.values == [*first_round, "2", "5", "5", "13", "2", "1", "6"]
    assert [item for _, _, item in shown.stops][:4] == ["5,0,0"] * 3 + ["13,0,0"]
    assert "sums: 28 92\n" in shown


def test_headers_types_and_builtins(debug, cli, tmp_path):
    (tmp_path / "my dir" / "in c").mkdir(parents=True)
    (tmp_path / "my dir" / "in c" / "item é.h").write_text(HEADER)
    (tmp_path / "my dir" / "my k.cl").write_bytes(VARIED.replace("\n", "\r\n").encode("utf-8-sig"))
    arguments = ["my dir/my k.cl", "step", "-cl-std=CL2.0", "-I", "my dir/in c", "-DFACTOR=1 + 1"]
    for argument in [
        "float[4]:range",
        "float4[2,2]:range",
        "sampler:nearest",
        "1,2,3",
        "int[2]:5,6",
        "-3",
        "2",
    ]:
        arguments += ["--arg", argument]
    shown = debug(
        "print f3; print small; break 'item é.h':5; break 'my k.cl':17; break twice; continue;"
        "print made; continue; print z; print tile; print pixel.zw; print wide.sf; print table;"
        "print numbers[1]; print mine.v.x; print sum; continue; up; print z; delete; continue",
        *(*arguments, "--global", 4, "--local", 4, "--work-item", 2),
    )
    assert [stop[:2] for stop in shown.stops] == [
        ("step", "my dir/my k.cl:9"),
        ("make", "my dir/in c/item é.h:5"),
        ("step", "my dir/my k.cl:17"),
        ("twice", "my dir/in c/item é.h:8"),
    ]
    assert shown.values == [
        *("{1, 2, 3}", "-3 '\\375'", '{id = 2, v = {2, 1, 2, 3}, name = "abc"}', "9"),
        *("{0, 1, 2, 3}", "{6, 7}", "2", "{{1, 2, 3}, {4, 5, 6}}", "6", "2", "12", "1"),
    ]
    assert "7 1,2 0\n8 1,2 10\n" in shown
    assert "out: 35.0 37.0 39.0 41.0\n" in shown


@pytest.mark.slow
def test_a_distant_work_item_and_a_crash(debug, tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int *none)\n{\n"
        "    int x = get_global_id(0), y = get_global_id(1);\n"
        "    if (x == 7 && y == 1000)\n"
        "        *none = x;\n}\n"
    )
    shape = ("--global", "1024,1024", "--local", "8,4", "--offset", "0,16")
    shown = debug(
        "break 4; continue; print x; print y; continue; print y",
        *("k.cl", "k", *shape, "--arg", "null", "--work-item", "1001,502"),
    )
    assert shown.values == ["1001", "502", "1000"]
    assert "[work-item 1001,502,0: local id 1,2,0 in group 125,121,0]" in shown
    assert "SIGSEGV" in shown and "*none = x;\n[work-item 7,1000,0:" in shown


def test_ctrl_c_stops_a_kernel_that_hangs(tmp_path):
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int *out)\n{\n"
        "    int me = get_global_id(0);\n"
        '    if (me == 3 && printf("spinning\\n") == 0) while (!out[0]) printf("%s", "");\n}\n'
    )
    (scratch := tmp_path / "scratch").mkdir()
    terminal, its_end = pty.openpty()
    command = ["setsid", "--ctty", sys.executable, "-m", "clkiln", "debug", "k.cl", "k"]
    child = subprocess.Popen(
        [*command, "--global", "4", "--arg", "int[1]", "--ex", "set style enabled off"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), its_end),
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch), "TERM": "dumb"},
    )

    def send(keys, awaited):
        os.write(terminal, keys)
        seen = b""
        while awaited not in seen:
            assert select.select([terminal], [], [], 120)[0], seen
            seen += os.read(terminal, 4096)

    try:
        send(b"", b"(gdb) ")
        send(b"continue\n", b"[work-item 1,0,0")
        send(b"delete 1\ncontinue\n", b"spinning")
        send(b"\x03", b"[work-item 3,0,0")
        send(b"print me\n", b"$1 = 3")
        send(b"quit\ny\n", b"")
        assert child.wait(100) == 0
    finally:
        child.terminate()
        os.close(terminal)
        os.close(its_end)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("hello.cl", "helo", "--global", 4), 1, "hello(global char* out)"),
        ((*HELLO[:-1], "float:2"), 1, "hello(global char* out)"),
        ((*HELLO, "--work-item", 16), 1, "the global ids go from 0,0,0 to 15,0,0"),
        (("hello.cl",), 2, "name a file and a kernel"),
        (("-DN=1", "--", "true"), 2, "CLKILN_BUILD_OPTIONS"),
        (("--", "./absent"), 1, "cannot run ./absent"),
    ],
)
def test_mistakes_show_before_gdb_starts(cli, examples, arguments, status, message):
    assert message in cli("debug", *arguments, status=status).stderr


@pytest.mark.slow
def test_a_bundle_needs_debug_data(cli, debug, examples, tmp_path):
    launch = ("out/hello.clbin", *HELLO[1:])
    (tmp_path / "out").mkdir()
    cli("build", "hello.cl", "-t", "spirv", "-o", launch[0])
    assert "was built without -g" in cli("debug", *launch, status=1).stderr
    cli("build", "hello.cl", "-t", "spirv", "-o", launch[0], env={"CLKILN_BUILD_OPTIONS": "-g"})
    shown = debug("next; next; print size", "hello.clbin", *HELLO[1:], cwd=tmp_path / "out")
    assert shown.stops == [("hello", f"{tmp_path}/hello.cl:13", "0,0,0")]
    assert shown.values == ["13"]


def test_a_bad_option_in_the_environment_is_named(cli, examples):
    result = cli("build", "hello.cl", env={"CLKILN_BUILD_OPTIONS": "-gg"}, status=2)
    assert "in CLKILN_BUILD_OPTIONS: unknown option '-gg'" in result.stderr
