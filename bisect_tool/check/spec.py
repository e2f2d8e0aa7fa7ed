"""One check to run, and how its process is started."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bisect_tool import process
from bisect_tool.model import Case
from bisect_tool.model.environment import Environment
from bisect_tool.recipe import CheckRecipe, Device, Suite

# Compiled code is keyed by too little to tell two commits apart, so each check starts with none.
COMPILE_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH")
SHARED_CACHES = ("FX_GRAPH", "AUTOGRAD", "AUTOTUNE", "BUNDLED_AUTOTUNE")


@dataclass(frozen=True)
class CheckSpec:
    """`slot` names the cores or the card of its own; `probing` holds the built-in check's extra settings."""

    case: Case
    device: Device
    cwd: Path
    log: Path
    timeout: float | None = None
    suite: Suite | None = None
    recipe: CheckRecipe | None = None
    slot: tuple[str, ...] = ()
    probing: dict[str, Any] = field(default_factory=dict)

    def start(
        self,
        environment: Environment,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
    ) -> process.Finished:
        scratch, settings = environment.scratch, dict(env or {})
        # Inductor leaves over 100 MB of precompiled headers in the temporary folder for each path that torch has.
        (scratch / "tmp").mkdir(exist_ok=True)
        settings["TMPDIR"] = str(scratch / "tmp")
        if self.case.thread_count:
            settings |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.case.thread_count))
        settings |= dict(self.case.env)
        isolation = {name: str(scratch / name.lower()) for name in COMPILE_CACHES}
        isolation |= {f"TORCHINDUCTOR_{name}_REMOTE_CACHE": "0" for name in SHARED_CACHES}
        full = process.after(environment.setup, command)
        if self.slot and self.device.visible_env:
            settings[self.device.visible_env] = ",".join(self.slot)
        elif self.slot:
            full = ["taskset", "--cpu-list", ",".join(self.slot), *full]
        done = process.run(
            full,
            cwd=cwd or environment.cwd or self.cwd,
            env={**environment.env, **settings, **isolation},
            timeout=self.timeout,
            stdout=scratch / "stdout",
            stderr=scratch / "stderr",
        )
        self._write_log(scratch, shlex.join([*(f"{k}={v}" for k, v in (env or {}).items()), *map(str, command)]), done)
        return done

    def _write_log(self, scratch: Path, command: str, done: process.Finished) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            log.write(os.fsencode(f"$ {command}\n"))
            for name in ("stdout", "stderr"):
                log.write(f"--- {name}\n".encode())
                with (scratch / name).open("rb") as stream:
                    while chunk := stream.read(1 << 20):
                        log.write(chunk)
            log.write(f"--- {'timed out' if done.code is None else f'exit {done.code}'}\n".encode())
