"""Shares compiled kernels between checks: puts kernels/shim.py in the C++ compiler's place, and reads its counts."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bisect_tool import kernels
from bisect_tool.kernels.store import COMPILED, REUSED, TALLY

SWITCH = "BISECT_ACC_FRESH_KERNELS"
# Inductor's choice where CXX is not set.
USUAL_COMPILER = "g++"
_TOOL_FOLDER = str(Path(kernels.__file__).parents[2])
_LAUNCH = f"import sys; sys.path.append({_TOOL_FOLDER!r}); from bisect_tool.kernels.shim import main; main()"


class CompilerTally(NamedTuple):
    compiled: int
    reused: int
    # The compile time that the reused kernels saved.
    spared_seconds: float


def with_shim(variables: Mapping[str, str], store: Path, scratch: Path) -> dict[str, str]:
    """Returns a check's environment variables, changed so that its C++ compiles go through the kernel cache."""
    variables = dict(variables)
    compiler = variables.get("CXX", USUAL_COMPILER)
    path = variables.get("PATH", os.defpath)
    is_switched_off = variables.get(SWITCH, "") not in ("", "0")
    is_relative = os.sep in compiler and not os.path.isabs(compiler)
    if is_switched_off or is_relative or not shutil.which(compiler, path=path):
        return variables

    # Inductor tells compilers apart by name, so the shim's path ends with the compiler's whole name or path.
    shims = scratch / "compilers"
    shim = shims / os.path.normpath(compiler).lstrip(os.sep)
    if os.path.isabs(compiler) and shlex.quote(str(shim)) != str(shim):
        return variables  # CXX goes into command lines unquoted

    command = [sys.executable, "-I", "-S", "-c", _LAUNCH, str(store), str(scratch), str(shims), compiler]
    shim.parent.mkdir(parents=True, exist_ok=True)
    shim.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
    shim.chmod(0o755)
    if os.path.isabs(compiler):
        return variables | {"CXX": str(shim)}
    return variables | {"PATH": os.pathsep.join([str(shims), path])}


def tally(scratch: Path) -> CompilerTally:
    rows = []
    if (scratch / TALLY).exists():
        rows = [line.split() for line in (scratch / TALLY).read_text().splitlines()]
    spared = [float(seconds) for what, seconds in rows if what == REUSED]
    compiled = sum(what == COMPILED for what, _ in rows)
    return CompilerTally(compiled, len(spared), sum(spared))
