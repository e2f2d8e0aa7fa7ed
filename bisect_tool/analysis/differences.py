"""What differs between two sets of binaries, apart from their sources."""

import filecmp
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from bisect_tool.check import describe
from bisect_tool.engine.case_search import CaseSearch
from bisect_tool.host import layers
from bisect_tool.model import Binaries
from bisect_tool.report.build_config import MOST_LISTED, changes, comparable_settings, settings_of
from bisect_tool.report.words import short


def _changed(title: str, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    listed = changes(before, after)
    return [f"{title} that differ: {listed}." if listed else f"{title} are the same."]


def build_unlike_wheel(hunt: CaseSearch) -> str | None:
    """How the build and the wheel that are nearest to each other were configured, if differently."""
    described = [(probe.base, seen) for probe, seen in hunt.sighted() if seen.torch.get("build_config")]
    wheels = [(base, seen) for base, seen in described if base.kind == "wheel"]
    builds = [(base, seen) for base, seen in described if base.kind == "build"]
    if not wheels or not builds:
        return None
    pairs = product(wheels, builds)
    (_, wheel), (_, build) = min(pairs, key=lambda pair: abs(pair[0][0].position - pair[1][0].position))
    listed = changes(*(comparable_settings(seen.torch["build_config"]) for seen in (wheel, build)))
    if not listed:
        return None
    return f"From the wheel {wheel.version} to the build of {short(build.commit)}, torch.__config__ differs: {listed}."


def _libraries(site: Path) -> dict[str, Path]:
    return {str(path.relative_to(site)): path for path in site.rglob("*.so*") if path.is_file()}


def between_wheels(hunt: CaseSearch, passing: Binaries, failing: Binaries) -> list[str]:
    workshop, course = hunt.session.workshop, hunt.course
    packages, settings, libraries = [], [], []
    for base in (passing, failing):
        revision = course.line.revisions[min(max(base.position, 0), course.space.last)]
        source = course.source(base, revision)
        with workshop.environment(revision, source, hunt.subject.needs) as environment:
            packages.append({name: v for name, v in environment.packages.items() if name != workshop.setup.package})
            settings.append(settings_of(describe(workshop.setup.device, environment).get("build_config", "")))
        with workshop.store.using(source) as binaries:
            libraries.append(_libraries(layers.site_packages(binaries.layer)))
    old, new = libraries
    differing = [
        name
        for name in sorted(old | new)
        if not (name in old and name in new and filecmp.cmp(old[name], new[name], False))
    ]
    return [
        f"The wheel {passing.version} passes and {failing.version} fails.",
        *_changed("Dependencies", *packages),
        *(_changed("Build settings", *settings) if any(settings) else ["They report no build settings."]),
        *([f"Libraries that differ: {', '.join(differing[:MOST_LISTED])}."] if differing else []),
    ]


def moved_pins(hunt: CaseSearch) -> list[str]:
    """The model's companions whose pins differ between the ends."""
    workshop, needs = hunt.session.workshop, hunt.subject.needs
    zoo = (
        [needs.suite.checkout.companion]
        if needs.suite and needs.suite.checkout and not workshop.setup.torchbench
        else []
    )
    ends = [hunt.course.line.revisions[place].commit for place in (0, -1)]
    recipes = {name: workshop.setup.project.companions[name] for name in (*needs.companions, *zoo)}
    return [name for name, recipe in recipes.items() if len({workshop.companions.pin(recipe, end) for end in ends}) > 1]
