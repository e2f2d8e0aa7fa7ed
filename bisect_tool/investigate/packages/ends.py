"""Separates the packages in a request's ends from torch and its pinned repositories."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from bisect_tool.errors import InputError
from bisect_tool.investigate.packages.listings import Listing, read_listing
from bisect_tool.model.packages import TRITON, Package, package_name
from bisect_tool.report.words import listed
from bisect_tool.request.request import PROJECT, Request

_BARE_VERSION = re.compile(r"\d+\.\d\S*")
_UNTOLD = "the interpreter, the driver and the CPU; `python -m torch.utils.collect_env` in each shows those"

MOST_NAMED = 10


@dataclass(frozen=True)
class PackageEnd:
    # A version or a commit for each package that was named.
    refs: dict[str, str]
    # The packages of --good-env or --bad-env, without torch.
    listing: Listing | None = None


@dataclass(frozen=True)
class PackageEnds:
    good: PackageEnd
    bad: PackageEnd

    def without_versions(self) -> str:
        listings = [end.listing for end in (self.good, self.bad) if end.listing]
        return listed(sorted({name for listing in listings for name in listing.without_versions}), MOST_NAMED)

    def what_else_differs(self) -> str:
        """Returns a note on how the environments differ besides their packages, or "" unless both ends have one."""
        if not self.good.listing or not self.bad.listing:
            return ""
        good, bad = self.good.listing.facts, self.bad.listing.facts
        known = [name for name in good if name in bad]
        changes = [f"{name} ({good[name]}, then {bad[name]})" for name in known if good[name] != bad[name]]
        if changes:
            return f"What else differs: {'; '.join(changes)}."
        if len(known) > 1:
            return f"Nothing else that they tell of differs: {', '.join(known)}."
        return f"What else may differ is {_UNTOLD}."


def split_ends(request: Request, submodules: Callable[[], Collection[str]]) -> tuple[Request, PackageEnds | None]:
    """Returns the request without its package ends, and those ends. Calling `submodules` may clone the project."""
    names = [name for name in request.pinned_ends if _is_a_package(request, name, submodules)]
    if not names and not request.bad_env:
        return request, None
    _refuse_conflicts(request, names)

    good, good_torch = _end(request, request.good, names, request.good_env, "--good-env")
    bad, bad_torch = _end(request, request.bad, names, request.bad_env, "--bad-env")
    if bool(good_torch) != bool(bad_torch) and request.good_env and PROJECT not in {*request.good, *request.bad}:
        raise InputError(f"only one of the environments has {request.project.package}; give --good and --bad for it")

    def rest(ends: dict[str, str], torch: str | None) -> dict[str, str]:
        kept = {name: ref for name, ref in ends.items() if name not in names}
        return {PROJECT: torch, **kept} if torch else kept

    python = request.python or (bad.listing.python if bad.listing else None)
    request = replace(request, good=rest(request.good, good_torch), bad=rest(request.bad, bad_torch), python=python)
    ends = PackageEnds(good, bad)
    if _moves_a_package(ends):
        request = _with_torch_at_both_ends(request)
    return request, ends


def _moves_a_package(ends: PackageEnds) -> bool:
    return ends.good.refs != ends.bad.refs or bool(ends.good.listing)


def _with_torch_at_both_ends(request: Request) -> Request:
    """Holds torch fixed if only one end names it, by copying that ref to the other end."""
    torch = {PROJECT: request.end_refs[0]} if request.end_refs else {}
    return replace(request, good=torch | request.good, bad=torch | request.bad)


def _is_a_package(request: Request, name: str, submodules: Callable[[], Collection[str]]) -> bool:
    project = request.project
    if name in project.pinned or project.build:
        return False
    if package_name(name) in (TRITON, *project.companions):
        return True
    if request.published_only:  # a request to the bot must not choose what is installed
        return False
    if request.wheels_only or PROJECT not in request.bad:
        return True
    if PROJECT not in request.repos and project.submodules:  # cloning is slow, so avoid it unless in doubt
        are_versions = all(_BARE_VERSION.fullmatch(ends[name]) for ends in (request.good, request.bad) if name in ends)
        if are_versions or name.lower() not in project.submodules:
            return True
    return name not in submodules()


def _refuse_conflicts(request: Request, names: list[str]) -> None:
    if request.own_packages:
        raise InputError("--own-packages keeps every package as it is, so it cannot go with packages' ends")
    if request.project.build:
        raise InputError("--build runs in your own environment, so it cannot go with --good-env and --bad-env")
    for suite in request.recipes.suites.values():
        if suite.checkout and suite.checkout.companion in names:
            raise InputError(f"{suite.checkout.companion} is no package, so it has no ends; see --torchbench")
    if len({package_name(name) for name in names}) < len(names):
        raise InputError(f"one package is given twice among {', '.join(names)}")


def _end(
    request: Request, ends: dict[str, str], names: list[str], environment: str | None, flag: str
) -> tuple[PackageEnd, str | None]:
    """Returns one end's packages, and the version of torch in its environment, if there is one."""
    refs = {package_name(name): ends[name].strip() for name in names if name in ends}
    if not environment:
        return PackageEnd(refs), None
    listing = read_listing(request.cwd / os.path.expanduser(environment), flag)
    pins = dict(listing.pins)
    torch = pins.pop(request.project.package or "", None)
    return PackageEnd(refs, replace(listing, pins=pins)), Package.pinned(torch).ref if torch else None
