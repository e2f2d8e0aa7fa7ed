"""Installs the tracer for one check, and reads what it recorded. The tracer itself is `payload/trace.py`."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bisect_tool import payload
from bisect_tool.host.access_times import mark_unread, was_read
from bisect_tool.model.trace import ANYWHERE, Trace

_MODULE = "_bisect_acc_trace"
# A frame as faulthandler prints it.
_FRAME = re.compile(r'^  File "(.+)", line \d+ in (\w+)$', re.MULTILINE)
# Inductor's generated code calls some operators, names others in comments, and names kernels after the fused ones.
_OPERATOR = re.compile(r"(?:\b(?:aten|mkldnn|mkl|onednn|quantized|extern_kernels)\.|_fused_)(\w+?)(?:_\d+)?\b")
# These folders hold thousands of files, none of which is in the repository at that path.
_BUILT_FOLDERS = {"__pycache__", "include"}


class Tracing:
    """Create this before the check. It modifies the environment, which must be thrown away afterwards."""

    def __init__(self, site: Path, scratch: Path, modules: Sequence[str]) -> None:
        self._site = site
        self._scratch = scratch
        self._record = scratch / "ran"
        self._stacks = scratch / "stacks"
        shutil.copy(payload.FOLDER / "trace.py", site / f"{_MODULE}.py")
        arguments = json.dumps([modules, str(site), str(self._record), str(self._stacks)])
        # This .pth file sorts after the guard's, so the tracer's import finder ends up ahead of the guard's.
        (site / f"{_MODULE}.pth").write_text(f"import {_MODULE}; {_MODULE}.install(*{arguments})\n")

        # Access times show which files any program read, even a compiler, and need no hook in the check.
        self._data_files = [path for module in modules for path in _data_files(site / module)]
        self._always_read = site / f"{_MODULE}.pth"
        for path in (*self._data_files, self._always_read):
            mark_unread(path)

    def result(self) -> Trace | None:
        """Returns the trace, or None if the check never imported the project."""
        functions = self._functions()
        if not functions:
            return None
        return Trace({path: sorted(names) for path, names in functions.items()}, self._opened(), self._operators())

    def _functions(self) -> dict[str, set[str]]:
        functions = defaultdict(set)
        for path, name in re.findall(r"^(.+)\t(.+)\n", _text(self._record), re.MULTILINE):
            functions[path].add(name)
        for file, name in _FRAME.findall(_text(self._stacks)):
            path = file.removeprefix(f"{self._site}/")
            if path in functions:
                functions[path].add(ANYWHERE + name)
        return functions

    def _opened(self) -> list[str] | None:
        if not was_read(self._always_read):  # the file system is mounted with noatime
            return None
        return sorted(str(path.relative_to(self._site)) for path in self._data_files if was_read(path))

    def _operators(self) -> list[str]:
        generated = self._scratch.glob("torchinductor_cache_dir/*/*.py")
        return sorted({name for path in generated for name in _OPERATOR.findall(_text(path))})


def _data_files(package: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = set(subfolders) - _BUILT_FOLDERS
        yield from (Path(folder, name) for name in names if not name.endswith(".py"))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
