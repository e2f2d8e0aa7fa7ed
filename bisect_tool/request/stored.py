"""Stores a request and its cases in the journal, so that a finished run can be resumed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from bisect_tool import __version__, journal
from bisect_tool.errors import InputError
from bisect_tool.model import Case
from bisect_tool.recipe import Recipes
from bisect_tool.redaction import MASK, remember, without_password
from bisect_tool.request.request import PROJECT, Request, case_folder
from bisect_tool.validation import validated

_FOR_ONE_INVOCATION = ("out", "fresh", "max_time", "explain_time", "cluster", "share", "suspects")


def run_record(
    request: Request, cases: Sequence[Case], end_commits: Mapping[str, str], *, is_batch: bool
) -> dict[str, Any]:
    """Returns the journal's `run` line. `end_commits` replace the user's refs, since branches move."""
    stored = _request_json(request)
    for end, sha in end_commits.items():
        stored[end] = {**stored[end], PROJECT: sha}
    return {
        "version": __version__,
        "edition": request.recipes.edition,
        "request": stored,
        "cases": [case.as_dict() for case in cases],
        "batch": is_batch,
        "fresh": request.fresh,
    }


def _request_json(request: Request) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    for field in fields(request):
        value = getattr(request, field.name)
        if field.name not in _FOR_ONE_INVOCATION:
            stored[field.name] = str(value) if isinstance(value, Path) else value
    stored["recipes"] = [str(path) for path in request.recipes.files]
    stored["patches"] = [str(path) for path in request.patches]
    if request.wheels:
        stored["wheels"] = without_password(request.wheels)
    if request.commit_wheels:
        stored["commit_wheels"] = without_password(request.commit_wheels)
    stored["repos"] = {name: without_password(url) for name, url in request.repos.items()}
    return stored


def with_secrets(case: Case) -> Case:
    """Returns a stored or printed case with each redacted variable restored from the environment."""
    env = dict(case.env)
    for name in [name for name, value in env.items() if MASK in value]:
        if name not in os.environ:
            raise InputError(f"the value of {name} is a secret, and was not stored; export {name} and run this again")
        env[name] = os.environ[name]
    case = replace(case, env=tuple(env.items()))
    remember(case)
    require_secrets(*map(str, case.as_dict().values()))
    return case


def require_secrets(*texts: str | None) -> None:
    for text in texts:
        if text and MASK in text:
            raise InputError(f"the secret in {text} was not stored; give it again with the run's own flags")


@dataclass(frozen=True)
class _RunRecord:
    request: dict[str, Any]
    cases: list[dict[str, Any]]
    batch: bool


@dataclass(frozen=True)
class StoredSearch:
    request: Request
    cases: list[Case]
    is_batch: bool
    # The index of the case whose own folder was named, if one of a batch was.
    chosen: int | None = None

    @classmethod
    def read(cls, folder: Path) -> "StoredSearch":
        """Reads the latest search in a run's folder. The folder of one case of a batch stands for the batch's."""
        named = folder
        if not (folder / journal.NAME).exists() and (folder.parent / journal.NAME).exists():
            folder = folder.parent
        searches = [run for run in journal.Journal(folder).runs if "request" in run]
        if not searches and (folder / "searches").is_dir():
            raise InputError(f"{folder} is a watch's folder; give one of the runs in {folder / 'searches'}")
        if not searches:
            raise InputError(f"{folder} holds no search; give the folder that a run printed as its Logs")

        what = f"the search in {folder / journal.NAME}"
        record = validated(_RunRecord, searches[-1], what)
        remember(record)  # an earlier release stored secrets unredacted
        recipes = Recipes(validated(list[Path], record.request.get("recipes", []), what))
        request = validated(Request, {**record.request, "recipes": recipes, "out": folder}, what)
        cases = [Case.parse(case) for case in record.cases]
        chosen = next((index for index, case in enumerate(cases) if case_folder(folder, index, case) == named), None)
        return cls(request, cases, record.batch, chosen)

    @property
    def indexes(self) -> Sequence[int]:
        """The cases that the named folder stands for."""
        return range(len(self.cases)) if self.chosen is None else [self.chosen]

    def folder_of(self, index: int) -> Path:
        """Returns the folder that holds a case's result."""
        assert self.request.out is not None
        return case_folder(self.request.out, index, self.cases[index]) if self.is_batch else self.request.out
