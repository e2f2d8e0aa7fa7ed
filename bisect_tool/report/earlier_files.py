"""Handles the files already in a result's folder, so that neither a finished answer nor a user's file is lost."""

import json
from itertools import count
from pathlib import Path
from typing import Any

RESULT = "result.json"
# Files that are in the way are moved to a new folder with this name and a number.
EARLIER = "earlier"


def stored_result(folder: Path) -> dict[str, Any]:
    """Returns the folder's result.json, or an empty dict if it is missing or was not written by a run."""
    try:
        document = json.loads((folder / RESULT).read_text("utf-8"))
    except (OSError, ValueError):
        return {}
    is_ours = isinstance(document, dict) and {"format", "status"} <= document.keys()
    if not is_ours or not isinstance(document.get("files"), list):
        return {}
    return dict(document)


def stored_guilty(folder: Path) -> str | None:
    return stored_result(folder).get("guilty")


def _answer(document: dict[str, Any]) -> object:
    return [document.get(key) for key in ("status", "guilty", "last_good", "first_bad", "case", "good", "bad")]


def make_room(folder: Path, document: dict[str, Any]) -> None:
    """Clears the folder of its earlier result, and moves aside other files that the new result would overwrite."""
    stored = stored_result(folder)
    listed = [name for name in stored.get("files", []) if isinstance(name, str) and name == Path(name).name]
    ours = {RESULT, *listed} if stored else set()
    in_the_way = {RESULT, *document["files"]} - ours

    is_superseded = stored.get("status") != "found" or _answer(stored) == _answer(document)
    loses_an_explanation = "explanation" in stored and "explanation" not in document
    if not is_superseded or loses_an_explanation:
        in_the_way |= ours
    _move_aside([folder / name for name in sorted(in_the_way) if (folder / name).exists()])

    # Files that will be rewritten are not deleted: they keep the earlier answer until they are replaced atomically.
    for name in ours - in_the_way - {RESULT, *document["files"]}:
        if name.endswith((".log", ".patch")):
            (folder / name).unlink(missing_ok=True)


def _move_aside(paths: list[Path]) -> None:
    if not paths:
        return
    places = (paths[0].parent / f"{EARLIER}-{number}" for number in count(1))
    place = next(place for place in places if not place.exists())
    place.mkdir()
    for path in paths:
        path.rename(place / path.name)
