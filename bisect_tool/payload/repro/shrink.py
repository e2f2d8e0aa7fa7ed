"""Shrinks recorded programs to the least that still fails. Usage: -m PACKAGE.repro.shrink ORDER.json FOLDER.

The candidate scripts (drafts) go into numbered subfolders of FOLDER, best first, and `result.json` describes them.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .program import Program, RaisesInEagerError
from .random_tensors import lookalike
from .script import Draft, Script, Setting
from .trials import OutOfTimeError, Trials, Verdict, write

# The share of the time for dropping calls. The rest is for trying random inputs and dropping settings.
_SHARE_FOR_CALLS = 0.75
# Some part of a large model is often just over the threshold from rounding alone. So the shrinker first accepts only
# parts that keep half of the whole program's margin, or that reach this multiple of the threshold.
_CLEAR_MARGIN = 10
# If randomising all inputs at once loses the failure, they are tried one by one, but only up to this many inputs.
_MOST_TENSORS_TRIED = 8
# This runs all of the compiler but Inductor, so a trial generates no kernel and takes a fraction of the time.
_WITHOUT_INDUCTOR = Setting("compile", "backend", "aot_eager_decomp_partition")


def smaller(numbers: Sequence[int]) -> Iterator[list[int]]:
    """Yields subsets to try, best first: each half, the middle, then all but one chunk, down to all but one call."""
    numbers = list(numbers)
    half, quarter = (len(numbers) + 1) // 2, len(numbers) // 4
    if len(numbers) < 2:
        return
    yield numbers[:half]
    yield numbers[half:]
    # Operators that fail together are most often neighbours, and a cut through the middle may have parted them.
    yield numbers[quarter : quarter + half]
    size = half
    while size > 1:
        size = (size + 1) // 2
        for start in range(0, len(numbers), size):
            yield numbers[:start] + numbers[start + size :]


class Shrinker:
    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        self._trials = Trials(order["tolerance"])
        self._began = time.monotonic()
        self._deadline = self._began + _SHARE_FOR_CALLS * order["seconds"]
        self._verdicts: dict[tuple[Any, ...], Verdict] = {}
        self.calls_recorded = 0
        self.is_complete = True
        # The latest draft that has failed, with its verdict.
        self.best: tuple[Draft, Verdict] | None = None

    def drafts(self) -> list[tuple[Draft, Verdict]]:
        """Returns the simplest failing draft, and then the same calls with their real tensors and all settings."""
        with contextlib.closing(self._trials):
            with self._as_time_allows():
                self._shrink_without_inductor()
                if not self.best:
                    self._find_a_failing_program()
                    self._drop_calls()
            if not self.best:
                return []
            faithful = self.best
            self._deadline = self._began + self._order["seconds"]
            with self._as_time_allows():
                self._draw_inputs_at_random()
                self._drop_settings()
        return [self.best] if self.best is faithful else [self.best, faithful]

    @contextlib.contextmanager
    def _as_time_allows(self) -> Iterator[None]:
        try:
            yield
        except OutOfTimeError:
            self.is_complete = False

    @property
    def _draft(self) -> Draft:
        assert self.best
        return self.best[0]

    def _shrink_without_inductor(self) -> None:
        """Leaves a `best` only if the failure arises before Inductor, and what is left of it shows under Inductor."""
        if any(scope == "aot" or name == "backend" for scope, name, _ in self._order["settings"]):
            return
        # Another backend rounds in its own way, which must not pass for the bug.
        least_margin = _CLEAR_MARGIN if self._order["crash"] is None else 0
        self._find_a_failing_program((_WITHOUT_INDUCTOR,), least_margin)
        self._drop_calls()
        if self.best:
            draft, self.best = self._draft, None
            self._try(replace(draft, settings=self._settings_for(draft.program)))

    def _find_a_failing_program(self, more_settings: tuple[Setting, ...] = (), least_margin: float = 0) -> None:
        self.calls_recorded = 0
        for path in sorted(Path(self._order["programs"]).glob("*.pt")):
            program = torch.load(path, weights_only=False)  # record.py wrote it
            self.calls_recorded += len(program.calls)
            if not self.best:
                numbers = [call.number for call in program.calls if call.number not in self._order["without"]]
                self._try_part(Draft(program, self._settings_for(program) + more_settings), numbers, least_margin)

    def _settings_for(self, program: Program) -> tuple[Setting, ...]:
        settings = [Setting(*setting) for setting in self._order["settings"]]
        if program.autocast:
            settings.append(Setting("autocast", "dtype", program.autocast))
        if program.is_dynamic:
            settings.append(Setting("compile", "dynamic", True))
        return tuple(settings)

    def _drop_calls(self) -> None:
        if not self.best:
            return
        for least_margin in (min(self.best[1].margin / 2, _CLEAR_MARGIN), 0):
            while self._drop_some_calls(least_margin):
                pass
        plain = replace(self._draft.program, kept_results=frozenset())
        if plain.outputs != self._draft.program.outputs:
            self._try(replace(self._draft, program=plain))

    def _drop_some_calls(self, least_margin: float) -> bool:
        draft = self._draft
        numbers = [call.number for call in draft.program.calls]
        return any(self._try_part(draft, part, least_margin) for part in smaller(numbers))

    def _try_part(self, draft: Draft, numbers: list[int], least_margin: float) -> bool:
        if not numbers:
            return False
        try:
            part = draft.program.only(set(numbers))
        except RaisesInEagerError as error:  # the call worked when recorded, so try it by itself
            part = draft.program.only({error.call.number})
        is_new = not self.best or len(part.calls) < len(self._draft.program.calls)
        return is_new and self._try(replace(draft, program=part), least_margin)

    def _draw_inputs_at_random(self) -> None:
        lookalikes = {name: lookalike(tensor) for name, tensor in self._draft.program.inputs.items()}
        sources = {name: source for name, source in lookalikes.items() if source}
        if not sources or self._try(replace(self._draft, random=sources)) or len(sources) > _MOST_TENSORS_TRIED:
            return
        for name, source in sources.items():
            self._try(replace(self._draft, random={**self._draft.random, name: source}))

    def _drop_settings(self) -> None:
        # Without its backend, a script would test another compiler.
        # Without the settings of torch.backends, TF32's rounding could pass for the bug.
        for setting in [one for one in self._draft.settings if one.name != "backend" and one.scope != "backends"]:
            others = tuple(one for one in self._draft.settings if one != setting)
            self._try(replace(self._draft, settings=others))

    def _try(self, draft: Draft, least_margin: float = 0) -> bool:
        """Returns whether the draft shows the case's failure by `least_margin` or more. If so, it becomes `best`."""
        program = draft.program
        key = (tuple(program.calls), tuple(program.outputs), draft.settings, tuple(draft.random))
        if key not in self._verdicts:
            self._verdicts[key] = self._verdict(draft)
        verdict = self._verdicts[key]
        if not self._is_the_failure(verdict) or verdict.margin < least_margin:
            return False
        self.best = (draft, verdict)
        return True

    def _verdict(self, draft: Draft) -> Verdict:
        for _ in range(self._order["tries"]):
            verdict = self._trials.run(draft, self._deadline)
            if self._is_the_failure(verdict):
                break
        print(f"{time.monotonic() - self._began:.0f} s: {_described(draft)}: {verdict.words}", flush=True)
        return verdict

    def _is_the_failure(self, verdict: Verdict) -> bool:
        crash = self._order["crash"]
        if crash is None:
            return verdict.comparison is not None
        return bool(verdict.crash) and crash in (verdict.crash, "")


def _described(draft: Draft) -> str:
    calls = draft.program.calls
    settings = ", ".join(f"{setting.scope} {setting.name}" for setting in draft.settings) or "no settings"
    inputs = f"{len(draft.random)} of {len(draft.program.inputs)} inputs random"
    return f"{len(calls)} calls from {calls[0].operator} to {calls[-1].operator}; {inputs}; {settings}"


def _save(draft: Draft, verdict: Verdict, folder: Path) -> dict[str, Any]:
    script = Script(draft)
    if verdict.comparison:
        text = script.for_wrong_result(verdict.comparison)
    else:
        text = script.for_crash(in_eager=verdict.in_eager)
    folder.mkdir()
    write(script, text, folder / "repro.py")
    calls = draft.program.calls
    return {
        "folder": folder.name,
        "calls": [call.number for call in calls],
        "operators": [call.operator for call in calls],
        "layers": [call.layer for call in calls],
    }


def main() -> None:
    order_file, folder = map(Path, sys.argv[1:])
    order = json.loads(order_file.read_text("utf-8"))
    # Unset the case's variables here, so that a draft which drops one really runs without it.
    for scope, name, _ in order["settings"]:
        if scope == "environ":
            os.environ.pop(name, None)

    shrinker = Shrinker(order)
    drafts = [_save(*found, folder / str(rank)) for rank, found in enumerate(shrinker.drafts(), start=1)]
    result = {"drafts": drafts, "calls_recorded": shrinker.calls_recorded, "is_complete": shrinker.is_complete}
    (folder / "result.json").write_text(json.dumps(result), "utf-8")


if __name__ == "__main__":
    main()
