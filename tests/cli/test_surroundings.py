"""Commands with full or closed streams, low limits, no network and loose names."""

import os
import resource
from pathlib import Path

import pytest

from clkiln.toolchain.components import COMPONENTS
from tests.compiler.kernels import PLAIN

PRINTING = ["extract k.clbin -t spirv -o -", "inspect k.clbin --json", "targets", "--help"]


@pytest.fixture(autouse=True)
def source(tmp_path):
    (tmp_path / "k.cl").write_text(PLAIN)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 1), "No space left on device"),
        (lambda: os.close(1), "Bad file descriptor"),
    ],
)
def test_standard_output_that_takes_nothing(cli, spoil, cause):
    cli("build", "k.cl", "-t", "spirv")
    for line in PRINTING:
        result = cli(*line.split(), preexec_fn=spoil, status=1)
        assert result.stderr == f"clkiln: error: cannot write to standard output: {cause}\n"


def test_a_reader_that_has_left_is_no_error_to_report(cli):
    def leave():
        reader, writer = os.pipe()
        os.close(reader), os.dup2(writer, 1)

    assert cli("targets", "--json", preexec_fn=leave, status=1).stderr == ""


def test_a_build_needs_no_input_or_error_stream(cli):
    result = cli("build", "k.cl", "-t", "spirv", preexec_fn=lambda: (os.close(0), os.close(2)))
    assert "1 image" in result.stdout


def test_the_user_s_file_size_limit_is_named(cli):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))

    env = {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep bytecode files that were cut short
    result = cli("build", "k.cl", "-t", "gfx906", env=env, preexec_fn=limit, status=1)
    assert "file size limit of 2 KiB (ulimit -f)" in result.stderr
    result = cli("build", "k.cl", "-t", "cpu", "--no-cache", env=env, preexec_fn=limit, status=1)
    assert "2 KiB (ulimit -f)" in result.stderr


def test_offline_holds_for_a_tool_that_is_needed_late(cli, tmp_path):
    cli("build", "k.cl", "-t", "sm_90")
    (toolchain := tmp_path / "toolchain").mkdir()
    for component in COMPONENTS.values():
        if component.name != "nvdisasm":
            (toolchain / component.identity).symlink_to(component.folder)
    env = {"CLKILN_TOOLCHAIN": str(toolchain), "CLKILN_CHANNEL": (tmp_path / "empty").as_uri()}
    for line in ("build k.cl -t sm_90 --emit sass", "analyze k.clbin -t sm_90 --listing"):
        assert "downloads are off" in cli(*line.split(), "--offline", env=env, status=1).stderr
    assert not list(toolchain.glob("nvdisasm*"))


def test_every_command_takes_the_names_that_build_does(cli):
    cli("build", "k.cl", "-t", "rtx4090,gfx1100,spirv")
    for name, target in {"rtx4090": "sm_89", "RX 7900 XTX": "gfx1100", "NVIDIA": "sm_89"}.items():
        images = [cli("extract", "k.clbin", "-t", t, "-o", "-", text=False) for t in (name, target)]
        assert images[0].stdout == images[1].stdout != b""
    assert "several images" in cli("extract", "k.clbin", "-t", "all", "-o", "x", status=1).stderr
    run = ("run", "k.clbin", "k", "--global", 1, "--arg", "int[1]", "-d", "cpu", "-t")
    refusal = cli(*run, "nvidia", status=1).stderr
    assert "sm_89: CL_DEVICE_VENDOR_ID" in refusal and "compute_70: CL_DEVICE" in refusal
    assert cli(*run, "all").stdout == "out: 7\n"


@pytest.mark.parametrize("option", ["-create-library", "-enable-link-options", "-keep", "-MMD"])
def test_an_unknown_option_is_named_in_full(cli, option):
    assert option in cli("build", "k.cl", option, "-kj1", status=2).stderr


def test_clearing_the_cache_removes_a_damaged_builtin_library(cli, tmp_path):
    (library := Path(tmp_path, "home/builtins/nvidia-0.bc")).parent.mkdir(parents=True)
    library.write_bytes(b"damaged")
    cli("cache", "clear", env={"CLKILN_HOME": str(tmp_path / "home")})
    assert not library.exists()
