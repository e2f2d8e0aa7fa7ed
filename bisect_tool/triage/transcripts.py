"""Failing cases from command lines and the output that follows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bisect_tool.errors import InputError
from bisect_tool.triage.plan import unread_entry
from bisect_tool.triage.repro import LEGACY_SCRIPT, RUNNER_SCRIPT, read_repro
from bisect_tool.triage.vocabulary import GOOD, Settings, fails, kind_of, settings_in

# A run has become slower if it keeps less than this share of its speed-up. A smaller loss is taken for noise.
SLOWER = 0.95
# These two limits are beyond any real command, and keep the patterns quick on a log's very long lines.
_LONGEST_LINE = 4000
_LONGEST_ASSIGNMENTS = 500

# python -u benchmarks/dynamo/torchbench.py --accuracy
_RUNNER_CALL = re.compile(rf"(?i)python[\d.]*\s+(?:-\w\s+)*\S*{RUNNER_SCRIPT.pattern}\s+-")
# The `A=1 B=2 ` just before a command. It may be empty.
_ASSIGNMENTS = re.compile(r"(?:\b[A-Za-z_]\w*=\S*\s+)*$")
# What the legacy script's arguments start with.
_LEGACY_FIRST_ARGUMENT = re.compile(r"(?i)(single|multiple|all|torchbench|huggingface|timm_models)\s")
# A suite or its placeholder, which tells a call of the legacy script from a mention of it.
_SUITE = re.compile(r"(?i)torchbench|huggingface|timm_models|suite")

# The runner, as it starts on a model: `cpu  eval  resnet18`. The result follows on this line or a later one.
_STARTED = re.compile(r"(?i)(?P<device>cpu|cuda|xpu)\s+(?P<mode>eval|train)\s+(?P<model>\S+)\s*(?P<rest>.*)")
# The runner's result for accuracy: `pass`, `fail_accuracy`, `eager_fail_to_run`.
_STATUS = re.compile(r"(?i)pass(_due_to_skip)?|(eager_|model_)\w+|fail_\w+|warmup_failed|oom|timeout")
# The runner's result for performance: `1.234x`.
_SPEEDUP = re.compile(r"(?i)(\d+\.\d+)x(\s.*)?")
# PyTorch's CI: `vgg16  FAIL:  accuracy=fail_to_run, expected=pass`.
_CI_STATUS = re.compile(r"(?i)(?P<model>\S+)\s+(?P<verdict>FAIL\w*)\s*:\s+(?P<details>.*)")
_CI_ACCURACY = re.compile(r"(?i)accuracy\s*=\s*(\w+)")
# TorchBench's signal of a change in time: `- test_eval[dcgan-cpu-eager]: +12.1%`.
_SIGNAL = re.compile(
    r"(?i)[-*•\s]*test_(?P<mode>eval|train)\[(?P<model>[\w.-]+?)-(?P<device>cpu|cuda|xpu)(?:-(?P<backend>\w+))?\]"
    r"\s*:\s*(?P<change>[-+]?[\d.]+)\s*%"
)
# XPU's CI: `==== Summary for timm_models amp_bf16 training accuracy ====`,
# and below that `Real failed models: 1 , [['dla102', 'fail_accuracy']]`.
_SUMMARY = re.compile(r"(?i)=*\s*summary\s+for\s+(.*?)\s*=*")
_REAL_FAILURES = re.compile(r"(?i)real\s+failed:?\s+models")
_MODEL_AND_STATUS = re.compile(r"""\[\s*['"]([^'"]+)['"]\s*,\s*['"](\w+)['"]""")

# Two calls are of the same case if they agree in these.
_IDENTIFYING = ("suite", "model", "mode", "dtype", "threads", "shape", "wrapper", "backend", "scenario")
# A call's status before any output, and when the runner has started on it but given no result.
_NO_OUTPUT = ""
_NO_RESULT = "unknown"


def _identity(settings: Settings) -> tuple[object, ...]:
    return tuple(settings.get(name) for name in _IDENTIFYING)


@dataclass
class Call:
    """One model under one command, at the end that `side` names. The other fields are what the output said."""

    settings: Settings
    side: str | None
    status: str = _NO_OUTPUT
    speedup: float | None = None
    # The kind of failure that other lines of the output tell of, such as a traceback's.
    kind: str | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return _identity(self.settings)


class Transcript:
    """Reads a report's lines in order, and keeps its commands and what came of them."""

    def __init__(self, unread: list[str]) -> None:
        self.commands: list[Settings] = []
        self._unread = unread
        self._calls: list[Call] = []
        # The settings of the latest command or summary, which hold for the output below it.
        self._context: Settings = {}
        # The call that the next status or speed-up belongs to.
        self._current: Call | None = None
        # Whether the line before named the legacy script, and left its arguments to this one.
        self._awaits_arguments = False

    def read_line(self, line: str, side: str | None) -> bool:
        """Returns whether the line was a command or its output."""
        line = line.strip()[:_LONGEST_LINE]
        if self._awaits_arguments and _LEGACY_FIRST_ARGUMENT.match(line):
            line = f"inductor_single_run.sh {line}"
        self._awaits_arguments = False

        if scripts := list(LEGACY_SCRIPT.finditer(line)):
            script = scripts[-1]
            arguments = _until_backtick(line[script.end() :])
            self._awaits_arguments = len(arguments.split()) < 2  # it takes at least a suite and a model
            if not _SUITE.search(arguments):
                return False
            self._read_command(script[0] + arguments, side)
            return True
        if runner := _RUNNER_CALL.search(line):
            assignments = _assignments_ending(line[: runner.start()])
            self._read_command(assignments + _until_backtick(line[runner.start() :]), side)
            return True
        return self._read_output(line, side)

    def _read_command(self, command: str, side: str | None) -> None:
        self._current = None
        try:
            self._context = read_repro(command)
        except InputError as error:
            self._unread.append(unread_entry(command, error))
            self._context = {}
            return
        self.commands.append(self._context)
        if "model" in self._context:
            self._current = self._add_call({}, side)

    def _add_call(self, settings: Settings, side: str | None, status: str = _NO_OUTPUT) -> Call:
        call = Call(self._context | settings, side, status)
        self._calls.append(call)
        return call

    def _read_output(self, line: str, side: str | None) -> bool:
        if signal := _SIGNAL.match(line):
            self._read_signal(signal)
        elif summary := _SUMMARY.fullmatch(line):
            self._read_summary(summary[1])
        elif _REAL_FAILURES.match(line):
            for model, status in _MODEL_AND_STATUS.findall(line):
                self._add_call({"model": model}, None, status)
        elif (ci_status := _CI_STATUS.fullmatch(line)) and "=" in ci_status["details"]:
            self._read_ci_status(ci_status)
        elif started := _STARTED.fullmatch(line):
            self._read_start(started, side)
        else:
            return self._read_result(line)
        return True

    def _read_signal(self, signal: re.Match[str]) -> None:
        if signal["change"].startswith("-"):  # it became faster
            return
        settings = settings_in(f"torchbench {signal['mode']} {signal['device']}")
        settings |= {"model": signal["model"], "scenario": "performance"}
        backend = signal["backend"] or "eager"
        if backend.lower() == "eager":
            settings |= {"backend": "eager", "freezing": False}
        settings["kind"] = "drop"
        self._calls.append(Call(settings, None, "fail"))

    def _read_summary(self, title: str) -> None:
        self._context = settings_in(title)
        self._context["scenario"] = "performance" if "performance" in title.lower() else "accuracy"
        self._current = None

    def _read_ci_status(self, line: re.Match[str]) -> None:
        if line["verdict"].upper() != "FAIL":
            # It is flaky by CI's own account, whatever the runner printed for it above.
            flaky = _identity(self._context | {"model": line["model"]})
            self._calls = [call for call in self._calls if call.identity != flaky]
        elif accuracy := _CI_ACCURACY.match(line["details"]):
            self._add_call({"model": line["model"], "scenario": "accuracy"}, None, accuracy[1])
        else:
            self._unread.append(unread_entry(line[0], "only accuracy and speed can be bisected"))

    def _read_start(self, started: re.Match[str], side: str | None) -> None:
        call = self._current
        # A command that names this model has made its call already.
        if not call or call.status != _NO_OUTPUT or call.settings["model"].lower() != started["model"].lower():
            settings = settings_in(f"{started['device']} {started['mode']}")
            settings["model"] = started["model"]
            call = self._add_call(settings, side, _NO_RESULT)
            self._current = call
        call.settings.setdefault("device", started["device"].lower())
        self._read_result(started["rest"])

    def _read_result(self, text: str) -> bool:
        """Returns whether the text was the current call's result."""
        call = self._current
        if not call:
            return False
        if _STATUS.fullmatch(text):
            call.status = text.lower()
            return True
        if speedup := _SPEEDUP.fullmatch(text):
            call.status = "timed"
            call.speedup = float(speedup[1])
            return True
        if call.status in (_NO_OUTPUT, _NO_RESULT):
            call.kind = kind_of(text) or call.kind
        return False

    def cases(self) -> Iterator[Settings]:
        """The calls that failed or became slower, other than those that failed at the good end too."""
        at_good_end = {call.identity: call for call in self._calls if call.side == GOOD}
        with_output = {call.identity for call in self._calls if call.status != _NO_OUTPUT and call.side != GOOD}
        for call in self._calls:
            if call.side == GOOD and call.status != _NO_OUTPUT:
                continue
            reference = at_good_end.get(call.identity)
            if reference and fails(reference.status):
                continue
            if call.speedup is None:
                if _has_failed(call, shown_elsewhere=call.identity in with_output):
                    yield _failing_case(call)
            elif self._is_slower(call, call.speedup, reference):
                yield {**call.settings, "scenario": "performance", "kind": "drop"}

    def _is_slower(self, call: Call, speedup: float, reference: Call | None) -> bool:
        if reference and reference.speedup:
            return speedup < SLOWER * reference.speedup
        # With nothing to compare with, a model counts if the reporter's command singled it out.
        for command in self.commands:
            if command.items() <= call.settings.items():
                return "model" in command
        return False


def _until_backtick(text: str) -> str:
    """A command in a sentence ends where its code span does."""
    return text.partition("`")[0]


def _assignments_ending(text: str) -> str:
    if found := _ASSIGNMENTS.search(text[-_LONGEST_ASSIGNMENTS:]):
        return found[0]
    return ""


def _has_failed(call: Call, *, shown_elsewhere: bool) -> bool:
    if call.status == _NO_OUTPUT:
        # A command by itself is how to reproduce the failure, unless the report also shows what came of it.
        return not shown_elsewhere
    if call.status == _NO_RESULT:
        return call.kind is not None
    return bool(fails(call.status))


def _failing_case(call: Call) -> Settings:
    kind = kind_of(call.status) or call.kind
    if kind is None:
        return dict(call.settings)
    return {"kind": kind, **call.settings}
