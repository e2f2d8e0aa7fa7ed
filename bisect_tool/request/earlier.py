"""Choices of a run's earlier invocations, which a later one must keep for their observations to count."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from bisect_tool.journal import Journal
from bisect_tool.model import Case
from bisect_tool.recipe import Recipes
from bisect_tool.recipe.book import EDITION
from bisect_tool.redaction import redacted
from bisect_tool.request.request import Request


def with_its_recipes(request: Request, cases: Sequence[Case], journal: Journal) -> Request:
    """Returns the request with the edition of the shipped recipes under which these cases were begun."""
    if request.fresh or not (journal.observations or journal.builds):
        return request
    edition = _edition_of(cases, journal)
    if edition is None or edition >= request.recipes.edition:
        return request
    return replace(request, recipes=Recipes(request.recipes.files, edition))


def _edition_of(cases: Sequence[Case], journal: Journal) -> int | None:
    as_stored = redacted(list(cases))
    for search in reversed(journal.runs):
        if any(redacted(Case.parse(stored)) in as_stored for stored in search.get("cases", ())):
            return int(search.get("edition", 1))  # the first release recorded no edition
    return None


def edition_notes(request: Request) -> list[str]:
    if request.recipes.edition == EDITION or not request.project.wheel_build:
        return []
    return [
        "This run began under an earlier release, and keeps to its recipes so that its builds stay alike. "
        "--fresh starts again with today's."
    ]


def variants_used(request: Request, journal: Journal) -> list[str]:
    """Returns the wheel variants that the run has used, latest first.

    The index changes daily, so choosing afresh could give another variant.
    """
    if request.fresh:
        return []
    on_wheels = [seen for seen in reversed(journal.observations) if not seen.is_on_a_build]
    versions = dict.fromkeys(Version(seen.version) for seen in on_wheels if seen.version)
    return [version.local for version in versions if version.local]
