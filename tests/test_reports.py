"""Reading regression reports into plans."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bisect_tool.triage.report import read_report

GOOD, BAD = "1a2b3c4", "5d6e7f8"
FAILURES = [
    ["name", "accuracy", "perf", "suite", "reason(reference only)"],
    ["hf_T5", "X", "√", "torchbench", "hf_T5, fail_accuracy"],
    ["dla102", "√", "√", "timm_models", "fine"],
    ["*"] * 5,
    ["hf_T5", "√", "X", "torchbench", "hf_T5, KeyError: 'buf3'"],
]
SOFTWARE = [["name", "target_commit", "refer_commit"], ["torchvision", "aaaaaa1", "aaaaaa2"], ["torch", BAD, GOOD]]
REPRO = "bash inductor_single_run.sh single inference accuracy timm_models dla102 amp first dynamic default 0"
CASES = [
    ("hf_T5", "multiple", "accuracy", "accuracy", "amp", "cpp"),
    ("hf_T5", "single", "performance", "crash", "amp", "cpp"),
]


def html(rows):
    return (
        "<table>"
        + "".join("<tr>\n" + "".join(f"<td> {cell} </td>" for cell in row) + "</tr>" for row in rows)
        + "</table>"
    )


def pipes(rows, edge="", joint="\n"):
    return joint.join(edge + " | ".join(row) + edge[::-1] for row in [rows[0], ["--"] * len(rows[0]), *rows[1:]])


LAYOUTS = {
    "html": html,
    "markdown": lambda rows: pipes(rows, "| "),
    "excel": pipes,
    "markdown on one line": lambda rows: pipes(rows, "| ", " "),
    "excel on one line": lambda rows: pipes(rows, joint=" "),
    "tabs": lambda rows: "\n".join(map("\t".join, rows)),
    "tabs on one line": lambda rows: " ".join(map("\t".join, rows)),
    "tabs for line breaks too": lambda rows: "\t".join(map("\t".join, rows)),
    "excel with its rows on one line": lambda rows: pipes(rows[:1]) + "\n" + " ".join(map(" | ".join, rows[1:])),
    "quoted": lambda rows: "> " + pipes(rows, joint="\n> "),
    "spaces": lambda rows: "\n".join(map("   ".join, rows)),
    "spaces on one line": lambda rows: " ".join(map(" ".join, rows)),
}


def essentials(plan):
    keys = ("model", "threads", "scenario", "kind", "dtype", "wrapper")
    return plan.good, plan.bad, [tuple(map(case.get, keys)) for case in plan.cases], len(plan.unread)


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    line_end=st.sampled_from(["\n", "\r\n", "\r", " \n", "\n\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
)
def test_a_table_reads_the_same_however_it_was_copied(layout, line_end, case):
    tables = [LAYOUTS[layout]([[*map(case, rows[0])], *rows[1:]]) for rows in (FAILURES, SOFTWARE)]
    text = "\n".join(["# fp32 failures", case("cpp wrapper"), tables[0], "", case("SW info"), tables[1], "", REPRO])
    # What is unread is torchvision's pair.
    assert essentials(read_report(text.replace("\n", line_end))) == ({"pytorch": GOOD}, {"pytorch": BAD}, CASES, 1)


@pytest.mark.parametrize(
    "text",
    [
        f"the bad commit: {BAD}\nthe last good commit: {GOOD}\nSuspected guilty commit: 9999999",
        f"It passes at {GOOD} but no longer passes at {BAD}.",
        f"A regression from {GOOD} to {BAD}",
        f"**Good commit**:\n`{GOOD}`\n**Bad commit**:\nhttps://github.com/pytorch/pytorch/commit/{BAD}",
        f"Base PyTorch version: 2.4.0\nBase PyTorch commit: {GOOD}\nAffected PyTorch commit: {BAD}\ntorchvision: 9999999",
        f"SW info\n{pipes([['SW', 'Nightly commit', 'Main commit'], ['Pytorch', '9999999', BAD]])}\n\nLast baseline\npytorch: {GOOD}",
        pipes(
            [["run", "pytorch commit", "torchaudio commit"], ["new", BAD, "9999999"], ["reference", GOOD, "9999998"]]
        ),
    ],
)
def test_ends(text):
    plan = read_report(f"Title\n{text}")
    assert (plan.good, plan.bad) == ({"pytorch": GOOD}, {"pytorch": BAD})


def test_logs_transcripts_and_signals():
    call = "python benchmarks/dynamo/torchbench.py --accuracy --training --amp -d cuda"
    timed = "bash inductor_single_run.sh multiple inference performance huggingface {} float32 first static default 0\n{}x\n"
    text = f"""Title
2026-01-01T00:00:00.1Z + {call}
2026-01-01T00:00:01.1Z vgg16    FAIL:  accuracy=fail_to_run, expected=pass
2026-01-01T00:00:02.1Z yolov3   FAIL_BUT_FLAKY: accuracy=fail_accuracy, expected=pass
============ Summary for timm_models amp_bf16 training accuracy ============
Real failed models: 1 , [['dla102', 'fail_accuracy']]
- test_eval[dcgan-cpu-eager]: +12.1%
- test_eval[drq-cpu-eager]: -12.1%
bad commit: {BAD}
{timed.format("T5Small", 1.0)}{timed.format("T5Base", 1.5)}good commit: {GOOD}
{timed.format("T5Small", 1.5)}{timed.format("T5Base", 1.5)}"""
    found = [(case["suite"], case["model"], case["mode"], case["kind"]) for case in read_report(text).cases]
    assert found == [
        ("torchbench", "vgg16", "training", "crash"),
        ("timm_models", "dla102", "training", "accuracy"),
        ("torchbench", "dcgan", "inference", "drop"),
        ("huggingface", "T5Small", "inference", "drop"),
    ]


def test_a_report_sets_no_command_file_or_variable_and_drops_no_row_in_silence():
    rows = [["model", "accuracy"], ["../x.py", "X"], ["$(id)", "X"], ["vgg16", "maybe"], ["alexnet", "X"]]
    line = "LD_PRELOAD=/x.so python benchmarks/dynamo/torchbench.py --accuracy --cosine --baseline /etc/passwd --only m"
    plan = read_report(f"Title\n{pipes(rows)}\n\n{line}")
    assert plan.cases == [{"model": "alexnet", "scenario": "accuracy", "freezing": False, "runner_args": ["--cosine"]}]
    assert {entry.split(": ")[1].split()[0] for entry in plan.unread} == {
        "vgg16",
        "LD_PRELOAD=/x.so",
        "../x.py",
        "$(id)",
    }
    flags = [question.flags[0] for question in plan.questions]
    assert flags == ["--env LD_PRELOAD", "--runner-arg --baseline"]


@given(
    st.lists(
        st.sampled_from(
            [
                *"|\t\n -*<>X",
                "name",
                "suite",
                "accuracy",
                "<table>",
                "<tr>",
                "<td>",
                "torchbench",
                BAD,
                "bad",
                "inductor_single_run.sh",
            ]
        ),
        max_size=60,
    )
)
def test_any_text_gives_a_plan_of_plain_names(parts):
    assert all(
        case["model"].replace("-", "").replace(".", "").replace("_", "").isalnum()
        for case in read_report("".join(parts)).cases
    )


def test_an_escaped_carriage_return_in_a_table_with_tabs():
    plan = read_report("Title\nname\taccuracy\treason\nvgg16\tX\tKeyError&#13;in forward")
    assert plan.cases == [{"model": "vgg16", "scenario": "accuracy", "kind": "crash"}]


def test_a_printed_plan_reads_back_and_flags_override_it(tool, tmp_path):
    (tmp_path / "r.md").write_text(f"Title\n{html(FAILURES)}\n{html(SOFTWARE)}\n{REPRO}", "utf-8-sig")
    plan = json.loads(tool("triage", "r.md", "--plan").stdout)
    (tmp_path / "plan.yaml").write_text(tool("triage", "r.md", "--plan", json=False).stdout)
    assert json.loads(tool("triage", "plan.yaml", "--plan").stdout) == plan
    changed = tool("triage", "-", "--plan", "--good", "2.10", "--dtype", "bf16", stdin=json.dumps(plan))
    assert (changed["good"], {case["dtype"] for case in changed["cases"]}) == ({"pytorch": "2.10"}, {"bfloat16"})


def test_refusals(tool, tmp_path):
    assert tool("triage", "-", "--plan", stdin=html(FAILURES)).refused("no bad commit", "--bad")
    assert tool("triage", "-", "--plan", stdin="bad: main\ncases:\n- run: id\n").refused("only a plan in a file")
    assert tool("triage", "-", "--plan", stdin="x" * (5 * 2**20 + 1)).refused("5 MB")
    many = pipes([["model", "accuracy"], *([f"m{n}", "X"] for n in range(2001))])
    assert tool("triage", "-", "--plan", stdin=many).refused("2,000 cases")


def test_two_folders_of_the_runners_files(tool, tmp_path):
    tables = {
        "baseline": ("a,pass\nb,fail_accuracy\nc,pass\nd,pass", "a,2,10\nb,2,10"),
        "target": ("a,pass\na,fail_to_run\nb,fail_accuracy\nc,pass", "a,2,10.5\nb,1,20"),
    }
    for name, (accuracy, speed) in tables.items():
        (tmp_path / "logs" / name).mkdir(parents=True)
        stem = tmp_path / "logs" / name / "inductor_huggingface_amp_bf16_training_xpu"
        stem.with_name(f"{stem.name}_accuracy.csv").write_text(f"Weekly run\n\nname,accuracy\n{accuracy}\n")
        stem.with_name(f"{stem.name}_performance.csv").write_text(f"name,speedup,abs_latency\n{speed}\n")
    plan = tool("triage", "logs", "--plan", "--bad", BAD)
    assert [(case["model"], case["kind"], case["dtype"], case["device"]) for case in plan["cases"]] == [
        ("a", "crash", "amp_bf16", "xpu"),
        ("b", "drop", "amp_bf16", "xpu"),
    ]
    assert len(plan["unread"]) == 1


def test_files_that_differ_only_by_a_word_that_is_no_setting_are_read_apart(tool, tmp_path):
    for side in ("baseline", "target"):
        (tmp_path / side).mkdir()
        for graphs, broken in (("no", "a"), ("with", "b")):
            rows = [f"{model},{'fail_accuracy' if (side, model) == ('target', broken) else 'pass'}" for model in "ab"]
            name = f"inductor_{graphs}_cudagraphs_huggingface_cuda_accuracy.csv"
            (tmp_path / side / name).write_text("\n".join(["name,accuracy", *rows]))
    cases = tool("triage", "baseline", "target", "--plan", "--bad", BAD)["cases"]
    assert [(case["model"], case.get("runner_args")) for case in cases] == [
        ("a", ["--disable-cudagraphs"]),
        ("b", None),
    ]
