"""What a run's earlier invocations have settled, and a later one must keep to if their observations are to count."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.plan.request import Request
from bisect_tool.recipe import Recipes

EDITION_NOTE = (
    "This run began under an earlier release, and keeps to its recipes so that its builds stay alike. "
    "--fresh starts again with today's, whose builds have MKL as the wheels do."
)


def with_its_recipes(request: Request, cases: Sequence[Case], journal: Journal) -> Request:
    """The request with the edition of the shipped recipes under which these cases were begun."""
    if request.fresh or not (journal.observations or journal.builds):
        return request
    for search in reversed(journal.runs):
        if any(Case.parse(stored) in cases for stored in search.get("cases", ())):
            edition = search.get("edition", 1)
            if edition < request.recipes.edition:
                return replace(request, recipes=Recipes(request.recipes.files, edition))
            break
    return request


def variants_used(request: Request, journal: Journal) -> list[str]:
    """The index moves on from day to day, and with it the variant that would be chosen afresh."""
    seen = [] if request.fresh else journal.observations
    versions = [one.version for one in reversed(seen) if one.base_kind == "wheel" and one.version]
    return [local for version in dict.fromkeys(versions) if (local := Version(version).local)]
