"""Orders the package changes between two sets, so that every intermediate set satisfies its own requirements."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from bisect_tool.model.packages import package_name


class Side(NamedTuple):
    """A package at one end."""

    # None if the package is not installed, and empty if its version is not known.
    version: str | None
    requires: Sequence[Requirement] = ()


def _suits(requirement: Requirement, side: Side) -> bool:
    if side.version is None:
        return False
    return not side.version or requirement.specifier.contains(side.version, prereleases=True)


def _must_have_moved(good: Mapping[str, Side], bad: Mapping[str, Side]) -> dict[str, set[str]]:
    """Maps each package to those that must be at the bad end's version whenever it is, including itself."""
    needs = {name: {name} for name in good}
    for name in good:
        for requirement in bad[name].requires:
            other = package_name(requirement.name)
            if other in needs and not _suits(requirement, good[other]):
                needs[name].add(other)
        for requirement in good[name].requires:
            other = package_name(requirement.name)
            if other in needs and not _suits(requirement, bad[other]):
                needs[other].add(name)

    # Take the transitive closure, by Warshall's algorithm.
    for middle in needs:
        for reached in needs.values():
            if middle in reached:
                reached |= needs[middle]
    return needs


def in_order(good: Mapping[str, Side], bad: Mapping[str, Side]) -> list[list[str]]:
    """Returns the groups of packages that must move together, in order.

    Within a group, a package comes after those that it requires.
    """
    needs = _must_have_moved(good, bad)
    groups: dict[frozenset[str], list[str]] = {}
    for name in good:
        groups.setdefault(frozenset(needs[name]), []).append(name)

    def required_among(name: str, group: list[str]) -> int:
        required = {package_name(one.name) for side in (good[name], bad[name]) for one in side.requires}
        return len(required.intersection(group))

    # A group's set of needs is larger than that of any group it depends on, so sorting by size orders the groups.
    ordered = [groups[needed] for needed in sorted(groups, key=len)]
    return [sorted(group, key=lambda name: required_among(name, group)) for group in ordered]
