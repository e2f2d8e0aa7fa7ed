"""Users keep builds and observations under digests. These are the values of the first release."""

import json
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from standin import NATIVE_BUG, both, write

from bisect_tool.cache import Cache
from bisect_tool.check import CheckSpec
from bisect_tool.engine.case_key import case_key
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.engine.range import Range
from bisect_tool.environments.builds import toolchain
from bisect_tool.environments.builds.cached import BuildProvider
from bisect_tool.environments.builds.shared import SharedBuilds
from bisect_tool.environments.needs import Needs
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels.published import WheelProvider
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.host.steps import Steps
from bisect_tool.journal import Journal
from bisect_tool.model import Case, Line, Revision, digest
from bisect_tool.model.purpose import Purpose, Question
from bisect_tool.recipe import Recipes
from bisect_tool.recipe.book import EDITION
from bisect_tool.recipe.stored_form import stored_form
from bisect_tool.request.request import Request
from bisect_tool.request.stored import StoredSearch, run_record

# A change to a shipped recipe that moves one of these needs a new edition: see recipe/book.py.
CHECKS = {1: "c67f761d646b46c7b5d3", 2: "0d1dd306f834a69f4f9d", 4: "56df0606fe0c37578411"}
BUILDS = {
    1: ["0446c52452c4430af736", "165421a6f2aa09efae42", "d194835e9b2c3ef5d389", "9e178e24957d2b6b9ed2"],
    2: ["7bbfc23e425fbfead5f0", "d1dd13eaa7b83d28f799", "dddbc86efedad29b79d3", "1fdcf6f23c87fbbe4c91"],
    4: ["8b527ab863287b1a36e8", "380949d316770208773e", "1886f1fec7bb3df18555", "4bcfe72cf5d72a3efab9"],
}
# The third edition moves only native keys, which tests/test_device_paths.py holds.
CHECKS[3], BUILDS[3] = CHECKS[2], BUILDS[2]


@pytest.mark.parametrize("edition", range(1, EDITION + 1))
def test_names_stay_as_they_were(edition, monkeypatch):
    recipes, python = Recipes(edition=edition), Interpreter("python", "3.11.7", "cpython-311-x86_64-linux-gnu", (), ())
    monkeypatch.setattr(toolchain.process, "answer", lambda script: "")  # the compilers' versions, and the cards
    monkeypatch.setattr(os, "environ", {})
    setups = [Setup(recipes.project, recipes.device(d), python, Path(), Path()) for d in ("cpu", "cuda", "xpu", "rocm")]
    assert list(map(toolchain.build_settings, setups)) == BUILDS[edition]
    assert digest(stored_form(recipes.check("migraphx"))) == CHECKS[edition]


def cpu_setup():
    recipes, python = Recipes(), Interpreter("python", "3.11.7", "cpython-311-x86_64-linux-gnu", (), ())
    return Setup(recipes.project, recipes.device("cpu"), python, Path(), Path(), torchbench=Path("/zoo"))


def test_a_cases_key_stays_as_it_was(monkeypatch):
    setup, case = cpu_setup(), Case.parse({"run": "true", "env": {"A": "1"}, "kind": "crash"})
    prepared = PreparedCase(CheckSpec(case, setup.device, Path("/cwd"), Path(), 60.0), Needs())
    environments = SimpleNamespace(setup=setup, settings="toolchain", requirements=lambda needs: ["numpy"])
    monkeypatch.setattr(os, "environ", {"OMP_NUM_THREADS": "2", "HOME": "/h"})
    assert case_key(prepared, environments, {"cpu": "x"}) == "b6e12e6fa4282bd23678"


def test_revisions_plans_and_run_folders_keep_their_names():
    assert Revision("a", (("p", "b"),), "c", b"d\n").id == "a+07ba0b1736c3d3abfc4d"
    assert Range(None, Line([Revision("a"), Revision("b")], [], []), None).id == "3554d2b8a1e340990538"
    request = Request(good={"": "a"}, bad={"": "b"}, cwd=Path("/cwd"))
    assert request.out_for([Case(model="modèle 1.py")]) == Path("/cwd/bisect-runs/modèle_1-b15042ab")


def test_cached_binaries_are_found_under_their_old_names():
    setup, cache = cpu_setup(), Cache()
    installer = Installer(cache, setup.python)
    shared = SharedBuilds(setup, installer, "toolchain", Steps())
    wheels, builds = WheelProvider(setup, installer, Steps()), BuildProvider(setup, installer, "toolchain", shared)
    for provider, id, name in (
        (wheels, "wheel-1", "fba3d4cdf7a6517d31f8"),
        (builds, "build-1", "27127cdbf44a5ccdf8fa"),
    ):
        assert not provider.has(id)
        with cache.using("binaries", name, lambda folder: {"label": "old"}):
            assert provider.has(id)


@pytest.mark.parametrize(
    ("stored", "purpose"),
    [
        ("", Purpose()),
        ("undo:7", Purpose(undone=(7,))),
        ("undo:7,9", Purpose(undone=(7, 9))),
        ("pair:9 undo:7", Purpose(Question.PAIR, edge=9, undone=(7,))),
        ("pair:3", Purpose(Question.PAIR, edge=3)),
        ("ends", Purpose(Question.ENDS)),
        ("episode", Purpose(Question.EPISODE)),
        ("dependencies:build-0a", Purpose(Question.DEPENDENCIES, label="build-0a")),
        ("own-pins:0", Purpose(Question.OWN_PINS, label="0")),
        ("explain:12ab", Purpose(Question.EXPLAIN, label="12ab")),
        ("check:2", Purpose(Question.CHECK, label="2")),
    ],
)
def test_purposes_keep_their_stored_form(stored, purpose):
    assert (Purpose.from_stored(stored), purpose.stored) == (purpose, stored)


def test_no_name_can_come_from_a_classs_own_text():
    with pytest.raises(TypeError, match="a Case has no stored form"):
        digest([Case(run="true")])


@pytest.mark.slow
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


@pytest.mark.parametrize("timeout", [60, 60.0])
def test_a_stored_request_gives_the_case_key_that_it_ran_under(tmp_path, timeout):
    request = Request(bad={"": "main"}, patches=(Path("/a.patch"),), timeout=timeout, out=tmp_path)
    with Journal.open(tmp_path) as journal:
        journal.begin(**run_record(request, [Case(run="true")], {}, is_batch=False))
    stored = StoredSearch.read(tmp_path).request
    assert replace(stored, recipes=request.recipes) == request
    assert digest(stored.timeout) == digest(timeout)
