"""The order in which packages move from one set to another, such that every set on the way suits itself."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from bisect_tool.model.packages import package_name


class Side(NamedTuple):
    """A package at one end."""

    # None where it is not installed, and empty where its version is not known.
    version: str | None
    requires: Sequence[Requirement] = ()


def _suits(requirement: Requirement, side: Side) -> bool:
    if side.version is None:
        return False
    return not side.version or requirement.specifier.contains(side.version, prereleases=True)


def _must_have_moved(good: Mapping[str, Side], bad: Mapping[str, Side]) -> dict[str, set[str]]:
    """For each package, those that cannot be at the good end while it is at the bad one. That includes itself."""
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

    # Warshall's closure.
    for middle in needs:
        for reached in needs.values():
            if middle in reached:
                reached |= needs[middle]
    return needs


def in_order(good: Mapping[str, Side], bad: Mapping[str, Side]) -> list[list[str]]:
    """Groups that must move together. In each, a package comes after those that it requires."""
    needs = _must_have_moved(good, bad)
    groups: dict[frozenset[str], list[str]] = {}
    for name in good:
        groups.setdefault(frozenset(needs[name]), []).append(name)

    def required_among(name: str, group: list[str]) -> int:
        required = {package_name(one.name) for side in (good[name], bad[name]) for one in side.requires}
        return len(required.intersection(group))

    # A group needs more than any that it needs.
    ordered = [groups[needed] for needed in sorted(groups, key=len)]
    return [sorted(group, key=lambda name: required_among(name, group)) for group in ordered]
