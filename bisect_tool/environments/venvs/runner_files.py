"""The model lists and tolerances that a device's own CI copies over those of PyTorch's benchmark runner."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bisect_tool.cache import REPLACEABLE, Cache
from bisect_tool.environments.setup import Setup
from bisect_tool.errors import InputError
from bisect_tool.history.repository import Repository
from bisect_tool.model import digest


@contextmanager
def runner_files(setup: Setup, repository: Repository, cache: Cache, tree: str) -> Iterator[Path | None]:
    """Yields the folder of those files, from the commit that `tree` pins, or None if there are no such files."""
    recipe = setup.device.runner_files
    pinned = setup.project.pinned.get(recipe.pinned) if recipe else None
    pin = repository.read(tree, pinned.path) if pinned else None
    if not (recipe and pinned and pin):
        yield None
        return
    location = setup.other_repos.get(recipe.pinned, pinned.repo)

    def make(folder: Path) -> dict[str, Any]:
        with Repository.open(location, cache, hint=f"--repo {recipe.pinned}=PATH") as source:
            if not source.find(pin):
                raise InputError(f"{location} lacks {pin}, PyTorch's pin of {recipe.pinned}; fetch it there")
            source.export(pin, recipe.folder, folder / "files")
        return {"label": f"{recipe.folder} of {recipe.pinned} at {pin[:12]}", "rank": REPLACEABLE}

    with cache.using("checkouts", digest(recipe.pinned, pin, recipe.folder), make) as entry:
        yield entry.path / "files" if (entry.path / "files").exists() else None
