"""A watch's folder: the lock, the stored state, and the runs' folders, of which it keeps a bounded number."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from pydantic import TypeAdapter

from bisect_tool.cache import out_folder
from bisect_tool.errors import InputError
from bisect_tool.files import replacing
from bisect_tool.validation import validated_json
from bisect_tool.watch.state import FORMAT, State, day_of

STATE = "watch.json"
PAGE = "index.html"
# The states, the metrics and the closed regressions of a little over a year are kept, but only a week's logs.
HISTORY = timedelta(days=400)
NIGHTS_WITH_LOGS = 7
# A name in the state is deleted only if it has this form, whatever an edit to the file has put there.
_OWN_FOLDER = re.compile(r"(nights|searches)/\w[\w-]*")
_FORMAT = re.compile(rb'\s*\{\s*"format":\s*(\d+)')


@dataclass
class WatchFolder:
    path: Path
    state: State

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["WatchFolder"]:
        """Yields the folder, locked against other passes."""
        with out_folder(path, f"another pass is using {path}; the next one will go on from it"):
            yield cls(path, _read(path))

    def save(self) -> None:
        with replacing(self.path / STATE) as partial, partial.open("wb") as file:
            file.write(TypeAdapter(State).dump_json(self.state))
            file.flush()
            os.fsync(file.fileno())

    def claim(self, name: str) -> Path:
        """Returns the path for a run's folder, which is recorded first so that it is cleared away after a crash too."""
        if name not in self.state.folders:
            self.state.folders.append(name)
            self.save()
        return self.path / name

    def of_the_night(self, nightly: str) -> str:
        return f"nights/{day_of(nightly)}"

    def forget_the_old(self, today: date) -> None:
        state = self.state
        for track in state.tracks.values():
            track.nights = [night for night in track.nights if today - day_of(night.nightly) < HISTORY]
        state.regressions = [one for one in state.regressions if not one.closed or today - day_of(one.closed) < HISTORY]
        in_regressions = {id for regression in state.regressions for id in regression.cases}
        state.tracks = {id: track for id, track in state.tracks.items() if track.nights or id in in_regressions}

        kept: set[str | None] = set(
            sorted(name for name in state.folders if name.startswith("nights/"))[-NIGHTS_WITH_LOGS:]
        )
        kept |= {search.folder for search in state.searches}
        kept |= {name for one in state.regressions for name in (one.search.folder, one.fix_search)}
        # The state is saved first, so that no stored report is ever missing from the disk.
        self.save()
        for name in state.folders:
            if name not in kept and _OWN_FOLDER.fullmatch(name):
                shutil.rmtree(self.path / name, ignore_errors=True)
        state.folders = [name for name in state.folders if name in kept]


def _read(folder: Path) -> State:
    path = folder / STATE
    if not path.exists():
        for name in (PAGE, "nights", "searches"):
            if (folder / name).exists():
                raise InputError(f"a watch would write to {folder / name}, which is not its own; give another --out")
        return State()
    content = path.read_bytes()
    stated = _FORMAT.match(content)
    if not stated:
        raise InputError(f"{path} is no watch's state; restore it, or give another --out")
    if int(stated[1]) > FORMAT:
        raise InputError(f"{path} was written by a newer bisect-acc; upgrade to open it")
    return validated_json(State, content, str(path))
