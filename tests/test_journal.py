"""Outcomes keep their symptom through the journal, and those of the first release are given one."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bisect_tool.check import CheckSpec, run_check
from bisect_tool.journal import NAME, Journal
from bisect_tool.journal_migration import read_outcome
from bisect_tool.model import Case, Outcome
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import Recipes

FIRST_RELEASE = Path(__file__).parent / "data" / "format-1"


def as_first_released(outcome):
    return {name: value for name, value in vars(outcome).items() if name not in ("symptom", "in_eager", "location")}


def outcome_of(case, folder, timeout=None):
    spec = CheckSpec(case, Recipes().device("cpu"), folder, folder / "log", timeout)
    return run_check(spec, Environment(sys.executable, dict(os.environ), folder))


def test_a_journal_of_the_first_release_opens_whole():
    journal = Journal(FIRST_RELEASE)
    assert (len(journal.runs), len(journal.builds)) == (1, 1)
    assert [seen.outcome for seen in journal.observations] == [
        Outcome("fail", "exit 1: wrong result", symptom="other"),
        Outcome("pass"),
        Outcome("pass"),
    ]


@pytest.mark.parametrize(
    ("command", "symptom"),
    [
        ("true", None),
        ("exit 125", None),
        ("exit 3", "other"),
        ("absent-program", "other"),
        ("sleep 60", "timeout"),
        ("kill -SEGV $$", "signal"),
        ("echo fail_accuracy; exit 1", "wrong_result"),
        ("PYTHON -c 'assert 0, \"bad accuracy\"'", "wrong_result"),
        ("PYTHON -c 'raise StopIteration(\"killed by a timeout\")'", "exception"),
        ("echo 'KeyError: a'; exit 1", "exception"),
        ("PYTHON -c 'import absent_package'", "missing_module"),
        ("PYTHON -S -c 'import torch'", "missing_module"),
    ],
)
def test_a_commands_symptom_is_the_same_from_an_old_journal(tmp_path, command, symptom):
    timeout = 0.2 if symptom == "timeout" else None
    outcome = outcome_of(Case(run=command.replace("PYTHON", sys.executable)), tmp_path, timeout)
    assert outcome.symptom == symptom
    assert read_outcome(as_first_released(outcome)) == outcome


def test_a_matched_failure_keeps_its_symptom(tmp_path):
    outcome = outcome_of(Case(run="echo boom; kill -SEGV $$", failure="boom"), tmp_path)
    assert (outcome.signature, outcome.symptom) == ("matches boom", "signal")


@pytest.mark.parametrize("location", [{"backend": "inductor", "subsystem": "lowerings", "detail": None}, None])
def test_a_location_moves_out_of_an_old_signature(location):
    old = Outcome("pass", json.dumps(location or {}))
    assert read_outcome(as_first_released(old)) == Outcome("pass", location=location)


def test_what_is_added_after_a_line_cut_short_reads_back(tmp_path):
    (tmp_path / NAME).write_bytes((FIRST_RELEASE / NAME).read_bytes() + b'{"type": "che')
    journal = Journal(tmp_path)
    located = Outcome("pass", location={"backend": "eager", "subsystem": None, "detail": None})
    journal.add(replace(journal.observations[0], outcome=located))
    assert Journal(tmp_path).observations == journal.observations
    assert journal.observations[-1].outcome == located


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_a_journal_opens_whole_whatever_its_lines_end_in(tmp_path, line_end):
    saved = (FIRST_RELEASE / "journal.jsonl").read_bytes().replace(b"\n", line_end)
    (tmp_path / "journal.jsonl").write_bytes(saved)
    assert Journal(tmp_path).observations == Journal(FIRST_RELEASE).observations != []
