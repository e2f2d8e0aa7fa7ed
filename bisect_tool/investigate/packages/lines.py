"""Lists what lies between two package settings: sets of packages, one package's releases, or its commits."""

from collections.abc import Mapping, Sequence

from bisect_tool.engine.range import Range
from bisect_tool.errors import InputError
from bisect_tool.investigate.packages.axes import PackageHistory, PackageSetting
from bisect_tool.investigate.packages.catalog import PackageCatalog
from bisect_tool.model.packages import Package, name_of

# The commits that PyTorch pins for some package versions, keyed by the package's name and version.
PinnedCommits = Mapping[tuple[str, str | None], str]


def on_the_way(
    good: PackageSetting, bad: PackageSetting, groups: Sequence[Sequence[str]], torch_name: str
) -> list[PackageSetting]:
    """Returns the settings from `good` to `bad`. Each step moves one more group to the bad end's versions."""
    settings = [good]
    for group in groups[:-1]:
        setting = settings[-1].with_(*(bad.packages[name] for name in group if name != torch_name))
        if torch_name in group:
            setting = setting._replace(torch=bad.torch)
        settings.append(setting)
    return [*settings, bad]


def release_line(
    catalog: PackageCatalog, name: str, before: PackageSetting, after: PackageSetting
) -> list[PackageSetting]:
    distribution = name_of(after.packages[name].requirement or name)
    releases = [one for one in catalog.between(before.packages[name], after.packages[name]) if one.is_usable]
    inside = [Package(name, f"{distribution}=={one.version}", brings_requirements=True) for one in releases]
    return [before, *(before.with_(package) for package in inside), after]


def commit_line(catalog: PackageCatalog, name: str, side: PackageSetting, ends: Mapping[str, PackageSetting]) -> Range:
    """Returns the range of a package's commits.

    The other packages stay as they are in `side`. `ends` maps the good commit, and then the bad one, to their settings.
    """
    good, bad = ends
    at_bad = catalog.at(side.packages[name], bad)
    is_built = bool(at_bad.commit and not at_bad.commit.over)
    # Reuse an end that was built from git here. A release is not reused: it may differ from a local build of its tag.
    built = {sha: end for sha, end in ends.items() if is_built and end.packages[name].git_ref}
    return PackageHistory(catalog.repository(name), side.with_(at_bad), name, built).between(good, bad)


def commits_of(
    catalog: PackageCatalog,
    name: str,
    before: PackageSetting,
    after: PackageSetting,
    pinned: PinnedCommits | None = None,
) -> dict[str, PackageSetting]:
    """Maps the package's commit in each setting to that setting. Raises `InputError` unless two commits are found."""
    ends = {}
    for setting in (before, after):
        package = setting.packages[name]
        pin = (pinned or {}).get((name, package.ref))
        sha = catalog.repository(name).find(pin) if pin else catalog.commit_of(package)
        if not sha:
            raise InputError(f"{catalog.location(name)} has no tag or commit for {pin or package.ref}")
        ends[sha] = setting
    if len(ends) == 1:
        raise InputError(f"both ends are one commit of {name}")
    return ends
