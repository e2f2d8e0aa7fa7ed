"""Failing cases from command lines and the output that follows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bisect_tool.errors import InputError
from bisect_tool.triage.claims import Claim, Failure, Place, merged
from bisect_tool.triage.commands import Command, commands_in, exported
from bisect_tool.triage.figures import HIGHER, KEPT_SHARE, better_way, measure_in, number_in, worsening
from bisect_tool.triage.repro import LEGACY_SCRIPT, read_repro, with_variables
from bisect_tool.triage.vocabulary import GOOD, Settings, fails, kind_of, meaning_of, settings_in, status_of

# A report is anyone's text, and each command is parsed. docs/triage.md gives users these limits.
MOST_COMMANDS = 2500
MOST_RUNS = 10_000
# In characters. A longer command counts as several.
_USUAL_COMMAND = 250
# What the legacy script's arguments start with.
_LEGACY_FIRST_ARGUMENT = re.compile(r"(?i)(single|multiple|all|torchbench|huggingface|timm_models)[\s/]")
# The runner, as it starts on a model: `cpu  eval  resnet18`. The result follows on this line or a later one.
_STARTED = re.compile(
    r"(?i)(?:loading model.*\])?(?P<device>cpu|cuda|xpu)\s+(?P<mode>eval|train)\s+(?P<model>\S+)\s*(?P<rest>.*)"
)
# The runner's result for accuracy: `pass`, `fail_accuracy`, `eager_fail_to_run`.
_STATUS = re.compile(r"(?i)pass(_due_to_skip)?|(eager_|model_)\w+|fail_\w+|warmup_failed|oom|timeout")
# The runner's result for performance: `1.234x`.
_SPEEDUP = re.compile(r"(?i)(\d+\.\d+)x(\s.*)?")
# PyTorch's CI: `vgg16  FAIL:  accuracy=fail_to_run, expected=pass`, or `- vgg16: graph_breaks=9, expected=8`.
_COMPARISON = re.compile(
    r"(?i)[-*•\s`]*(?P<model>[\w./-]+)[`*:\s]+(?:(?P<verdict>\w+)\s*:\s*)?"
    r"(?P<name>\w+)\s*=\s*(?P<actual>[\w.]+),?\s*expected\s*=\s*(?P<expected>[\w.]+).*"
)
# The same for a model that needs no attention: `vgg16  PASS`.
_CI_PASS = re.compile(r"\S+\s+(?:PASS|XFAIL|PASS_BUT_FLAKY)")
# The name of one of TorchBench's results: `test_eval[dcgan-cpu-eager]_latency`.
_BENCHMARK = re.compile(
    r"test_(?P<mode>eval|train)\[(?P<model>[\w.-]+?)-(?P<device>cpu|cuda|xpu)(?:-(?P<backend>\w+))?\](?P<metric>\w*)"
)
# TorchBench's signal of a change, `- test_eval[dcgan-cpu-eager]: +12.1%`, or a figure of one of two commits,
# `"test_eval[dcgan-cpu-eager]_latency": 4.1`, or of both, `4.1 -> 5.2`.
_SIGNAL = re.compile(
    rf"(?i){_BENCHMARK.pattern}"
    r"[\"`]?[\s:]{1,200}(?P<figure>[-+]?\d+(?:\.\d+)?)\s*(?P<percent>%)?"
    r"(?:\w*\s*(?:->|→|=>)\s*(?P<later>\d+(?:\.\d+)?))?"
)
# XPU's CI: `==== Summary for timm_models amp_bf16 training accuracy ====`,
# and below that `Real failed models: 1 , [['dla102', 'fail_accuracy']]`.
_SUMMARY = re.compile(r"(?i)=*\s*summary\s+for\s+(.*?)\s*=*")
_REAL_FAILURES = re.compile(r"(?i)real\s+failed:?\s+models")
_MODEL_AND_STATUS = re.compile(r"""\[\s*['"]([^'"]+)['"]\s*,\s*['"](\w+)['"]""")

# Two calls are of the same case if they agree in these.
_IDENTIFYING = ("suite", "model", "mode", "dtype", "device", "threads", "shape", "wrapper", "backend", "scenario",
                "max_autotune")  # fmt: skip
# A call's status before any output, and when the runner has started on it but given no result.
_NO_OUTPUT = ""
_NO_RESULT = "unknown"


def _benchmark_settings(name: re.Match[str]) -> Settings:
    settings = settings_in(f"torchbench {name['mode']} {name['device']}") | {"model": name["model"]}
    settings |= {"backend": (name["backend"] or "eager").lower(), "freezing": False}
    return settings | worsening(measure_in(name["metric"]))


def benchmarks_in(text: str) -> list[Settings]:
    """The cases that a sentence names as TorchBench does."""
    return [_benchmark_settings(name) for name in _BENCHMARK.finditer(text)]


def as_signal(cells: list[str]) -> str | None:
    """A table's row as the line that TorchBench writes for a signal, if it is one."""
    figures = [cell for cell in cells[1:] if number_in(cell) is not None]
    changes = [figure for figure in figures if "%" in figure]
    line = f"{cells[0]}: {changes[0] if changes else ' -> '.join(figures[:2])}"
    return line if _SIGNAL.search(line) else None


def _stated(settings: Settings, place: Place) -> Claim:
    """All that is read here is a command's flag or a known program's output."""
    return Claim(settings, place, is_stated=True)


def _identity(settings: Settings) -> tuple[object, ...]:
    return tuple(settings.get(name) for name in _IDENTIFYING)


@dataclass
class Call:
    """One model under one command, at the end that `side` names. The other fields are what the output said."""

    said: Failure
    side: str | None
    status: str = _NO_OUTPUT
    speedup: float | None = None
    # The kind of failure that other lines of the output tell of, such as a traceback's.
    kind: str | None = None

    @property
    def identity(self) -> tuple[object, ...]:
        return _identity(merged(self.said))


class Transcript:
    """Reads a report's lines in order, and keeps its commands and what came of them."""

    def __init__(self, unread: list[str]) -> None:
        self.commands: list[Claim] = []
        # What `export` has set so far.
        self.variables: dict[str, str] = {}
        # Every model whose result was shown, in lower case.
        self.models: set[str] = set()
        # The lines that head the results of a whole suite.
        self.summaries: set[Place] = set()
        self._unread = unread
        self._calls: list[Call] = []
        # The latest command or summary, which holds for the output below it.
        self._context: Failure = []
        # The calls that the next status or speed-up belongs to: several, if their command offers choices.
        self._current: list[Call] = []
        # Whether the line before named the legacy script, and left its arguments to this one.
        self._awaits_arguments = False
        # Figures that wait for that of a later commit.
        self._first_figures: dict[tuple[object, ...], float] = {}
        self._has_signals = False
        self._cost = 0
        self._runs = 0
        # The cases that CI calls flaky, whatever the runner printed for them.
        self._flaky: set[tuple[object, ...]] = set()

    @property
    def devices(self) -> list[Claim]:
        """The commands and lines of output that name a device."""
        every = [*self.commands, *(said for call in self._calls if call.side != GOOD for said in call.said)]
        return [said for said in every if "device" in said.settings]

    @property
    def undecided(self) -> set[str]:
        """The models that the runner started on, and showed nothing for."""
        is_open = {merged(call.said)["model"].lower() for call in self._calls if call.status == _NO_RESULT}
        return is_open - {
            merged(call.said)["model"].lower() for call in self._calls if call.status != _NO_RESULT or call.kind
        }

    def read_line(self, place: Place, side: str | None) -> bool:
        """Returns whether the line was a command or its output."""
        line = place.text.strip()
        if self._awaits_arguments and _LEGACY_FIRST_ARGUMENT.match(line):
            line = f"inductor_single_run.sh {line}"
        self._awaits_arguments = False
        self.variables |= exported(line)
        if ".py" not in line.lower() and ".sh" not in line.lower():
            return self._read_output(line, place, side)

        commands = commands_in(line)
        self._awaits_arguments = not commands and bool(LEGACY_SCRIPT.search(line))
        for command in commands:
            self._read_command(command, place, side)
        return bool(commands) or self._read_output(line, place, side)

    def _read_command(self, command: Command, place: Place, side: str | None) -> None:
        self._current = []
        self._context = []
        self._cost += sum(1 + len(line) // _USUAL_COMMAND for line in command.lines)
        if self._cost > MOST_COMMANDS:
            raise InputError(f"the report has more than {MOST_COMMANDS:,} commands, which is the limit; split it")
        for line in command.lines:
            try:
                settings = with_variables(read_repro(line), self.variables | command.variables)
            except InputError as error:
                self._unread.append(place.unread(error))
                return
            self._context = [_stated(settings, place)]
            self.commands += self._context
            if "model" in settings:
                self._current.append(self._add_call([], side, "pass" if command.passes else _NO_OUTPUT))

    def _count_run(self) -> None:
        self._runs += 1
        if self._runs > MOST_RUNS:
            raise InputError(f"the report shows more than {MOST_RUNS:,} runs, which is the limit; split it")

    def _add_call(self, said: Failure, side: str | None, status: str = _NO_OUTPUT) -> Call:
        self._count_run()
        call = Call([*said, *self._context], side, status)
        self._calls.append(call)
        self.models.add(merged(call.said)["model"].lower())
        return call

    def _read_output(self, line: str, place: Place, side: str | None) -> bool:
        if "test_" in line.lower() and (signals := list(_SIGNAL.finditer(line))):
            for signal in signals:
                self._read_signal(signal, place)
        elif summary := _SUMMARY.fullmatch(line[:200]):
            scenario = "performance" if "performance" in line.lower() else "accuracy"
            self._context = [_stated(settings_in(summary[1]) | {"scenario": scenario}, place)]
            self.summaries.add(place)
            self._current = []
        elif _REAL_FAILURES.match(line):
            for model, status in _MODEL_AND_STATUS.findall(line):
                self._add_call([_stated({"model": model}, place)], None, status)
        elif "=" in line and (comparison := _COMPARISON.fullmatch(line)):
            self._read_comparison(comparison, place)
        elif started := _STARTED.fullmatch(line):
            self._read_start(started, place, side)
        else:
            return bool(_CI_PASS.fullmatch(line)) or self._read_result(line)
        return True

    def _read_signal(self, signal: re.Match[str], place: Place) -> None:
        self._count_run()
        settings = _benchmark_settings(signal)
        self.models.add(signal["model"].lower())

        figure = float(signal["figure"])
        key = tuple(settings.items())
        if signal["later"]:
            is_worse = figure < KEPT_SHARE * float(signal["later"])
        elif signal["percent"]:
            self._has_signals = True
            is_worse = figure > 0
        elif self._has_signals:  # they are of the ends, and these figures of commits in between
            return
        elif key in self._first_figures:
            is_worse = self._first_figures.pop(key) < KEPT_SHARE * figure
        else:
            self._first_figures[key] = figure
            return
        if is_worse:
            self._calls.append(Call([_stated(settings, place)], None, "fail"))

    def _read_comparison(self, line: re.Match[str], place: Place) -> None:
        model: Settings = {"model": line["model"]}
        self.models.add(line["model"].lower())
        measure = meaning_of("measures", line["name"])
        if status_of(line["verdict"] or "") == "excused":
            self._flaky.add(_identity(merged(self._context) | model))
        elif measure == "accuracy":
            if not fails(line["expected"]):
                self._add_call([_stated(model | {"scenario": "accuracy"}, place)], None, line["actual"])
        elif measure in (None, "none") or number_in(line["actual"]) is None or number_in(line["expected"]) is None:
            self._unread.append(place.unread(f"{line['name']} is nothing that can be bisected"))
        elif _is_worse(line["name"], number_in(line["actual"]) or 0, number_in(line["expected"]) or 0):
            self._add_call([_stated(model | worsening(measure), place)], None, "fail")

    def _read_start(self, started: re.Match[str], place: Place, side: str | None) -> None:
        said = _stated(settings_in(f"{started['device']} {started['mode']}") | {"model": started["model"]}, place)
        # A command that names this model has made its call already.
        waiting = [call for call in self._current if call.status == _NO_OUTPUT]
        self._current = [call for call in waiting if merged(call.said)["model"].lower() == started["model"].lower()]
        for call in self._current:
            call.said.append(said)
        if not self._current:
            self._current = [self._add_call([said], side, _NO_RESULT)]
        self._read_result(started["rest"])

    def _read_result(self, text: str) -> bool:
        """Returns whether the text was the current call's result."""
        speedup = _SPEEDUP.fullmatch(text)
        is_status = _STATUS.fullmatch(text)
        for call in self._current:
            if is_status:
                call.status = text.lower()
            elif speedup:
                call.status = "timed"
                call.speedup = float(speedup[1])
            elif call.status in (_NO_OUTPUT, _NO_RESULT):
                call.kind = kind_of(text) or call.kind
        return bool(self._current and (is_status or speedup))

    def failures(self) -> Iterator[Failure]:
        """The calls that failed or became slower, other than those that failed at the good end too."""
        at_good_end = {call.identity: call for call in self._calls if call.side == GOOD}
        with_output = {call.identity for call in self._calls if call.status != _NO_OUTPUT and call.side != GOOD}
        first_timings: dict[tuple[object, ...], Call] = {}
        for call in self._calls:
            reference = at_good_end.get(call.identity)
            if call.side == GOOD and (call.status != _NO_OUTPUT or len(self._calls) > len(at_good_end)):
                continue
            if call.identity in self._flaky or (reference and fails(reference.status)):
                continue
            place = call.said[0].place
            if call.speedup is None:
                if _has_failed(call, shown_elsewhere=call.identity in with_output):
                    kind = kind_of(call.status) or call.kind
                    yield [*call.said, _stated({"kind": kind} if kind else {}, place)]
            elif _is_slower(call, call.speedup, reference or first_timings.get(call.identity)):
                yield [_stated(worsening(None), place), *call.said]
            first_timings.setdefault(call.identity, call)


def _is_worse(name: str, actual: float, expected: float) -> bool:
    if better_way(name) == HIGHER:
        return actual < expected
    return actual > expected


def _is_slower(call: Call, speedup: float, reference: Call | None) -> bool:
    if reference and reference.speedup:
        return speedup < KEPT_SHARE * reference.speedup
    # With nothing to compare with, a model counts if the reporter's command singled it out.
    return "suite" in call.said[0].settings


def _has_failed(call: Call, *, shown_elsewhere: bool) -> bool:
    if call.status == _NO_OUTPUT:
        # A command by itself is how to reproduce the failure, unless the report also shows what came of it.
        return not shown_elsewhere
    if call.status == _NO_RESULT:
        return call.kind is not None
    return bool(fails(call.status))
