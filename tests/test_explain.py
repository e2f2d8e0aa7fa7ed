"""From the commit to the cause, and the reports."""

import os
import shutil
import subprocess
from unittest.mock import Mock

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from standin import COMPILER, NATIVE_BUG, OPS, PYTHON_BUG, PYTHON_FIX, both, change, write

from bisect_tool import api
from bisect_tool.explain.judge import judgement, margins_over_seeds
from bisect_tool.explain.narrow import fewest
from bisect_tool.model import Case, Outcome
from bisect_tool.report import markdown

HOSTILE = "<script>document.title='x'</script> @octocat é `a` | <img src=x> \x1b[2J ```"
NOISE = both(
    change(COMPILER, "import random\n", "# one\n# two\nimport random\n"),
    change(COMPILER, "COST = 1\n", "COST = 1\nSPARE = 1\n"),
    *(write(f"torch/more_{n}.py", "X = 1\n") for n in range(6)),
)


@given(st.sets(st.integers(0, 30), min_size=1, max_size=4))
def test_narrowing_finds_exactly_the_parts_that_are_needed(needed):
    def first_that_suffices(halves):
        return next((index for index, half in enumerate(halves) if needed <= set(half)), None)

    assert set(fewest(range(31), first_that_suffices)) == needed


def figures(error, tolerance=1e-3):
    values = {"error": error, "tolerance": tolerance, "multiplier": 3, "threshold": 0.03 + tolerance / 10}
    return Outcome("fail" if error > values["threshold"] else "pass", "fail_accuracy", figures=values)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (figures(0.01), figures(0.5), "numerics_moved"),
        (figures(0.05, tolerance=1), figures(0.05), "rule_changed"),
        (figures(0.029), figures(0.036), "borderline"),
        (Outcome("pass"), Outcome("fail", "KeyError"), "crash"),
    ],
)
def test_judgements(before, after, expected):
    assert judgement(before, after, "", {}) == expected


@pytest.mark.parametrize(("error", "checks"), [(0.05, 6), (500, 0)])
def test_other_seeds_are_tried_only_where_they_could_matter(error, checks):
    failure = figures(error)
    experiments = Mock(case=Case(model="timm:resnet18"), repeat=lambda *_: failure)
    assert len(list(margins_over_seeds(experiments, failure))) == checks


@pytest.mark.slow
def test_a_finished_run_is_explained_down_to_one_hunk_and_its_fix(project, tool):
    lab = project({12: both(NOISE, PYTHON_BUG), 20: PYTHON_FIX})
    tool(*lab.flags(bad=16))
    result = tool("explain", lab.root / "out")
    why = result["explanation"]
    assert (why["files"], why["hunks"], why["undo_passes"], why["fixed_by"]) == ([COMPILER], 1, True, lab.shas[20])
    changed = [line for line in (lab.root / "out" / "cause.patch").read_text().splitlines()[4:] if line[:1] in "+-"]
    assert (changed, lab.count("build")) == (["-FACTOR = 1", "+FACTOR = 2"], 0)

    guilty = lab.shas[12][:12]
    verdicts = {probe["label"]: probe["verdict"] for probe in result["probes"] if probe["aside"].startswith("explain")}
    assert "" not in verdicts
    assert verdicts[f"the parent of {guilty} plus the commit's change to {COMPILER} (hunk 1 of 3)"] == "pass"
    failing = f"the parent of {guilty} plus the commit's change to {COMPILER} (hunk 2 of 3)"
    assert verdicts[failing] == "fail"
    assert f"fail  {failing}" in next((lab.root / "out").glob("run-*.log")).read_text()


def rename_the_compiler(files):
    files["torch/compiler/__init__.py"] = files.pop(COMPILER)


def test_a_commit_that_no_longer_undoes_and_a_time_limit(project, tool):
    lab = project({12: both(NOISE, PYTHON_BUG), 20: rename_the_compiler})
    assert tool(*lab.flags(), "--steady", "--explain", "--explain-time", "0.001")["explanation"]["complete"] is False
    why = tool("explain", lab.root / "out")["explanation"]
    assert (why["complete"], why["undo_passes"], why["still_fails"], why["fixed_by"]) == (True, None, True, None)


@pytest.mark.slow
def test_native_files_are_narrowed_only_within_max_builds(project, tool):
    lab = project({13: both(NOISE, NATIVE_BUG, write("aten/more.cpp", "int more;\n"))})
    why = tool(*lab.flags(), "--steady", "--explain")["explanation"]
    builds = lab.count("build")
    assert (why["files"], why["minimal"]) == (["aten/more.cpp", OPS], False)
    why = tool("explain", lab.root / "out", "--max-builds", 4)["explanation"]
    assert (why["files"], why["undo_passes"]) == ([OPS], True) and lab.count("build") <= builds + 4


@given(st.text(alphabet="`@a#<>|\n\r *_[]()\\&;1", min_size=1))
def test_quoted_text_stays_text(text):
    source = f"| a |\n|---|\n| {markdown.code(text)} |\n\n- x {markdown.prose(text)}\n\n{markdown.block(text)}\n\nend"
    page = BeautifulSoup(MarkdownIt("js-default", {"html": True}).render(source), "html.parser")
    assert {tag.name for tag in page.find_all()} <= {
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "code",
        "ul",
        "li",
        "pre",
        "p",
    }
    assert page.find_all("p")[-1].text == "end"
    assert not any("@a" in part for part in page.find_all(string=True) if part.parent.name != "code")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.slow
def test_the_page_shows_commit_text_as_text_in_a_browser(project, tool, tmp_path):
    lab = project({12: PYTHON_BUG}, messages={12: HOSTILE})
    shown = tool(*lab.flags(), "--steady", "--explain", json=False, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "\x1b" not in shown and "@octocat" in shown
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
    command = ["chromium", "--headless", *quiet.split(), *["--no-sandbox"] * (os.geteuid() == 0)]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", (lab.root / "out" / "report.html").as_uri()]
    page = BeautifulSoup(subprocess.run(command, capture_output=True, timeout=120, check=True).stdout, "html.parser")
    assert page.title.text == page.h1.text == f"{lab.shas[12][:12]} is the guilty commit."
    assert "<script>document.title='x'</script>" in page.find(id="facts").text
    assert not page.select("script, img, link, [src]")
    assert len(page.select("svg .point.fail")) > 2 and "+FACTOR = 2" in page.find(id="patch").text


@pytest.mark.slow
@pytest.mark.parametrize("is_faithful", [True, False])
def test_a_script_steers_and_the_model_has_the_last_word(project, tool, monkeypatch, is_faithful):
    """The misleading script fails through another hunk of the guilty commit, which another commit takes out."""
    lab = project({12: both(NOISE, PYTHON_BUG), 18: change(COMPILER, "SPARE = 1\n", ""), 22: PYTHON_FIX})
    tool(*lab.flags(bad=16))
    claim = "c.compiled(1) == 1" if is_faithful else "not hasattr(c, 'SPARE')"

    def with_a_script(investigation, experiments, follow_up, result, why):
        script = experiments.prepared.with_settings(run=f'python -c "import torch.compiler as c; assert {claim}"')
        spec = experiments.spec_of(experiments.failing, script, what="the script", identity="script")
        return why, experiments.with_a_script(script, experiments.run(spec).outcome)

    monkeypatch.setattr("bisect_tool.explain.explainer._with_reproducer", with_a_script)
    [explained] = api.explain(lab.root / "out")
    why = explained.explanation
    assert (why.cause.hunks, why.tip.fixed_by) == (1, lab.shas[22]) and "+FACTOR = 2" in why.cause.patch
    by_the_model = [seen for seen in explained.probes if " plus " in seen.label and not seen.label.endswith("repro.py")]
    assert (len(by_the_model) == 1) == is_faithful
    # The script's search for the fix leaves the model two runs on each side, where its own search takes nine.
    models_case = by_the_model[0].case
    at_the_fix = [seen for seen in explained.probes if seen.commit in lab.shas[21:23] and seen.case == models_case]
    assert (len(at_the_fix) <= 4) == is_faithful
