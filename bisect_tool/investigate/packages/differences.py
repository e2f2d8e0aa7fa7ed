"""Reports how the passing and failing binaries differ apart from their sources, when no commit is to blame."""

import filecmp
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bisect_tool.check import describe
from bisect_tool.engine.range import Range
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.layered import LayeredEnvironments
from bisect_tool.investigate.packages.companion_pins import moved_pins
from bisect_tool.investigate.search_result import Answer, SearchResult
from bisect_tool.model import Binaries, End
from bisect_tool.report.build_config import MOST_LISTED, changes, settings_of
from bisect_tool.search.problem import Probe


class _Contents(NamedTuple):
    packages: dict[str, str]
    settings: dict[str, str]
    libraries: dict[str, Path]


def with_what_differs(environments: LayeredEnvironments, answer: Answer) -> Answer:
    search, result = answer.search, answer.result
    assert search.conclusion is not None
    search_range = search.range
    passing, failing = search.conclusion.pairs[0]
    if passing.base.toolchain != failing.base.toolchain:
        commit = search_range.line.revisions[failing.position].commit[:12]
        note = f"{commit} passes as a {passing.base.origin.name} and fails as a {failing.base.origin.name}."
        result = result.with_first_note(note)
        passing, failing = as_two_wheels(search, passing, failing)

    result = replace(result, last_good=_end_of(search_range, passing), first_bad=_end_of(search_range, failing))
    result = result.with_notes(*_compare(environments, search, passing.base, failing.base))
    if moved := moved_pins(search, environments):
        note = f"PyTorch's pin of {', '.join(moved)} differs between the ends, and may be the cause."
        result = result.with_notes(note)
    return answer.saying(result)


def _compare(
    environments: LayeredEnvironments, search: SearchResult, passing: Binaries, failing: Binaries
) -> list[str]:
    old = _contents(environments, search, passing)
    new = _contents(environments, search, failing)
    notes = [f"The wheel {passing.version} passes and {failing.version} fails."]
    notes.append(_changed("Dependencies", old.packages, new.packages))
    if old.settings or new.settings:
        notes.append(_changed("Build settings", old.settings, new.settings))
    else:
        notes.append("They report no build settings.")
    if libraries := _differing_files(old.libraries, new.libraries):
        notes.append(f"Libraries that differ: {', '.join(libraries[:MOST_LISTED])}.")
    return notes


def _contents(environments: LayeredEnvironments, search: SearchResult, base: Binaries) -> _Contents:
    search_range = search.range
    setup = environments.setup
    revision = search_range.line.revisions[search_range.space.nearest(base.position)]
    source = search_range.source(base, revision)
    with environments.environment(revision, source, search.case.needs) as environment:
        packages = {name: version for name, version in environment.packages.items() if name != setup.package}
        settings = settings_of(describe(setup.device, environment).get("build_config", ""))
    with environments.unpacked(source) as unpacked:
        site = layers.site_packages(unpacked.layer)
        libraries = {str(path.relative_to(site)): path for path in site.rglob("*.so*") if path.is_file()}
    return _Contents(packages, settings, libraries)


def as_two_wheels(search: SearchResult, passing: Probe, failing: Probe) -> tuple[Probe, Probe]:
    """Replaces the pair's source build with the nearest wheel that behaves the same, since users install wheels.

    The build stays if there is no such wheel.
    """
    evidence = search.evidence()
    # A noisy metric's tally holds no verdicts here, so it is never `decisive`.
    tested = [tally for tally in evidence.exact if tally.decisive or evidence.goal.measure.is_noisy]
    wheels = [tally for tally in tested if tally.probe.base.is_fetched]
    if failing.base.is_fetched:
        older = [tally.probe for tally in wheels if tally.position < failing.position and not tally.fails]
        return next(reversed(older), passing), failing
    newer = [tally.probe for tally in wheels if tally.position > passing.position and not tally.clean]
    return passing, next(iter(newer), failing)


def _end_of(search_range: Range, probe: Probe) -> End:
    if probe.base.is_fetched:
        return End(probe.base.commit, probe.base.version)
    return search_range.end(probe.position)


def _changed(title: str, before: Mapping[str, str], after: Mapping[str, str]) -> str:
    if listed := changes(before, after):
        return f"{title} that differ: {listed}."
    return f"{title} are the same."


def _differing_files(old: Mapping[str, Path], new: Mapping[str, Path]) -> list[str]:
    same = {name for name in old.keys() & new.keys() if filecmp.cmp(old[name], new[name], shallow=False)}
    return sorted({*old, *new} - same)
