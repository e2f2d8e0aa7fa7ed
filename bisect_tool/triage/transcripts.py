"""Failing cases from command lines and the output that follows them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bisect_tool.errors import InputError
from bisect_tool.triage.repro import LEGACY_SCRIPT, RUNNER_SCRIPT, read_repro
from bisect_tool.triage.vocabulary import GOOD, Settings, fails, kind_of, settings_in

SLOWER = 0.95
_RUNNER_CALL = re.compile(rf"(?i)python[\d.]*\s+(?:-\w\s+)*\S*{RUNNER_SCRIPT.pattern}\s+-")
_STARTED = re.compile(r"(?i)(cpu|cuda|xpu)\s+(eval|train)\s+(\S+)\s*(.*)")
_STATUS = re.compile(r"(?i)pass(_due_to_skip)?|(eager_|model_)\w+|fail_\w+|warmup_failed|oom|timeout")
_SPEEDUP = re.compile(r"(?i)(\d+\.\d+)x(\s.*)?")
_CI_STATUS = re.compile(r"(?i)(\S+)\s+(FAIL\w*)\s*:\s+(.*)")
_SIGNAL = re.compile(r"(?i)[-*•\s]*test_(eval|train)\[([\w.-]+?)-(cpu|cuda|xpu)(?:-(\w+))?\]\s*:\s*([-+]?[\d.]+)\s*%")
_SUMMARY = re.compile(r"(?i)=*\s*summary\s+for\s+(.*?)\s*=*")
_REAL_FAILURES = re.compile(r"(?i)real\s+failed:?\s+models")
_SAME_CASE = ("suite", "model", "mode", "dtype", "threads", "shape", "wrapper", "backend", "scenario")


@dataclass
class Call:
    """One model under one command. `status` and `speedup` are what the output said."""

    settings: Settings
    side: str | None
    status: str = ""
    speedup: float | None = None
    reason: str | None = None

    @property
    def name(self) -> tuple[object, ...]:
        return tuple(map(self.settings.get, _SAME_CASE))


@dataclass
class Transcript:
    unread: list[str]
    commands: list[Settings] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    _context: Settings = field(default_factory=dict)
    _open: Call | None = None
    _script_alone: bool = False

    def read_line(self, line: str, side: str | None) -> bool:
        """Whether the line was a command or its output."""
        line, continues, self._script_alone = line.strip()[:4000], self._script_alone, False
        if continues and re.match(r"(?i)(single|multiple|all|torchbench|huggingface|timm_models)\s", line):
            line = f"inductor_single_run.sh {line}"
        if legacy := list(LEGACY_SCRIPT.finditer(line)):
            arguments = line[legacy[-1].end() :].split("`")[0]
            self._script_alone = len(arguments.split()) < 2
            is_call = re.search(r"(?i)torchbench|huggingface|timm_models|suite", arguments)
            return bool(is_call) and self._command(legacy[-1][0] + arguments, side)
        if found := _RUNNER_CALL.search(line):
            assignments = re.search(r"(?:\b[A-Za-z_]\w*=\S*\s+)*$", line[: found.start()][-500:])
            return self._command((assignments[0] if assignments else "") + line[found.start() :].split("`")[0], side)
        return self._output(line, side)

    def _command(self, line: str, side: str | None) -> bool:
        try:
            self._context = read_repro(line)
        except InputError as error:
            self.unread.append(f"{line[:200]} ({error})")
            self._context, self._open = {}, None
            return True
        self.commands.append(self._context)
        self._open = self._add({}, side) if "model" in self._context else None
        return True

    def _add(self, settings: Settings, side: str | None, status: str = "") -> Call:
        self.calls.append(Call({**self._context, **settings}, side, status))
        return self.calls[-1]

    def _output(self, line: str, side: str | None) -> bool:
        if found := _SIGNAL.match(line):
            mode, model, device, backend, delta = found.groups()
            settings = {**settings_in(f"torchbench {mode} {device}"), "model": model, "scenario": "performance"}
            settings |= {"backend": "eager", "freezing": False} if (backend or "eager").lower() == "eager" else {}
            self.calls += [Call(settings | {"kind": "drop"}, None, "fail")] if not delta.startswith("-") else []
        elif found := _SUMMARY.fullmatch(line):
            scenario = "performance" if "performance" in found[1].lower() else "accuracy"
            self._context, self._open = {**settings_in(found[1]), "scenario": scenario}, None
        elif _REAL_FAILURES.match(line):
            for model, status in re.findall(r"""\[\s*['"]([^'"]+)['"]\s*,\s*['"](\w+)['"]""", line):
                self._add({"model": model}, None, status)
        elif (found := _CI_STATUS.fullmatch(line)) and "=" in found[3]:
            self._ci_status(found)
        elif found := _STARTED.fullmatch(line):
            if not self._open or self._open.settings["model"].lower() != found[3].lower() or self._open.status:
                self._open = self._add({**settings_in(f"{found[1]} {found[2]}"), "model": found[3]}, side, "unknown")
            self._open.settings.setdefault("device", found[1].lower())
            self._verdict(found[4])
        else:
            return self._verdict(line)
        return True

    def _ci_status(self, found: re.Match[str]) -> None:
        status = re.match(r"(?i)accuracy\s*=\s*(\w+)", found[3])
        if found[2].upper() == "FAIL" and status:
            self._add({"model": found[1], "scenario": "accuracy"}, None, status[1])
        elif found[2].upper() == "FAIL":
            self.unread.append(f"{found[0][:200]} (only accuracy and speed can be bisected)")
        else:  # flaky by CI's own account, whatever the runner printed for it above
            self.calls = [
                call for call in self.calls if call.name != Call({**self._context, "model": found[1]}, None).name
            ]

    def _verdict(self, line: str) -> bool:
        call = self._open
        if call and _STATUS.fullmatch(line):
            call.status = line.lower()
        elif call and (speedup := _SPEEDUP.fullmatch(line)):
            call.status, call.speedup = "timed", float(speedup[1])
        else:
            if call and call.status in ("", "unknown"):
                call.reason = kind_of(line) or call.reason
            return False
        return True

    def cases(self) -> Iterator[Settings]:
        before = {call.name: call for call in self.calls if call.side == GOOD}
        reported = {call.name for call in self.calls if call.status and call.side != GOOD}
        for call in self.calls:
            earlier = before.get(call.name)
            if (call.side == GOOD and call.status) or (earlier and fails(earlier.status)):
                continue
            if call.speedup is not None:
                compared = earlier.speedup if earlier else None
                if call.speedup < SLOWER * compared if compared else "model" in self._command_of(call):
                    yield {**call.settings, "scenario": "performance", "kind": "drop"}
            elif (
                fails(call.status)
                or (call.status == "unknown" and call.reason)
                or (not call.status and call.name not in reported)
            ):
                kind = kind_of(call.status) or call.reason
                yield {**({"kind": kind} if kind else {}), **call.settings}

    def _command_of(self, call: Call) -> Settings:
        return next((command for command in self.commands if command.items() <= call.settings.items()), {})
