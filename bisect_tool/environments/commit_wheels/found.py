"""The per-commit wheels that a run has found. Each is looked up only when the search asks for it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import yaml
from packaging.version import Version

from bisect_tool.environments.commit_wheels.ci_lookup import CiLookup
from bisect_tool.environments.commit_wheels.lookup import NoLookupError, TemplateLookup, WheelLookup
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.files import parse_yaml, read_text, write_atomically
from bisect_tool.history.repository import Repository
from bisect_tool.host.remote import Client, TimeLimitError
from bisect_tool.model import Binaries, Line, digest
from bisect_tool.model.binaries import COMMIT_WHEEL
from bisect_tool.redaction import without_password
from bisect_tool.validation import validated

# The value of --commit-wheels that stands for the project's own CI.
CI = "ci"
# A subfolder of the run's folder.
FOLDER = "commit-wheels"


class _Found(NamedTuple):
    id: str
    wheel: Wheel


@dataclass(frozen=True)
class _Stored:
    """A wheel's record, as saved in the run's folder."""

    id: str
    filename: str
    version: str
    location: str
    sha256: str | None
    index: str | None
    member: str | None


class CommitWheels:
    """The per-commit wheels found so far, all from one toolchain.

    They are saved in the run's folder, so that results from a wheel still count after its server deletes it.
    """

    def __init__(self, lookup: WheelLookup, file: Path, *, fresh: bool) -> None:
        self.lookup = lookup
        # The error that stopped lookups for the rest of this invocation, if any.
        self.trouble: str | None = None
        self._file = file
        self._fresh = fresh
        self._missing: set[str] = set()

    @classmethod
    def of(
        cls, source: str, setup: Setup, repository: Repository, client: Client, *, fresh: bool
    ) -> "CommitWheels | None":
        """`source` is "ci" or a URL or path template. Returns None if "ci" has no builds for this device."""
        ci = setup.project.ci
        lookup: WheelLookup
        if source != CI:
            lookup = TemplateLookup(source, setup, client)
        elif ci and setup.device.name in ci.devices:
            lookup = CiLookup(ci, setup, repository, client)
        else:
            return None
        name = digest(lookup.name, setup.device.name, setup.python.abi)
        return cls(lookup, setup.out / FOLDER / f"{name}.yaml", fresh=fresh)

    def on(self, line: Line) -> list[Binaries]:
        """Returns the wheels found so far for commits on the line."""
        positions = [line.positions[sha] for sha in self._found if sha in line.positions]
        return [self._binaries(line, position) for position in positions]

    def look_at(self, line: Line, position: int) -> Binaries | None:
        sha = line.revisions[position].commit
        if sha not in self._found and sha not in self._missing and not self.trouble:
            self._look_for(sha)
        if sha not in self._found:
            return None
        return self._binaries(line, position)

    def wheel_of(self, base: Binaries) -> Wheel:
        return self._found[base.commit or ""].wheel

    def _look_for(self, sha: str) -> None:
        first = next((found.wheel for found in self._found.values()), None)
        try:
            wheel = self.lookup.find(sha, like=first)
        except (NoLookupError, TimeLimitError) as error:
            self.trouble = str(error)
            return
        if not wheel:
            self._missing.add(sha)
            return
        self._found[sha] = _Found(f"{COMMIT_WHEEL.name}-{digest(sha, wheel.id)}", wheel)
        self._store()

    def _binaries(self, line: Line, position: int) -> Binaries:
        sha = line.revisions[position].commit
        id, wheel = self._found[sha]
        return Binaries(id, COMMIT_WHEEL, line.keys[position], position, sha, str(wheel.version))

    @cached_property
    def _found(self) -> dict[str, _Found]:
        if self._fresh or not self._file.exists():
            return {}
        rows = validated(dict[str, _Stored], parse_yaml(read_text(self._file), str(self._file)), str(self._file))
        found = {}
        for sha, row in rows.items():
            wheel = Wheel(row.filename, Version(row.version), self.lookup.with_password(row.location), row.sha256)
            found[sha] = _Found(row.id, replace(wheel, index=row.index, member=row.member))
        return found

    def _store(self) -> None:
        rows = {}
        for sha, (id, wheel) in self._found.items():
            location = without_password(wheel.location)
            row = _Stored(id, wheel.filename, str(wheel.version), location, wheel.sha256, wheel.index, wheel.member)
            rows[sha] = asdict(row)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self._file, yaml.safe_dump(rows, sort_keys=False))
