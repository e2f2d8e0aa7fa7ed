"""The watch's rules on numbers alone, its files of known failures, and what it keeps."""

import random
from datetime import date, timedelta
from pathlib import Path

import pytest

from bisect_tool.model import Case, End, Outcome
from bisect_tool.triage.report import read_report
from bisect_tool.watch import issue_text
from bisect_tool.watch.finding import Again
from bisect_tool.watch.folder import WatchFolder
from bisect_tool.watch.judge import Judge
from bisect_tool.watch.known_failures import KnownFailures
from bisect_tool.watch.plan import WatchPlan, with_suites_listed
from bisect_tool.watch.state import Night, Search, State, StoredRegression, Track, id_of

LATENCY = Case(model="a", scenario="performance")
FIRST_DAY = date(2026, 1, 1)


def nightly(day):
    return f"2.50.0.dev{FIRST_DAY + timedelta(days=day):%Y%m%d}"


def watched(value, nights, case=LATENCY):
    """`value` gives the metric by the nightly's number and by the night on which it runs. Returns the checks too."""
    track, checks = Track({}), 0
    numbers = {nightly(day): day for day in range(nights)}
    for day in range(nights):
        judge = Judge(case, track, nightly(day), 0.99)
        while isinstance(step := judge.decide(), Again):
            judge.outcomes.setdefault(step.nightly, []).append(
                Outcome("pass", figure=value(numbers[step.nightly], day))
            )
            checks += 1
        step.enter(track, nightly(day))
    return track, checks


def news(track):
    return [(day, night.state) for day, night in enumerate(track.nights) if night.state in ("new", "fixed")]


@pytest.mark.parametrize("noise", [0.01, 0.04])
def test_noise_alone_seldom_starts_a_search_and_costs_few_checks(noise):
    rng = random.Random(0)
    runs = [watched(lambda *_: rng.gauss(1, noise), 100) for _ in range(20)]
    assert sum(len(track.episodes) for track, _ in runs) < 0.005 * 2000
    assert sum(checks for _, checks in runs) < 1.15 * 2000


@pytest.mark.parametrize("seed", range(10))
def test_a_step_is_new_on_its_night_and_fixed_when_it_ends(seed):
    rng = random.Random(seed)
    track, _ = watched(lambda day, _: rng.gauss(1, 0.015) * (1.2 if 10 <= day < 20 else 1), 30)
    assert news(track) == [(10, "new"), (20, "fixed")]


@pytest.mark.parametrize("seed", range(10))
def test_a_slow_drift_is_traced_back_to_where_it_began(seed):
    rng = random.Random(seed)
    track, _ = watched(lambda day, _: rng.gauss(1, 0.005) * 1.003**day, 25)
    [episode] = track.episodes
    assert episode.good <= nightly(3) and episode.after > 1.04 * episode.before


def two_slowdowns(first, second, then):
    """The metric after each of two slowdowns, and then after a fix. Returns which of the two the watch calls mended."""
    track, _ = watched(lambda day, _: [1.0, first, second, then][day // 5], 20)
    return [bool(episode.mended) for episode in track.episodes], track


@pytest.mark.parametrize(
    ("levels", "mended"),
    [
        ((1.2, 2.2, 2.0), [True, False]),
        ((1.2, 2.4, 2.0), [True, False]),
        ((1.2, 2.2, 1.2), [False, True]),
        ((2.0, 2.3, 1.3), [True, False]),
        ((1.2, 2.2, 1.0), [True, True]),
    ],
)
def test_of_two_slowdowns_the_one_with_the_size_of_the_recovery_is_fixed(levels, mended):
    assert two_slowdowns(*levels)[0] == mended


def test_a_recovery_that_fits_two_slowdowns_closes_neither_and_credits_no_later_fix_to_them():
    mended, track = two_slowdowns(1.5, 2.0, 1.5)
    assert mended == [False, False] and all(episode.may_have_ended_unseen for episode in track.episodes)


def test_a_machine_that_gets_slower_is_no_regression_and_is_timed_in_turn_only_once():
    track, checks = watched(lambda _, night: 1.3 if night >= 10 else 1.0, 20)
    assert not news(track) and checks == 21


def test_a_higher_throughput_is_no_regression_and_a_lower_one_is():
    case = Case(run="x", scenario="performance", metric=r"throughput: (\S+)")
    track, _ = watched(lambda day, _: [100.0, 150.0, 100.0][day // 5], 15, case)
    assert news(track) == [(10, "new")]


def test_one_more_graph_break_counts_even_from_none():
    case = Case(model="a", scenario="performance", measure="graph_breaks")
    track, _ = watched(lambda day, _: float(3 <= day < 6), 8, case)
    assert news(track) == [(3, "new"), (6, "fixed")]


def test_known_failures_go_by_the_settings_in_each_files_name_and_columns(tmp_path):
    files = {
        "inductor_torchbench_inference.csv": "name,accuracy,graph_breaks\n\n\na,fail_accuracy,0\n\nb,fail_to_run,3\n",
        "cpu_inductor_amp_freezing_torchbench_inference.csv": "name,accuracy,graph_breaks\r\na,pass,0\r\n",
        "aot_eager_torchbench_inference.csv": "name,accuracy\nc,fail_accuracy\n",
        "inductor_timm_models_training.csv": "name,float32,amp_bf16\n# an issue, linked\nd,pass,eager_fail_to_run\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    known = KnownFailures([tmp_path / name for name in files])
    expected = [
        Case("a"),
        Case("b", dtype="amp"),
        Case("c", backend="aot_eager"),
        Case("d", mode="training", dtype="amp_bf16"),
    ]
    unexpected = [Case("a", dtype="amp"), Case("a", shape="dynamic"), Case("c"), Case("d", mode="training")]
    assert all(map(known.of, expected)) and not any(map(known.of, unexpected))


def regression_of(cases, number=1, closed=None, folder="searches/a"):
    words = {id_of(case): "fail_accuracy @someone `x` | y" for case in cases}
    ends = End("a1" * 20, nightly(0)), End("b2" * 20, nightly(1))
    search = Search(folder, nightly(0), nightly(1), list(words))
    return StoredRegression(
        number, "c", "c" * 40, "s", "h", 0, nightly(1), *ends, words, search, 0, "r.md", closed=closed
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"dtype": "amp_fp16", "mode": "training", "device": "xpu", "shape": "dynamic", "threads": "single"},
        {"wrapper": "cpp", "backend": "aot_inductor", "batch_size": 16, "channels_last": True, "max_autotune": True},
        {"freezing": False},
        {"freezing": True, "device": "cuda"},
        {"scenario": "performance"},
        {"measure": "graph_breaks"},
        {"measure": "compile_time"},
        {"measure": "memory"},
    ],
)
def test_triage_reads_an_issues_settings_back(tmp_path, settings):
    case = Case.parse({"suite": "torchbench", "model": "hf_T5", **settings})
    state, regression = State(tracks={id_of(case): Track(case.as_dict())}), regression_of([case])
    if case.scenario == "performance":
        regression.cases[id_of(case)] = "It has gone from 10 to 12 (+20%) since 2026-01-01."
    plan = read_report(issue_text.body(state, regression, tmp_path), issue_text.title(state, regression))
    assert (plan.good, plan.bad, plan.questions) == ({"pytorch": "a1" * 20}, {"pytorch": "b2" * 20}, [])
    assert [id_of(Case.parse(read)) for read in plan.cases] == [id_of(case)], plan.cases


def test_old_nights_and_regressions_are_forgotten_and_only_its_own_folders_are_deleted(tmp_path):
    with WatchFolder.open(tmp_path) as folder:
        folder.state.tracks["a"] = Track({}, [Night(nightly(day), "passing") for day in range(500)])
        folder.state.regressions = [
            regression_of([], 1, nightly(5), "searches/old"),
            regression_of([], 2, None, "searches/open"),
        ]
        for name in ["searches/old", "searches/open", *(folder.of_the_night(nightly(day)) for day in range(490, 500))]:
            folder.claim(name).mkdir(parents=True)
        for name in ("nights/mine", "mine"):
            (tmp_path / name).mkdir()
        folder.state.folders.append("mine")
        folder.forget_the_old(FIRST_DAY + timedelta(days=499))
    with WatchFolder.open(tmp_path) as folder:
        assert len(folder.state.tracks["a"].nights) == 400 and [one.number for one in folder.state.regressions] == [2]
    assert [path.name for path in tmp_path.glob("searches/*")] == ["open"]
    assert (
        len(list(tmp_path.glob("nights/2*"))) == 7
        and (tmp_path / "nights/mine").exists()
        and (tmp_path / "mine").exists()
    )


def test_the_example_plan_is_a_matrix_of_suites_models_and_measures():
    drafts = WatchPlan.read(Path(__file__).parents[1] / "examples" / "watch-plan.yaml").drafts()
    assert len(set(drafts)) == len(drafts) == 2 * (1 + 4 + 2)
    assert len(with_suites_listed(drafts, lambda case: ["a", "b", "c"])) == 2 * (3 + 4 + 2)
