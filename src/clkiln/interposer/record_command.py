"""`record`: runs an application or reads its misses, and tells what was recorded."""

import json
from collections.abc import Sequence
from pathlib import Path

from clkiln.bundle.errors import Error
from clkiln.interposer import session
from clkiln.interposer.running import Ending, Say, run
from clkiln.text import counted
from clkiln.toolchain import host
from clkiln.toolchain.forks import scratch_folder


def record(
    command: Sequence[str],
    folder: Path,
    as_gpu: str | None,
    skips_launches: bool,
    say: Say,
    *,
    prunes: bool = False,
    upgrades: bool = False,
    keeps_launches: bool = False,
) -> int:
    from clkiln.interposer import identity
    from clkiln.interposer.other_gpu.pretending import Pretender
    from clkiln.interposer.recording import Recording
    from clkiln.interposer.responders import Recorder
    from clkiln.interposer.specialising import launches, sightings

    pretended = identity.named(as_gpu) if as_gpu else None
    recording, warn = Recording(folder.absolute()), session.warning_once(say)
    recording.start()
    earlier = recording.recorded_names() if prunes else set()
    recorder = (
        Pretender(recording, warn, pretended.target, upgrades)
        if pretended
        else Recorder(recording, warn, upgrades)
    )
    recorder.labels_programs = keeps_launches
    with scratch_folder() as scratch, session.served(scratch, command, recorder) as settings:
        settings |= {sightings.MODE: sightings.WATCH} if keeps_launches else {}
        if pretended:
            settings |= session.pretending(pretended.packed(), scratch, skips_launches)
        ending = run(
            command, settings | session.NO_CACHES | session.upgrading(upgrades), scratch, say
        )
    session.warn_if_unseen(command, ending, say)
    session.warn_if_not_upgraded(upgrades and not recorder.has_upgraded, ending, say)
    _tell_what_is_recorded(recorder.new, recorder.known, folder / recording.project.name, say)
    if keeps_launches:
        launches.keep(ending, recording.project, say)
    _tell_what_is_not_recorded(ending, say)
    if isinstance(recorder, Pretender) and pretended:
        session.tell_of_stand_ins(recorder.stood_in, pretended.target, ending, skips_launches, say)
    if prunes:
        from clkiln.interposer.pruning import prune_after

        if not prune_after(ending, recorder, recording, earlier, skips_launches, say):
            return ending.status or 1
    return ending.status or int(bool(recorder.failures))


def record_from(misses: Path, folder: Path, say: Say) -> int:
    from clkiln.interposer.misses.folder import misses_in
    from clkiln.interposer.misses.importing import Importer
    from clkiln.interposer.recording import Recording

    host.require_toolchain()
    found, recording = misses_in(misses), Recording(folder.absolute())
    recording.start()
    importer = Importer(recording, session.warning_once(say))
    for path in found:
        importer.take(path)
    _tell_what_is_recorded(importer.new, importer.known, folder / recording.project.name, say)
    return int(bool(importer.failures))


def _tell_what_is_recorded(new: set[str], known: set[str], project: Path, say: Say) -> None:
    already = f", and saw {len(known - new)} that it had already" if known - new else ""
    say(f"recorded {counted(len(new), 'new program')} in {project.parent}{already}")
    if new:
        _suggest(project, say)


def _suggest(project: Path, say: Say) -> None:
    from clkiln.interposer import suggestions

    try:
        late = suggestions.late_values(project)
    except (Error, OSError) as error:
        say(f"warning: `build` will refuse the project as it is edited: {error}")
        return
    if late:
        say(
            f"some programs differ only in numbers; to serve any, put late = {json.dumps(late)} "
            f"at the top of {project}"
        )


def _tell_what_is_not_recorded(ending: Ending, say: Say) -> None:
    if binaries := len(ending.of_kind("binary")):
        say(
            f"warning: {counted(binaries, 'program')} came from binaries; only builds from "
            "source or SPIR-V are recorded, so if the application took these from a cache, "
            "empty it and record again"
        )
    if failed := len(ending.of_kind("failed")):
        say(f"the driver refused {counted(failed, 'build')}; a bundle will answer none of those")
