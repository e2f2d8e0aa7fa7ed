"""Users keep builds and observations under digests of recipes. These are the values of the first release."""

import json
import os
from pathlib import Path

import pytest
from standin import NATIVE_BUG, both, write

from bisect_tool.binaries import toolchain
from bisect_tool.binaries.setup import Setup
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.model import digest
from bisect_tool.recipe import Recipes
from bisect_tool.recipe.book import EDITION
from bisect_tool.recipe.stored_form import stored_form

# A change to a shipped recipe that moves one of these needs a new edition: see recipe/book.py.
CHECKS = {1: "c67f761d646b46c7b5d3", 2: "0d1dd306f834a69f4f9d"}
BUILDS = {
    1: ["0446c52452c4430af736", "165421a6f2aa09efae42", "d194835e9b2c3ef5d389", "9e178e24957d2b6b9ed2"],
    2: ["7bbfc23e425fbfead5f0", "d1dd13eaa7b83d28f799", "dddbc86efedad29b79d3", "1fdcf6f23c87fbbe4c91"],
}


@pytest.mark.parametrize("edition", range(1, EDITION + 1))
def test_names_stay_as_they_were(edition, monkeypatch):
    recipes, python = Recipes(edition=edition), Interpreter("python", "3.11.7", "cpython-311-x86_64-linux-gnu", (), ())
    monkeypatch.setattr(toolchain.process, "answer", lambda script: "")  # the compilers' versions, and the cards
    monkeypatch.setattr(os, "environ", {})
    setups = [Setup(recipes.project, recipes.device(d), python, Path(), Path()) for d in ("cpu", "cuda", "xpu", "rocm")]
    assert list(map(toolchain.build_settings, setups)) == BUILDS[edition]
    assert digest(stored_form(recipes.check("migraphx"))) == CHECKS[edition]


def test_a_run_of_the_first_edition_goes_on_with_its_own_builds_until_it_is_begun_afresh(project, tool):
    # The first edition took scripts/ for native, so the two editions give each commit different native keys.
    lab = project({0: write("scripts/a.sh", ""), 1: both(NATIVE_BUG, write("scripts/a.sh", "b"))}, commits=3, per_day=3)
    journal = lab.root / "out" / "journal.jsonl"
    assert tool(*lab.flags(), "--max-builds", "0")["status"] == "range"
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    del records[0]["edition"]
    journal.write_text("".join(json.dumps(record) + "\n" for record in records))

    first = tool(*lab.flags())
    assert first["guilty"] == lab.shas[1] and "began under an earlier release" in first.stderr
    work = lab.ledger.read_text()
    assert tool(*lab.flags())["probes"] == first["probes"] and lab.ledger.read_text() == work

    fresh = tool(*lab.flags(), "--fresh")
    assert fresh["guilty"] == lab.shas[1] and "earlier release" not in fresh.stderr
    built = [{probe["base"] for probe in run["probes"] if probe["base_kind"] == "build"} for run in (first, fresh)]
    assert all(built) and not built[0] & built[1]
