"""Files that are huge, deep or damaged, and disks that are full. Each reader gives a value or one clear error."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from bisect_tool import process
from bisect_tool.bot.event import read_event
from bisect_tool.commands.triage import read_plan
from bisect_tool.errors import InputError
from bisect_tool.files import KEPT_OF_LOG, parse_yaml
from bisect_tool.journal import NAME, Journal
from bisect_tool.recipe import Recipes
from bisect_tool.triage.plan import parse_plan
from bisect_tool.triage.report import read_report

JOURNAL = [json.loads(line) for line in (Path(__file__).parent / "data" / "format-1" / NAME).read_text().splitlines()]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "a", "main", "2.10", "é\n"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("a"), inner), max_leaves=3)  # fmt: skip
ALIASES = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60))
RUN = "python benchmarks/dynamo/torchbench.py --accuracy --only vgg16"
TOO_MUCH = {
    "deep.yaml": ("cases: " + "[" * 2000 + "]" * 2000, "50 deep"),
    "deep.json": ('{"cases": ' + "[" * 2000 + "]" * 2000 + "}", "50 deep"),
    "less-deep.json": ('{"cases": ' + "[" * 60 + "]" * 60 + "}", "50 deep"),
    "aliases.yaml": (ALIASES, "120,000 values"),
    "chain.yaml": (CHAIN, "50 deep"),
    "long-aliases.yaml": (f"a: &a {'x' * 10**6}\ncases: [*a, *a, *a, *a, *a]", "5 MB"),
    "loop.yaml": ("cases: &a [*a]", "not valid YAML"),
    "keys.yaml": ("cases: []\n" + "".join(f"k{n}: 1\n" for n in range(20_000)), "no field 'k0'"),
    "table.html": ("<table>" + "<tr><td>vgg16</td><td>X</td></tr>" * 120_000, "5,000 rows"),
    "tables.html": ("<table></table>" * 501, "500 tables"),
    "tabs.txt": ("name\taccuracy" + "\t" * 60_000, "50,000 cells"),
    "lines.txt": ("<p>a" * 50_001, "50,000 lines"),
    "refs.txt": ("".join(f"commit a{n:06}\n" for n in range(301)), "300 refs"),
    "quote.csv": ('name,accuracy\n"' + ("a" * 1000 + "\n") * 200, "CSV"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_past_a_limit(tmp_path, name):
    text, words = TOO_MUCH[name]
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        read_plan([str(tmp_path / name)])


def test_the_largest_plan_is_within_the_limits():
    rows = "".join(f"torchbench_amp_training | m{n} | X\n" for n in range(2000))
    plan = read_report(f"# [xpu] T\n{RUN} -n50 --inductor --dynamic-shapes\n\nconfig | name | status\n-|-|-\n{rows}")
    assert parse_plan(plan.as_text(as_json=False), "plan.yaml").cases == plan.cases and len(plan.cases) == 2000


def value_or_one_line(read, *arguments):
    try:
        return read(*arguments)
    except InputError as error:
        assert 0 < len(str(error)) < 1000
        return None


def with_one_value_changed(data, document):
    document = json.loads(json.dumps(document))
    inner = document
    while True:
        key = data.draw(st.sampled_from(sorted(inner) if isinstance(inner, dict) else range(len(inner))))
        if not (inner[key] and isinstance(inner[key], dict | list) and data.draw(st.booleans())):
            inner[key] = data.draw(VALUES)
            return document
        inner = inner[key]


@given(st.lists(st.sampled_from([*"[]{}:,-?|>'\"# \n\t\0", "&a ", "*a ", "!!int ", "a", "---\n", "\ud800"])))
def test_any_yaml(parts):
    value_or_one_line(parse_yaml, "".join(parts), "a file")


@given(st.data(), st.sampled_from([json.dumps, yaml.safe_dump]))
def test_any_plan_that_is_read_prints_and_reads_back(data, dump):
    plan = read_report(f"# T\nIt works in 2.6 and fails in 2.7.\nA_B=1 {RUN} --cosine").as_json()
    if read := value_or_one_line(parse_plan, dump(with_one_value_changed(data, plan)), "plan"):
        assert parse_plan(read.as_text(as_json=False), "plan") == read


@given(data=st.data())
def test_any_journal_that_opens_has_known_verdicts_and_numbers(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("run")
    (folder / NAME).write_text("\n".join(map(json.dumps, with_one_value_changed(data, JOURNAL))))
    if journal := value_or_one_line(Journal, folder):
        assert {seen.outcome.verdict for seen in journal.observations} <= {"pass", "fail", "skip"}
        assert all(isinstance(record.seconds, int | float) for record in journal.observations + journal.builds)


@given(data=st.data())
def test_any_event(tmp_path_factory, data):
    user = {"login": "a", "type": "User"}
    event = {"action": "created", "repository": {"full_name": "o/r"}, "sender": user}
    event |= {"issue": {"number": 1, "title": "T", "body": "B"}, "comment": {"id": 2, "body": "@bisect-acc", "user": user}}  # fmt: skip
    path = tmp_path_factory.mktemp("event") / "event.json"
    path.write_text(json.dumps(with_one_value_changed(data, event)))
    if read := value_or_one_line(read_event, path):
        assert isinstance(read.report, str) and isinstance(read.issue, int)


@given(data=st.data())
def test_any_recipe(tmp_path_factory, data):
    recipe = {"name": "x", "build": "make", "repo": "r", "paths": {"native": ["*.c"]}, "pythons": {"1.0": ">=3"}}
    path = tmp_path_factory.mktemp("recipe") / "x.yaml"
    path.write_text(yaml.safe_dump(with_one_value_changed(data, recipe)))
    value_or_one_line(Recipes, [path])


@given(st.lists(st.sampled_from([*',;"\n', "vgg16", "pass", "fail_to_run", "1.5", "0", "nan", "a" * 200_000]), max_size=12))  # fmt: skip
def test_any_pair_of_csv_folders(tmp_path_factory, parts):
    root = tmp_path_factory.mktemp("logs")
    for name, rows in (("baseline", "vgg16,2"), ("target", "".join(parts))):
        (root / name).mkdir()
        (root / name / "a.csv").write_text(f"name,speedup\n{rows}")
    if plan := value_or_one_line(read_plan, [str(root)]):
        assert {case["model"] for case in plan.cases} <= {"vgg16"}


PIECES = [
    *"|(),.:-\n", "\n", "\n", "-- | --\n", "```\n", "model | ", "ratio", "new | old", "vgg16", "0", "0.5", "1,2,3", "X", "pass", "%",
    "works in", "fails", "not", "vs", "from", "to", "torch", "triton", "2.6", "2.7.0", "1a2b3c4", "main", "2025-01-01", "cuda", "xpu",
    "QAT", "memory", "bf16", RUN, "--amp/--float16", "A_B=1", "import torch\n", "test/test_a.py::test_b", "graph_breaks=1, expected=0",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), min_size=10, max_size=50))
def test_any_report_gives_a_plan_that_reads_back_and_whose_ends_differ(parts):
    plan = read_report(" ".join(parts))
    assert not plan.bad or plan.good != plan.bad
    assert parse_plan(plan.as_text(as_json=False), "plan").as_json() == plan.as_json()


def test_an_unknown_verdict_in_a_journal(tmp_path):
    (tmp_path / NAME).write_text(json.dumps(JOURNAL[1]).replace('"fail"', '"maybe"'))
    with pytest.raises(InputError, match=r"line 1: outcome\.verdict must be .* not 'maybe'"):
        Journal(tmp_path)


def test_a_long_log_keeps_its_head_and_tail_and_what_was_there_before(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    done = process.run(["sh", "-c", "echo first; yes | head -c 30000000; echo last"], stdout=log, stderr=log)
    text = log.read_text()
    assert text.startswith("earlier\nfirst\n") and text.endswith("y\nlast\n") and done.stdout.endswith("y\nlast\n")
    assert "bytes are left out" in text and "\0" not in text and len(text) < 2 * KEPT_OF_LOG + 100


def on_a_small_disk(folder, script):
    """Runs a script in which $1 is a disk of 24 MB that only it sees, and `tool` is bisect-acc with its cache there."""
    mount = 'mount -t tmpfs -o size=24m none "$1"'
    if subprocess.run(["sh", "-c", f"unshare -rm {mount}", "sh", folder], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    tool = f'export BISECT_ACC_CACHE="$1/cache"; tool() {{ "{sys.executable}" -m bisect_tool "$@"; }}'
    command = ["unshare", "-rm", "sh", "-c", f"{mount}; {tool}; {script}", "sh", folder]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder.parent)


@pytest.mark.parametrize("code", [0, 1])
def test_a_check_that_fills_the_disk_gives_no_verdict(tmp_path, code):
    run = f"cat /dev/zero >$1/junk 2>/dev/null; exit {code}"
    done = on_a_small_disk(tmp_path, f'TMPDIR=$1 tool check --out out --run "{run}"')
    assert done.returncode == 125 and "the disk is full" in done.stdout and "Traceback" not in done.stderr


def test_a_read_only_cache_can_be_listed_and_is_otherwise_refused(tmp_path):
    script = 'mkdir -p "$1/cache/locks" "$1/cache/scratch"; mount -o remount,ro "$1"; tool cache && tool cache prune'
    done = on_a_small_disk(tmp_path, script)
    assert done.returncode == 2 and "GB of" in done.stdout
    assert "read-only" in done.stderr and "BISECT_ACC_CACHE" in done.stderr
