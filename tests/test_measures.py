"""Counts, compile time, memory and the runner's other columns."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
from standin import COMPILER, both, change, write

from bisect_tool.model import Binaries, Outcome
from bisect_tool.model.measure import COUNTED_METRIC, MEASURES
from bisect_tool.search import decide
from bisect_tool.search.problem import Ask, Goal, ProbeResult, SearchSpace, State

RUNNER = """
import os, random, sys
from torch.compiler import COST, OFFSET
# It takes "--accuracy" and "-n".
print("cpu  eval  alexnet", os.environ.get("TORCHINDUCTOR_MAX_AUTOTUNE"), sys.argv)
columns = "speedup,abs_latency,compilation_latency,dynamo_peak_mem,graph_breaks,unique_graphs,skipped_frames"
row = [1.2, 5, 9 * random.gauss(1, 0.005), 0.5 * COST, OFFSET, 1, OFFSET]
open(sys.argv[sys.argv.index("--output") + 1], "w").write(f"{columns}\\n{','.join(map(str, row))}\\n")
"""
WITH_COLUMNS = write("benchmarks/dynamo/torchbench.py", RUNNER)


def suite_model(lab):
    return [*lab.places, "--good", lab.shas[0], "--bad", "main", "--model", "alexnet", "--torchbench", lab.torchbench()]


def search_counts(steps, last, measure=MEASURES["graph_breaks"], start=0, walk_back=()):
    """`steps` are what each edge adds to the count. Every commit is Python, over one wheel."""
    space = SearchSpace(["k"] * (last + 1), [True] * last, [False] * last, can_undo=lambda _: True, walk_back=walk_back)
    wheel = Binaries.wheel("w", "k", 0, None, None)
    state = State([wheel], frozenset([wheel.id]), [])
    while isinstance(answer := decide.ask(space, Goal(measure=measure), state), Ask):
        probe = answer.probes[0]
        count = start + sum(
            n for edge, n in steps.items() if edge <= probe.position and edge not in probe.purpose.undone
        )
        state = replace(state, results=[*state.results, ProbeResult(probe, Outcome("pass", figure=float(count)))])
    return answer, len(state.results)


@pytest.mark.parametrize("seed", range(12))
def test_every_rise_of_a_count_is_a_cause_and_the_largest_is_guilty(seed):
    draw = random.Random(seed)
    edges = draw.sample(range(1, 65), draw.randint(1, 3))
    steps = dict(zip(edges, draw.sample(range(1, 9), len(edges)), strict=True))
    found, checks = search_counts(steps, 64, start=draw.choice([0, 7]))
    assert found.edge == max(steps, key=steps.get)
    assert {cause.edge: cause.counts.after - cause.counts.before for cause in found.all_causes} == steps
    assert checks <= 18 * len(steps)


def test_counts_that_fall_or_come_back():
    assert search_counts({9: -2}, 16, start=3)[0].notes == ("The count is 3 at the good end, and 1 at the bad end.",)
    assert search_counts({9: -2}, 16, COUNTED_METRIC, start=3)[0].edge == 9
    assert search_counts({3: -2, 11: 4}, 16, start=3)[0].edge == 11
    assert search_counts({5: 1}, 16, start=2, walk_back=[15, 14, 12, 8, 0])[0].edge == 5
    assert search_counts({}, 16, start=2, walk_back=[8, 0])[0].status == "no_good_found"


@pytest.mark.slow
def test_a_count_that_rises_from_zero_in_the_runners_csv(project, tool):
    lab = project({0: WITH_COLUMNS, 6: change(COMPILER, "OFFSET = 0", "OFFSET = 2")}, commits=8)
    flags = suite_model(lab)
    result = tool(*flags, "--measure", "graph_breaks", "--max-autotune", "--explain")
    assert (result["guilty"], result["counts"], result["kind"]) == (lab.shas[6], {"before": 0, "after": 2}, "drop")
    assert (result["builds"], result["steady"], result["case"]["scenario"]) == (0, False, "performance")
    assert result["explanation"]["undo_passes"] and result["explanation"]["files"] == [COMPILER]
    log = Path(result["out"], result["probes"][0]["log"])
    assert "alexnet 1 " in log.read_text() and "graph_breaks" in log.with_suffix(".csv").read_text()

    assert tool(*flags, "--metric", "skipped_frames")["guilty"] == lab.shas[6]
    assert tool(*flags, "--measure", "recompiles")["status"] == "not_reproduced"
    tool(*flags, "--metric", "graph_brakes").refused("no column graph_brakes", "graph_breaks")


@pytest.mark.slow
def test_memory_is_the_runners_peak(project, tool):
    lab = project({0: both(WITH_COLUMNS), 2: change(COMPILER, "COST = 1", "COST = 1.5")}, commits=2, per_day=2)
    result = tool(*suite_model(lab), "--measure", "memory")
    assert (result["guilty"], result["change"]["ratio"]) == (lab.shas[2], pytest.approx(1.5))
    assert result["timings"]["slow"] == {"dynamo_peak_mem": 0.75}


def test_a_measure_that_the_check_cannot_give(tool):
    tool("check", "--run", "true", "--measure", "memory").refused("--measure memory", "--metric")
    tool("check", "--test", "t.py", "--measure", "compile_time").refused("--measure compile_time", "--metric")
    tool("check", "--model", "m", "--measure", "speed").refused("latency, compile_time")
    tool("check", "--model", "m", "--measure", "memory", "--scenario", "accuracy").refused("drop --scenario")
    tool("check", "--model", "m", "--measure", "graph_breaks", "--backend", "aoti").refused("one whole graph")
    assert (
        tool("check", "--run", "echo breaks: 0", "--metric", r"breaks: (\d+)", "--measure", "graph_breaks")["figure"]
        == 0
    )
