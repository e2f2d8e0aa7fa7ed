"""Kills, interrupts, two runs at once, and the cache's limits."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from launch import TOOL
from standin import NATIVE_BUG, PYTHON_BUG

from bisect_tool.cache import COSTLY, IRREPLACEABLE, REPLACEABLE, Cache
from bisect_tool.journal import Journal


def start(*arguments):
    return subprocess.Popen(
        [*TOOL, *map(str, arguments), "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return True


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_twenty_kills_lose_no_finished_probe(project, tool):
    lab, rng, kept = project({37: NATIVE_BUG}, commits=64, per_day=32), random.Random(0), []
    for number in range(20):
        run = start(*lab.flags())
        if number % 7 == 0:  # however slow the machine, some kills come after a finished probe
            next((line for line in run.stderr if line.split()[:1] in (["pass"], ["fail"])), None)
        steps = rng.choice([1, 2, 2, 3])
        while steps and run.stderr.readline():
            steps -= 1
        time.sleep(rng.uniform(0, 0.4))
        run.kill()
        run.communicate()
        observations = Journal(lab.root / "out").observations
        assert observations[: len(kept)] == kept
        kept = observations
    result = tool(*lab.flags())
    assert result["guilty"] == lab.shas[37]
    assert Journal(lab.root / "out").observations[: len(kept)] == kept != []
    assert result["checks"] <= 28 and result["builds"] <= 7


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9), ("timeout", 1)])
@pytest.mark.slow
def test_the_whole_process_tree_ends(project, tmp_path, how, code):
    lab, pids = project({}, commits=2), tmp_path / "pids"
    daemon = "" if how == signal.SIGKILL else "setsid "
    script = (
        f"({daemon}sleep 600 & echo $! >{pids}.part); sleep 600 & echo $! >>{pids}.part; mv {pids}.part {pids}; wait"
    )
    run = start("check", *lab.places, "--at", lab.shas[0], "--run", script, *["--timeout", "2"] * (how == "timeout"))
    until(pids.exists)
    if how != "timeout":
        run.send_signal(how)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == code
    assert until(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()))


@pytest.mark.slow
def test_two_runs_share_the_cache_but_not_a_folder(project, tool):
    lab = project({13: NATIVE_BUG})
    runs = [start(*lab.flags(), "--out", lab.root / name) for name in "ab"]
    assert [json.loads(run.communicate()[0])["guilty"] for run in runs] == [lab.shas[13]] * 2
    assert lab.count("build") == sum(entry.facts["label"].startswith("build of") for entry in Cache().entries())
    with Journal.open(lab.root / "out"):
        assert tool(*lab.flags()).refused("another run is using")


def test_a_torn_journal_line_costs_only_its_probe(project, tool):
    lab = project({12: PYTHON_BUG})
    checks = tool(*lab.flags())["checks"]
    journal = lab.root / "out" / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-40])
    assert (tool(*lab.flags())["guilty"], lab.count("check")) == (lab.shas[12], checks + 1)
    assert len(Journal(lab.root / "out").observations) == checks


def test_a_journal_of_format_1_opens_whole():
    journal = Journal(Path(__file__).parent / "data" / "format-1")
    assert [(seen.outcome.verdict, seen.rung) for seen in journal.observations[:2]] == [
        ("fail", "wheel"),
        ("pass", "wheel"),
    ]
    assert journal.builds[0].ok and journal.runs[0]["format"] == 1


def fill(cache, name, rank):
    def make(folder):
        (folder / "data").write_bytes(b"x" * 1000)
        return {"label": name, "rank": rank}

    return cache.using("binaries", name, make)


def test_eviction_spares_what_is_in_use_irreplaceable_or_not_ours():
    cache = Cache()
    foreign = [cache.root / "binaries" / "mine" / "notes.txt", cache.root / "scratch" / "mine" / "notes.txt"]
    for path in foreign:
        path.parent.mkdir(parents=True)
        path.write_text("the user's")
    for name, rank in (("nightly", IRREPLACEABLE), ("build", COSTLY), ("release", REPLACEABLE)):
        with fill(cache, name, rank):
            pass
    with fill(cache, "busy", REPLACEABLE):
        assert [entry.facts["label"] for entry in cache.prune(2000)] == ["release", "build"]
    assert len(cache.prune(0)) == 2 and all(path.exists() for path in foreign)


@pytest.mark.slow
def test_a_search_keeps_to_the_cap_and_the_cache_can_be_listed_and_pruned(project, tool):
    lab = project({12: PYTHON_BUG})
    assert tool(*lab.flags(), "--steady", env={"BISECT_ACC_CACHE_SIZE": "1KB"})["guilty"] == lab.shas[12]
    assert len([entry for entry in tool("cache")["entries"] if entry["kind"] == "binaries"]) == 1
    assert tool("cache", "prune", "--all")["entries"] == []
    assert os.listdir(Cache().root / "scratch") == []


def test_a_full_disk_is_an_error_and_no_verdict(project, tool):
    lab = project({})
    result = tool(*lab.flags(run="python -c \"print('x', file=open('/dev/full', 'w'), flush=True)\""))
    assert (result.code, result["probes"]) == (1, [])
    assert "the disk is full" in result["error"]
