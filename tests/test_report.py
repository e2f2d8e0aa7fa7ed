"""What a result's files, the terminal and the bot's comment tell the author."""

import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
from bs4 import BeautifulSoup
from rich.console import Console
from test_docs import schema

from bisect_tool.bot import compose
from bisect_tool.explain.summary import sentences
from bisect_tool.model import BisectResult, Case, Commit, Observation, Outcome
from bisect_tool.model.explanation import Explanation, Tip, Workaround
from bisect_tool.model.reproducer import Reproducer
from bisect_tool.report import terminal
from bisect_tool.report.folder import write_result
from bisect_tool.report.local_paths import without_folders
from bisect_tool.report.markdown import batch_markdown, markdown

MODEL = Case(model="m")
SCRIPT = "import torch\n\nassert torch.ones(1) < 2, '</pre> ```'\n"


def found(out, case=MODEL, **reproducer):
    result = BisectResult("found", case, out, commit=Commit("a" * 40, "Subject", "Author", "2026-03-01"))
    if not reproducer:
        return result
    settings = {"script": SCRIPT, "operators": ("conv2d", "relu"), "layers": ("stem.0",), "minimal": True}
    why = Explanation(reproducer=Reproducer(operators_in_model=40, **settings | reproducer))
    return replace(result, explanation=replace(why, summary=sentences(why)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("python 'HERE/my work/a.py' --data=HERE/gone/b.pt x", "python 'a.py' --data=b.pt x"),
        ("see HERE/logs/1.log, or file://HERE/my work/wheels.", "see 1.log, or wheels."),
        ("PYTHONPATH=HERE/a:HERE/b cc -IHERE/include ~/models/m.py", "PYTHONPATH=a:b cc -Iinclude m.py"),
        ("cp HERE/a HERE/b", "cp a b"),
        ("https://example.com/tmp/x torch/tmp/y.py $ROOT/tmp/z ./tmp/a 2>/dev/null", None),
        ("sed /no-such-folder/d; 1 / 2; a/b; </tmp>", None),
    ],
)
def test_only_this_machines_folders_are_left_out(tmp_path, text, expected):
    (tmp_path / "my work").mkdir()
    assert without_folders(text.replace("HERE", str(tmp_path))) == (expected or text)


def test_a_script_is_written_and_shown_and_no_file_of_the_users_is_lost(tmp_path, capsys):
    (tmp_path / "kept.pt").write_bytes(b"\x80\x00tensors")
    (tmp_path / "repro.py").write_text("mine")
    diff = f"-# kernel path: {tmp_path}/ab/k.py\n+x * 2\n"
    result = found(tmp_path, tensors=tmp_path / "kept.pt", code_diff=diff, minimal=False)
    write_result(result)

    stored = json.loads((tmp_path / "result.json").read_text())
    assert {"repro.py", "repro.pt", "generated_code.diff"} <= set(stored["files"])
    assert stored["explanation"]["reproducer"]["operators"] == ["conv2d", "relu"]
    assert (tmp_path / "repro.py").read_text() == SCRIPT
    assert (tmp_path / "repro.pt").read_bytes() == b"\x80\x00tensors"
    assert (tmp_path / "earlier-1" / "repro.py").read_text() == "mine"
    assert BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser").find(id="script").text == SCRIPT

    for text in ((tmp_path / "report.md").read_text(), compose.answer([result], [])):
        assert f"````python\n{SCRIPT}````" in text and "+x * 2" in text and str(tmp_path) not in text
        assert "2 of the model's 40 operators: conv2d and relu, from the layer stem.0." in text
        assert "needs repro.pt" in text and "a smaller script may" in text
    terminal.show_result(result)
    assert capsys.readouterr().out.endswith(SCRIPT)


def test_a_model_that_is_called_repro_py_stays_where_it_is(tmp_path):
    (tmp_path / "repro.py").write_text("mine")
    write_result(found(tmp_path, Case(model=str(tmp_path / "repro.py")), code_diff=""))
    assert ((tmp_path / "repro.py").read_text(), (tmp_path / "shrunk_repro.py").read_text()) == ("mine", SCRIPT)
    assert "is the same on both sides" in (tmp_path / "report.md").read_text()


def test_a_long_script_is_named_and_never_cut(tmp_path, capsys):
    result = found(tmp_path, script="x = 1\n" * 20_000, code_diff="+y\n" * 50_000)
    comment = compose.answer([result], [])
    assert len(comment.encode()) < compose.LIMIT and "x = 1" not in comment
    assert "too long for a comment" in comment and "+y" in comment
    terminal.show_result(result)
    assert capsys.readouterr().out.endswith(f"The script is {tmp_path / 'repro.py'}\n")


def test_cases_that_differ_are_different_rows(tmp_path, capsys):
    variants = [{}, {"shape": "dynamic"}, {"wrapper": "cpp"}, {"backend": "aot_inductor"}, {"freezing": False}]
    cases = [Case(model="resnet18", **settings) for settings in variants]
    cases += [Case(script="a"), Case(script="b"), Case(run="x"), Case(run="x", env=(("A", "1"),))]
    cases += [Case(run=f"python {tmp_path}/{folder}/t.py") for folder in "ab"]
    results = [found(Path("out"), case) for case in cases]
    terminal.show_batch(results)
    assert len({line for line in capsys.readouterr().out.splitlines() if line.startswith("  ")}) == len(cases)
    for text in (batch_markdown(results, []), compose.answer(results, [])):
        rows = {line for line in text.splitlines() if line.startswith("- `")}
        assert len(rows) == len(cases) and "- `resnet18, cpu, inference, float32, cpp wrapper`" in rows


def test_margins_are_sentences():
    why = Explanation(margins={"before": 0.25, "after": 1518.2}, seeds={"after": (1200, 1600)})
    assert sentences(why) == (
        "On the failing side of the commit, the error is 1,518 times the most that the check allows "
        "(1,200 to 1,600 times with 2 other seeds). On the passing side it is 0.25 times.",
    )


def crashed(out):
    failure = Outcome("fail", "KeyError in graph.py:lower", symptom="exception")
    log = f'$ check\n--- stdout\nloading\n--- stderr\nTraceback (most recent call last):\n  File "{out}/graph.py"\nKeyError: 3\n--- exit 1\n'
    (out / "1.log").write_text(log)
    seen = Observation("", "", "a" * 40, "", "", "wheel", "wheel", True, failure, log="1.log")
    result = found(out, output="AssertionError: not close")
    return replace(result, failure=failure, probes=(seen,), evidence="exact", confidence=0.995, settings={"mode": "x"})


def test_a_report_leads_with_the_commit_the_traceback_and_the_script(tmp_path):
    text = markdown(crashed(tmp_path))
    in_order = ["a" * 40, 'File "graph.py"\nKeyError: 3\n```', SCRIPT, "AssertionError: not close", "99.5%", "mode x"]
    assert sorted(in_order, key=text.index) == in_order and "loading" not in text


def test_a_batchs_summary_has_the_explanation_and_says_which_case_is_fixed(tmp_path, capsys):
    explained = found(tmp_path, minimal=True)
    explained = replace(explained, explanation=replace(explained.explanation, tip=Tip("c", False, fixed_by="b" * 40)))
    results = [found(tmp_path, Case(model="other")), explained]
    terminal.show_batch(results)
    for text in (capsys.readouterr().out, batch_markdown(results, [])):
        assert "2 of the model's 40 operators" in text and text.count(f"fixed by {'b' * 12}") == 1


def test_the_switches_that_did_not_help_are_named():
    [sentence] = sentences(Explanation(unhelpful=(Workaround("no fusion", "A=1"), Workaround("no freezing", "B=1"))))
    assert sentence == "It still fails with each of these: A=1, B=1."


@pytest.mark.parametrize(("margin", "words"), [(3, "numerical error has grown"), (8e5, "far more than rounding")])
def test_only_a_small_error_is_called_numerical(margin, words):
    assert words in sentences(Explanation(judgement="numerics_moved", margins={"after": margin}))[0]


def test_a_healthy_models_log_is_not_named_after_a_crash(tmp_path):
    write_result(BisectResult("not_reproduced", MODEL, tmp_path))
    [log] = tmp_path.glob("*.log")
    assert log.name.endswith("-multiple-not_reproduced_guilty_commit.log")


def test_a_terminal_gets_lines_that_break_between_words():
    text = "error 1.2345e-05 (limit 3.5e-05) " * 6
    lines = terminal.wrapped(Console(force_terminal=True, width=40), text, indent=4).splitlines()
    assert max(map(len, lines)) <= 40 and " ".join(lines).split() == text.split()


@pytest.mark.parametrize("status", ["found", "range", "error"])
def test_a_result_fits_the_published_schema(tmp_path, status):
    result = crashed(tmp_path) if status == "found" else BisectResult(status, MODEL, tmp_path, notes=("Why.",))
    write_result(result)
    jsonschema.validate(json.loads((tmp_path / "result.json").read_text()), schema("result"))
