"""The extension that gdb loads. It runs in gdb's own Python, so it imports nothing of clkiln's."""

import json
import os
import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import gdb

Position = tuple[int, ...]

SESSION = Path(__file__).parent  # this file is copied there
SETTINGS = json.loads((SESSION / "settings.json").read_text())

# The rows of `clkiln_item` in work_items.c.
_QUERIES = (
    *("get_global_id", "get_local_id", "get_group_id", "get_global_size"),
    *("get_local_size", "get_num_groups", "get_global_offset"),
)
_STEPPING_COMMANDS = ("next", "step", "until", "advance", "finish")


def _address(symbol: str) -> int | None:
    try:
        return int(gdb.parse_and_eval(f"(unsigned long) &{symbol}"))
    except gdb.error:
        return None


def current_item() -> dict[str, Position] | None:
    address = _address("clkiln_item") if gdb.selected_inferior().pid else None
    if not address:
        return None
    layout = struct.Struct(f"{1 + 3 * len(_QUERIES)}Q")
    running, *numbers = layout.unpack(gdb.selected_inferior().read_memory(address, layout.size))
    rows = {name: tuple(numbers[3 * row : 3 * row + 3]) for row, name in enumerate(_QUERIES)}
    return rows if running else None


def _library(address: int) -> Path:
    return Path(gdb.solib_name(address) or "")


def _in_kernel(address: int) -> bool:
    return _library(address).parent == SESSION / "programs"


def _text(position: Position) -> str:
    return ",".join(map(str, position))


def _describe(item: dict[str, Position]) -> str:
    whole, local, group = (_text(item[name]) for name in _QUERIES[:3])
    return f"work-item {whole}: local id {local} in group {group}"


class Focus:
    """Which work-item the kernel's breakpoints are for.

    They are switched off while others run. A condition would cost a trap for each work-item.
    """

    def __init__(self) -> None:
        self.chosen: Position | None = tuple(SETTINGS["work_item"] or ()) or None
        self.stepping: Position | None = None
        self._switched_off: set[tuple[int, int]] = set()
        self._updating = False

    def update(self, _: object = None) -> None:
        if self._updating:  # switching a breakpoint is itself an event
            return
        self._updating = True
        try:
            self._update()
        finally:
            self._updating = False

    def _update(self) -> None:
        wanted, item = self.stepping or self.chosen, current_item()
        unwanted = bool(wanted and item and item["get_global_id"] != wanted)
        if item:
            state = struct.pack("5Q", bool(wanted), unwanted, *(wanted or (0, 0, 0)))
            gdb.selected_inferior().write_memory(_address("clkiln_focus"), state)
        for number, location in _locations():
            key = number, location.address
            off = unwanted if _in_kernel(location.address) else _is_machinery(location.address)
            if off and location.enabled:
                location.enabled = False
                self._switched_off.add(key)
            elif not off and key in self._switched_off:
                location.enabled = True
                self._switched_off.remove(key)


def _locations() -> Iterator[tuple[int, Any]]:
    for point in gdb.breakpoints():
        if point.visible and point.type in (gdb.BP_BREAKPOINT, gdb.BP_HARDWARE_BREAKPOINT):
            yield from ((point.number, one) for one in point.locations if one.address)


def _is_machinery(address: int) -> bool:
    """Whether code is the runtime's or the launcher's. LLVM has a `reduce` too, for one."""
    library = _library(address).resolve()
    return bool(SETTINGS["kernel"]) or library.is_relative_to(SETTINGS["runtime"])


FOCUS = Focus()


class FocusCheck(gdb.Breakpoint):  # type: ignore[misc]
    def stop(self) -> bool:
        FOCUS.update()
        return False


class CacheLookup(gdb.Breakpoint):  # type: ignore[misc]
    """PoCL asks whether it has a kernel's machine code, and then loads the path it asked about.

    Writing another path over that one makes it load ours. Its cache stays as it is, so an
    application that saves program binaries gets no debug code in them.
    """

    libraries: ClassVar[dict[Path, Path | None]] = {}

    def stop(self) -> bool:
        inferior, address = gdb.selected_inferior(), int(gdb.parse_and_eval("$rdi"))
        text = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
        asked = Path(os.fsdecode(text.string("latin-1").encode("latin-1")))
        if asked.suffix == ".so" and asked.is_relative_to(SESSION / "pocl"):
            program = Path(*asked.parts[: len(SESSION.parts) + 3]) / "program.bc"
            if program not in self.libraries and program.exists():
                self.libraries[program] = self._compile(program)
            if library := self.libraries.get(program):
                inferior.write_memory(address, os.fsencode(library) + b"\0")
        return False

    def _compile(self, program: Path) -> Path | None:
        library = SESSION / "programs" / f"{len(self.libraries) + 1}.so"
        command = [*SETTINGS["compiler"], SESSION, program, library, *SETTINGS["sources"]]
        child = subprocess.run(command, capture_output=True, check=False)
        for line in child.stderr.decode(errors="replace").splitlines():
            gdb.write(f"clkiln: {line}\n", gdb.STDERR)
        return None if child.returncode else library


_HOOKS = {
    "libpocl.so": (CacheLookup, "pocl_exists"),
    "work_items.so": (FocusCheck, "clkiln_check_focus"),
}


def _hook_library(event: Any) -> None:
    """Sets a library's breakpoint as it loads. Any earlier, gdb would not know the function."""
    name = Path(event.new_objfile.filename).name.partition(".so")[0] + ".so"
    if name in _HOOKS:
        kind, function = _HOOKS.pop(name)
        kind(function, internal=True)


class WorkItem(gdb.Command):  # type: ignore[misc]
    """Show the current OpenCL work-item, or choose the one that breakpoints stop for.
    Usage: work-item             show its global, local and group id
           work-item X[,Y[,Z]]   stop only for the work-item with this global id
           work-item all         stop for every work-item"""

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument == "all":
            FOCUS.chosen = None
        elif re.fullmatch(r"[0-9]{1,18}([, ]+[0-9]{1,18}){0,2}", argument):
            FOCUS.chosen = (*map(int, re.split("[, ]+", argument)), 0, 0)[:3]
        elif argument:
            raise gdb.GdbError("work-item takes a global id such as 5,0,0, or all")
        FOCUS.update()
        if not argument:
            item = current_item()
            print(_describe(item) if item else "No kernel is running.")
        if argument or FOCUS.chosen:
            whom = f"work-item {_text(FOCUS.chosen)} only" if FOCUS.chosen else "every work-item"
            print(f"Breakpoints stop for {whom}.")


class WorkItemQuery(gdb.Function):  # type: ignore[misc]
    """What lies behind get_global_id(AXIS) and its kin in expressions."""

    def invoke(self, row: Any, axis: Any) -> int:
        if not (item := current_item()):
            raise gdb.GdbError("No kernel is running.")
        if not 0 <= int(axis) < 3:
            raise gdb.GdbError("The dimension must be 0, 1 or 2.")
        return item[_QUERIES[int(row)]][int(axis)]


def before_stepping() -> None:
    """Keeps a step on this work-item. Others run while it waits at a barrier."""
    item = current_item()
    if item and _in_kernel(gdb.newest_frame().pc()):
        FOCUS.stepping = item["get_global_id"]
        FOCUS.update()


def _announce_stop(event: object) -> None:
    was_stepping, FOCUS.stepping = FOCUS.stepping, None
    FOCUS.update()
    if not (item := current_item()):
        return
    frame = gdb.newest_frame()
    if was_stepping and not frame.find_sal().symtab and not isinstance(event, gdb.SignalEvent):
        print(f"[work-item {_text(item['get_global_id'])} has finished; `continue` goes on]")
    elif was_stepping != item["get_global_id"] and (
        _in_kernel(frame.pc()) or isinstance(event, gdb.SignalEvent)
    ):
        print(f"[{_describe(item)}]")
    if isinstance(event, gdb.SignalEvent):
        _select_kernel_frame()


def _select_kernel_frame() -> None:
    """Shows the kernel after a signal, which may stop the host's thread or a builtin."""
    stopped, newest = gdb.selected_thread(), gdb.newest_frame()
    for thread in (stopped, *gdb.selected_inferior().threads()):
        thread.switch()
        frame = gdb.newest_frame()
        while frame and not (_in_kernel(frame.pc()) and frame.find_sal().symtab):
            frame = frame.older()
        if frame:
            frame.select()
            if frame != newest:
                gdb.execute("frame")
            return
    stopped.switch()


def start() -> None:
    """Runs to the kernel. That breakpoint lasts until the user sets one."""
    first: list[Any] = []

    def on_library(event: Any) -> None:
        if not first and Path(event.new_objfile.filename).parent == SESSION / "programs":
            first.append(gdb.Breakpoint(function=SETTINGS["kernel"], qualified=True))

    def on_breakpoint(point: Any) -> None:
        if point.visible and first and first[0].is_valid():
            first[0].delete()

    gdb.events.new_objfile.connect(on_library)
    gdb.execute("run")
    if not gdb.selected_inferior().pid:
        gdb.execute("quit 1")
    gdb.events.breakpoint_created.connect(on_breakpoint)


def _install() -> None:
    gdb.execute("set breakpoint pending on")
    gdb.events.new_objfile.connect(_hook_library)
    WorkItem("work-item", gdb.COMMAND_RUNNING)
    WorkItemQuery("_clkiln_query")
    for row, name in enumerate(_QUERIES):
        gdb.execute(f"macro define {name}(axis) $_clkiln_query({row}, axis)")
    for name in _STEPPING_COMMANDS:
        gdb.execute(f"define hook-{name}\npython before_stepping()\nend")
    gdb.events.stop.connect(_announce_stop)
    gdb.events.breakpoint_created.connect(FOCUS.update)
    gdb.events.breakpoint_modified.connect(FOCUS.update)


_install()
