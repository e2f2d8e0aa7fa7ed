"""Suite models, through a stand-in for PyTorch's benchmark runner."""

import json
import sys

import pytest
from packing import use_real_build_tools
from standin import COMPILER, NATIVE_BUG, PYTHON_BUG, both, change, commit_trees, make_wheel, write

from bisect_tool.check.runner import read_verdict, require_column
from bisect_tool.check.runner_flags import Abilities, UnhonouredError, invocation
from bisect_tool.errors import InputError
from bisect_tool.explain import switches
from bisect_tool.journal_migration import read_outcome
from bisect_tool.model import Case
from bisect_tool.process import Finished
from bisect_tool.recipe import Recipes

MODEL, RUNNER = "detectron2_fasterrcnn_r_50_fpn", "benchmarks/dynamo/torchbench.py"
STARTED = "cpu  eval  m   \n"
UNSUPPORTED = 'Traceback (most recent call last):\n  File "/t/exc.py", line 1, in lower\nUnsupported: a call\n'
NO_MODULE = "Traceback (most recent call last):\n  File \"/m/__init__.py\", line 1, in <module>\nModuleNotFoundError: No module named 'cv2'\n"


def headline(tool, lab, torchbench, *flags):
    ends = ["--good", lab.shas[0], "--bad", lab.shas[-1], "--out", lab.root / "out"]
    return tool("--model", MODEL, *ends, *lab.places, "--torchbench", torchbench, *flags)


@pytest.mark.parametrize(
    ("code", "stdout", "row", "verdict", "signature"),
    [
        (0, STARTED, {"accuracy": "pass"}, "pass", ""),
        (-11, STARTED + "pass\n", {"accuracy": "pass"}, "fail", "killed by SIGSEGV"),
        (0, STARTED, {"accuracy": "fail_accuracy"}, "fail", "fail_accuracy"),
        (0, STARTED, {"accuracy": "pass_due_to_skip"}, "skip", "pass_due_to_skip"),
        (0, STARTED, {"accuracy": "OOM"}, "fail", "OOM"),
        (0, STARTED, {"accuracy": "eager_two_runs_differ"}, "fail", "eager_two_runs_differ"),
        (0, NO_MODULE + "eager_fail_to_run\n", {}, "skip", "eager_fail_to_run: ModuleNotFoundError"),
        (0, "", {"accuracy": "model_fail_to_load"}, "skip", "model_fail_to_load"),
        (255, STARTED + "warmup_failed\n", {"speedup": "0.000000"}, "fail", "warmup_failed"),
        (0, STARTED + "1.5x\n", {"speedup": "1.5", "abs_latency": "2.0"}, "pass", ""),
        (-6, STARTED, {}, "fail", "killed by SIGABRT"),
        (None, "", {}, "skip", "no verdict: timeout"),
        (0, STARTED, {}, "skip", "the runner gave no verdict"),
    ],
)
def test_every_status_has_a_verdict(code, stdout, row, verdict, signature):
    outcome = read_verdict(Case(model="m"), Finished(code, 0, stdout, ""), row, 1e-4)
    assert (outcome.verdict, outcome.signature[: len(signature)]) == (verdict, signature)


@pytest.mark.parametrize(
    ("code", "stdout", "status", "symptom", "in_eager"),
    [
        (0, STARTED, "pass", None, False),
        (0, STARTED, "pass_due_to_skip", None, False),
        (0, STARTED, "fail_accuracy", "wrong_result", False),
        (0, STARTED, "not_bitwise_equivalent", "wrong_result", False),
        (0, STARTED, "eager_two_runs_differ", "wrong_result", True),
        (0, STARTED + UNSUPPORTED, "fail_to_run", "exception", False),
        (0, STARTED + UNSUPPORTED, "eager_1st_run_fail", "exception", True),
        (0, STARTED, "OOM", "other", False),
        (0, NO_MODULE, "eager_fail_to_run", "missing_module", True),
        (0, "", "model_fail_to_load", "other", False),
        (-11, STARTED, "pass", "signal", False),
        (None, STARTED, "", "timeout", False),
        (None, "", "", "timeout", False),
    ],
)
def test_every_status_has_a_symptom_that_an_old_journal_gives_too(code, stdout, status, symptom, in_eager):
    outcome = read_verdict(Case(model="m"), Finished(code, 0, stdout, ""), {"accuracy": status}, 1e-4)
    assert (outcome.symptom, outcome.in_eager) == (symptom, in_eager)
    old = {name: value for name, value in vars(outcome).items() if name not in ("symptom", "in_eager", "location")}
    assert read_outcome(old) == outcome


OLD = Abilities('"--accuracy" "--cpp-wrapper" "--batch_size"', "TORCHINDUCTOR_FREEZING")
NEW = Abilities('"--accuracy" "--freezing" "--amp-dtype" "--batch-size"', "TORCHINDUCTOR_CPP_WRAPPER")


@pytest.mark.parametrize(
    ("abilities", "flags", "env"),
    [
        (OLD, "--amp --inductor -d cpu --cpp-wrapper --threads 1 --batch_size 1", ["TORCHINDUCTOR_FREEZING"]),
        (NEW, "--amp --amp-dtype bfloat16 --inductor -d cpu --freezing --threads 1 --batch-size 1",
         ["TORCHINDUCTOR_FREEZING", "TORCHINDUCTOR_CPP_WRAPPER"]),
    ],
)  # fmt: skip
def test_flags_follow_the_runners_age(abilities, flags, env):
    call = invocation(
        Case(model="m", dtype="amp_bf16", wrapper="cpp", threads="single"), Recipes().device("cpu"), abilities
    )
    assert (" ".join(call.flags), list(call.env)) == (f"--accuracy --inference {flags} --only=m", env)


def test_a_setting_is_never_dropped_in_silence(project, tool):
    with pytest.raises(UnhonouredError):
        invocation(
            Case(model="m", wrapper="cpp"), Recipes().device("cpu"), Abilities('"--accuracy"', "no such variable")
        )
    lab = project({})
    result = headline(tool, lab, lab.torchbench(), "--dtype", "amp_fp16")
    assert (result["status"], result["checks"]) == ("error", 1) and "--amp-dtype" in result["error"]


@pytest.mark.slow
def test_the_headline_command_sets_the_model_up_once_per_torch(project, tool, index):
    names_the_key = change(
        RUNNER, "print(status)", "print('Accuracy failed for key name logits', file=sys.stderr); print(status)"
    )
    lab = project({0: names_the_key, 12: PYTHON_BUG})
    for day in range(1, 5):
        vision = {"torchvision/__init__.py": f"FOR = '2.50.0.dev2026030{day}+cpu'"}
        make_wheel(lab.wheels, "torchvision", f"0.9.dev2026030{day}+cpu", vision, [f"torch==2.50.0.dev2026030{day}"])
    source = (
        "import detector, torchvision, torch.version as v\nassert detector.FOR == torchvision.FOR == v.__version__\n"
    )
    torchbench = lab.torchbench(source=source)
    (torchbench / "install.py").write_text(
        f"import sys, sysconfig, torch.version as v\nprint('install', sys.argv[1], file=open({str(lab.ledger)!r}, 'a'))\n"
        "open(sysconfig.get_path('purelib') + '/detector.py', 'w').write(f'FOR = {v.__version__!r}')\n"
    )
    result = headline(tool, lab, torchbench)
    assert (result["guilty"], result["builds"], result["case"]["suite"]) == (lab.shas[12], 0, "torchbench")
    assert lab.count("install") == lab.count(MODEL) == 3  # a later wheel passes, so the good end is not needed
    assert result["margin"] == pytest.approx(1 / 0.03001) and result["author"] == "Test Author"
    name = f"torchbench-{MODEL}-inference-float32-static-default-accuracy-multiple-crash_guilty_commit.log"
    assert lab.shas[12] in (lab.root / "out" / name).read_text()

    report = (lab.root / "out" / "report.md").read_text()
    line = "TORCHINDUCTOR_FREEZING=1 python benchmarks/dynamo/torchbench.py --accuracy --inference --float32 --inductor"
    wanted = [f"{line} -d cpu --freezing --only={MODEL}", f"| Parent | {lab.shas[11]} |", lab.shas[0][:12], "`logits`"]
    wanted += ["freezing on", "shape static", "torchvision 0.9.dev2026030", "helps: the bad end passes"]
    assert [text for text in wanted if text not in report] == []
    assert "work dir" not in report and str(lab.root) in result["reproduce"]


@pytest.mark.slow
def test_a_tighter_tolerance_is_the_trigger_of_a_borderline_failure_and_names_no_author(project, tool):
    loose = both(
        change(RUNNER, "TOLERANCE = 0.0001", "TOLERANCE = 0.1"), change(COMPILER, "OFFSET = 0", "OFFSET = 0.032")
    )
    lab = project({0: loose, 12: change(RUNNER, "TOLERANCE = 0.1", "TOLERANCE = 0.0001")})
    result = headline(tool, lab, lab.torchbench(), "--explain")
    assert (result["guilty"], result["borderline"], result["author"]) == (lab.shas[12], True, None)
    assert result["explanation"]["judgement"] == "rule_changed" and "the trigger, not the fault" in result.stderr
    assert not any("Test Author" in path.read_text() for path in (lab.root / "out").glob("*.*"))


@pytest.mark.slow
def test_a_model_that_never_loads_is_an_error_but_one_that_stops_loading_has_regressed(project, tool):
    lab = project({12: change(COMPILER, "FLAKE = 0", "FLAKE = 0\ndel COST")})
    torchbench = lab.torchbench(source="import cv2")
    result = headline(tool, lab, torchbench)
    assert (result["status"], result["checks"]) == ("error", 2) and "--with opencv-python-headless" in result["error"]
    (torchbench / "torchbenchmark" / "models" / MODEL / "__init__.py").write_text("from torch.compiler import COST")
    assert headline(tool, lab, torchbench, "--fresh")["guilty"] == lab.shas[12]


def test_a_pin_that_differs_between_the_ends_is_tried_as_the_cause(project, tool, index):
    for version in ("4.0", "5.0"):
        make_wheel(index, "transformers", version)
    pin, script = ".ci/docker/ci_commit_pins/huggingface-requirements.txt", "benchmarks/dynamo/huggingface.py"
    loads = change(
        script,
        'exec(open(f"torchbenchmark/torchbenchmark/models/{args.only}/__init__.py").read())',
        "import transformers",
    )
    wrong = change(script, "abs(compiled(1) - 1)", "transformers.VERSION == '5.0'")
    lab = project({0: both(loads, wrong, write(pin, "transformers==4.0\n")), 13: write(pin, "transformers==5.0\n")})
    result = tool("--model", "LayoutLMForSequenceClassification", "--good", lab.shas[0], "--bad", "main", *lab.places)
    assert (result["status"], lab.count("build")) == ("found", 0)
    assert result["package"] == {"name": "transformers", "last_good": "4.0", "first_bad": "5.0"}
    assert (result["guilty"], result["via"]) == (None, lab.shas[13])
    assert "--repo transformers=PATH" in " ".join(result["notes"])


@pytest.mark.slow
def test_torchbench_and_torchvision_come_from_their_pins_where_no_wheel_fits(project, tool, index, tmp_path):
    use_real_build_tools(index)
    make_wheel(index, "ninja", "1.0")
    setup = "import setuptools, torch.version as v\nopen('torchvision.py', 'w').write(f'FOR = {v.__version__!r}')\n"
    setup += (
        "setuptools.setup(name='torchvision', version='1', py_modules=['torchvision'], install_requires=['torch==0'])"
    )
    vision = commit_trees(tmp_path / "vision", [("one", {"setup.py": setup})])[0]
    model = "import torchvision, torch.version as v\nassert torchvision.FOR == v.__version__\n"
    zoo = commit_trees(tmp_path / "zoo", [("one", {"torchbenchmark/models/alexnet/__init__.py": model})])[0]
    pins = both(write(".github/ci_commit_pins/vision.txt", vision), write(".github/ci_commit_pins/torchbench.txt", zoo))
    lab = project({0: pins, 1: NATIVE_BUG}, commits=2, nightlies=False)
    repos = ["--repo", f"torchvision={tmp_path / 'vision'}", "--repo", f"torchbench={tmp_path / 'zoo'}"]
    verdicts = [tool("check", "--model", "alexnet", "--at", sha, *lab.places, *repos) for sha in lab.shas[:2]]
    assert [verdict["remedy"] for verdict in verdicts] == [None, None]
    assert [(verdict["verdict"], verdict["signature"]) for verdict in verdicts] == [
        ("pass", ""),
        ("fail", "fail_accuracy"),
    ]


def test_a_repro_line_and_a_case_file_give_the_same_command(project, tool):
    lab = project({}, commits=2)
    (lab.root / "case.yaml").write_text(
        "model: resnet18\nthreads: single\ndtype: AMP\nrunner-args: --no-skip --dashboard --timeout=9000 -n50\n"
    )
    line = "bash inductor_single_run.sh single inference accuracy torchbench resnet18 amp first static default 0; touch ran"
    flags = [*lab.places, "--good", lab.shas[0], "--bad", "main", "--dry-run"]
    (lab.root / "other.yaml").write_text("repro: python benchmarks/dynamo/torchbench.py --accuracy --only alexnet\n")
    cases = [
        ["--repro", line],
        ["--case", lab.root / "case.yaml"],
        ["--case", lab.root / "other.yaml", "--repro", line],
    ]
    commands = {tool(*flags, *case)["check_command"] for case in cases}
    assert len(commands) == 1 and "--freezing --threads 1 --batch-size 1 --no-skip" in commands.pop()
    assert not (lab.root.parent / "ran").exists()


def test_doctor_names_what_is_missing(project, tool):
    lab = project({}, commits=2)
    flags = ["doctor", *lab.places, "--model", "resnet18", "--python", sys.executable]
    assert "give --torchbench" in tool(*flags).stdout
    assert tool(*flags, "--torchbench", lab.torchbench())["ok"]
    report = tool("doctor", *lab.places, "--model", "resnet81", env={"CXX": "absent-c++"})
    missing = {finding["name"] for finding in json.loads(report.stdout)["findings"] if finding["state"] == "missing"}
    assert (report.code, missing) == (1, {"compiler", "model"})


@pytest.mark.slow
def test_a_switch_that_the_runner_refuses_is_said_to_be_untried(project, tool):
    helps = change(COMPILER, "FACTOR = 1", "FACTOR = 1 + ('ATEN_CPU_CAPABILITY' not in torch.os.environ)")
    backends = change(RUNNER, "error = abs(compiled(1) - 1)", "error = 0 if args.backend else abs(compiled(1) - 1)")
    lab = project({0: backends, 2: helps}, commits=2, per_day=2)
    why = headline(tool, lab, lab.torchbench(), "--explain")["explanation"]
    assert why["workarounds"] == [{"name": "no vectorisation", "setting": "ATEN_CPU_CAPABILITY=default"}]
    assert why["stage"] == "Inductor"
    assert [one["name"] for one in why["untried"]] == ["no pattern matcher"]
    assert any('"no pattern matcher" could not be tried: the runner refuses' in line for line in why["summary"])


@pytest.mark.parametrize(
    ("under_a_backend", "reason"),
    [("1 / 0", "something else goes wrong (ZeroDivisionError"), ("1", "neither side of the commit passes")],
)
@pytest.mark.slow
def test_no_stage_is_named_where_the_backends_fail_for_reasons_of_their_own(project, tool, under_a_backend, reason):
    backends = change(RUNNER, "error = abs(", f"error = {under_a_backend} if args.backend == 'eager' else abs(")
    lab = project({0: backends, 1: PYTHON_BUG}, commits=1, per_day=1)
    why = headline(tool, lab, lab.torchbench(), "--explain", "--steady", "--backend", "aot_eager")["explanation"]
    assert why["stage"] is None and f"with backend eager, {reason}" in " ".join(why["summary"])


@pytest.mark.slow
def test_a_backend_that_gives_the_commits_very_error_needs_no_check_of_the_parent(project, tool):
    lab = project({1: change(COMPILER, "FACTOR = 1", "FACTOR = 1.41873")}, commits=1, per_day=1)
    result = headline(tool, lab, lab.torchbench(), "--explain", "--steady", "--backend", "aot_eager")
    with_the_backend = [probe["label"] for probe in result["probes"] if "with backend" in probe["label"]]
    assert (result["explanation"]["stage"], with_the_backend) == ("Dynamo", [f"{lab.shas[1][:12]} with backend eager"])


def check_model(tool, lab, model, *flags):
    return tool("check", "--at", lab.shas[0], *lab.places, "--model", model, *flags)


@pytest.mark.parametrize(
    "listing",
    [
        write(
            "benchmarks/dynamo/torchbench.yaml", "non_deterministic:\n  # flaky\n  - alexnet\n\nslow:\n  - resnet18\n"
        ),
        change(RUNNER, "TOLERANCE =", 'NONDETERMINISTIC = {\n    "alexnet",\n}\nTOLERANCE ='),
    ],
)
def test_a_pass_that_the_runner_forces_on_a_mismatch_is_a_skip(project, tool, listing):
    forced = change(RUNNER, "print(status)", "status = 'pass'\nprint(status)")
    lab = project({0: both(PYTHON_BUG, forced, listing)}, commits=1)
    torchbench = lab.torchbench()
    verdicts = [
        check_model(tool, lab, model, "--torchbench", torchbench)["verdict"] for model in ("alexnet", "resnet18")
    ]
    assert verdicts == ["skip", "pass"]


def test_the_runners_memory_column_is_refused_on_a_device_that_it_does_not_measure():
    source = "speedup dynamo_peak_mem torch.cuda.max_memory_allocated()"
    case = Case.parse({"model": "alexnet", "measure": "memory"})
    require_column(case, Recipes().device("rocm"), source)
    with pytest.raises(InputError, match="always 0 on xpu"):
        require_column(case, Recipes().device("xpu"), source)


def test_on_xpu_the_runner_has_the_models_and_tolerances_of_torch_xpu_ops(project, tool, tmp_path):
    theirs = {".ci/benchmarks/timm_models.yaml": "loose", ".ci/benchmarks/timm_models_list.txt": "levit_128 8\n"}
    [pin] = commit_trees(tmp_path / "ops", [("Start", theirs)])
    runner = "import pathlib\nassert pathlib.Path(__file__).with_suffix('.yaml').read_text() == 'loose'\nprint('xpu eval m\\npass')"
    files = {"timm_models.py": runner, "timm_models.yaml": "strict"}
    edits = [write(f"benchmarks/dynamo/{name}", text) for name, text in files.items()]
    lab = project({0: both(write("third_party/xpu.txt", pin), *edits)}, commits=1)
    like_xpu = {"kind": "device", "extends": "cpu", "runner_files": vars(Recipes().device("xpu").runner_files)}
    (tmp_path / "cpu.yaml").write_text(json.dumps(like_xpu))
    make_wheel(tmp_path / "timm", "timm", "1.0")
    flags = ["--recipe", tmp_path / "cpu.yaml", "--repo", f"torch-xpu-ops={tmp_path / 'ops'}"]
    flags += ["--with", f"timm @ {next((tmp_path / 'timm').iterdir()).as_uri()}"]
    assert check_model(tool, lab, "levit_128", *flags)["verdict"] == "pass"


def test_no_split_reductions_reaches_a_suites_model_through_the_runners_own_flag():
    [switch] = [switch for switch in Recipes().project.switches if switch.name == "no split reductions"]
    setting = switches._setting(Case(model="alexnet", device="cuda"), switch, None)
    assert setting.case == {"runner_args": ("--inductor-config=split_reductions=False",)}


def test_migraphx_refuses_int8_since_its_driver_would_run_float32(tool, tmp_path):
    (tmp_path / "model.onnx").touch()
    assert tool("check", "--check", "migraphx", "--model", "model.onnx", "--dtype", "int8").refused("not int8")
