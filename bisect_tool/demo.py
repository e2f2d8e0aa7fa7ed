"""A small history made from the installed torch's own sources, with a wrong result planted in it."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bisect_tool import api
from bisect_tool.cache import REPLACEABLE, Cache
from bisect_tool.environments.wheels.wheel_index import installed_wheel
from bisect_tool.errors import InputError
from bisect_tool.history.authoring import write_history
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.model import BisectResult, Case, digest
from bisect_tool.report.progress import Progress
from bisect_tool.request.request import PROJECT, Request

VERSION = "2.13.0"
# Few enough commits for a quick search. They are numbered from 1; commit 0 holds the installed torch.
COMMITS = 16
GUILTY = 6
# The guilty commit also makes harmless changes, so that --explain has something to narrow down.
FILES_IN_GUILTY = 20
HARMLESS_BEFORE = (b"def tanh_backward(", b"def leaky_relu_backward(", b"def mish_backward(")
# The bug: a wrong constant in the decomposition of hardswish.
DECOMPOSITIONS = "torch/_decomp/decompositions.py"
RIGHT = b"self * torch.clamp(torch.clamp(self + 3, min=0), max=6) / 6"
WRONG = b"self * torch.clamp(torch.clamp(self + 3, min=0), max=5) / 6"
MODEL = '''"""A convolution and a hardswish, as in MobileNetV3."""

import torch


def build():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Hardswish())
    return model, (8 * torch.randn(2, 3, 16, 16),)
'''


def commits_from(site: Path) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Yields each commit's subject and the files that it writes, oldest first."""
    files = _python_sources(site)
    yield "The installed torch", files
    untouched = (name for name in files if name.startswith("torch/_inductor/fx_passes/") and files[name])
    for number in range(1, COMMITS + 1):
        harmless_line = f"\n_REVIEWED = {number}\n".encode()
        if number == GUILTY:
            names = [next(untouched) for _ in range(FILES_IN_GUILTY - 1)]
            changes = {name: files[name] + harmless_line for name in names}
            changes[DECOMPOSITIONS] = _with_bug(files[DECOMPOSITIONS])
            yield "Tidy the activations and their passes", changes
        else:
            name = next(untouched)
            yield f"Tidy {Path(name).name}", {name: files[name] + harmless_line}


def _python_sources(site: Path) -> dict[str, bytes]:
    generated = site / "torch" / "version.py"  # a build writes it, so PyTorch's own history lacks it too
    paths = sorted(path for path in (site / "torch").rglob("*.py") if path != generated)
    return {str(path.relative_to(site)): path.read_bytes() for path in paths}


def _with_bug(decompositions: bytes) -> bytes:
    text = decompositions.replace(RIGHT, WRONG, 1)
    for start in HARMLESS_BEFORE:
        text = text.replace(start, start + b"  # reviewed\n    ", 1)
    return text


def _can_hold_the_bug(site: Path) -> bool:
    sources = site / DECOMPOSITIONS
    return sources.is_file() and RIGHT in sources.read_bytes()


def demo(
    python: str | None,
    out: Path | None,
    progress: Progress,
    *,
    explain: bool = False,
    own_packages: bool = False,
    device: str = "cpu",
) -> tuple[BisectResult, str]:
    """Runs the demo, and returns the result and the hash of the commit that holds the planted bug."""
    interpreter = Interpreter.at(python or sys.executable)
    torch = installed_wheel(interpreter, "torch")
    if not torch or not _can_hold_the_bug(Path(torch.location).parent):
        raise InputError(
            f"the demo needs a torch such as {VERSION} in {interpreter.path}; "
            f"run `pip install torch=={VERSION}` or `make demo`"
        )
    release = f"v{torch.version}"

    def make(folder: Path) -> dict[str, Any]:
        progress.step(f"making {COMMITS} commits from the sources of torch {torch.version}")
        info = Path(torch.location)
        commits = write_history(folder / "pytorch", commits_from(info.parent), release, int(info.stat().st_mtime))
        (folder / "wheels").mkdir()
        (folder / "hardswish.py").write_text(MODEL)
        return {"label": "the demo's history", "rank": REPLACEABLE, "planted": commits[GUILTY]}

    with Cache().using("demo", digest(torch.id, release, COMMITS, GUILTY), make) as entry:
        request = Request(
            good={PROJECT: release},
            bad={PROJECT: "main"},
            repos={PROJECT: str(entry.path / "pytorch")},
            wheels=str(entry.path / "wheels"),
            python=interpreter.path,
            explain=explain,
            out=out,
            own_packages=own_packages,
            steady=True,  # the planted bug shows in every run
        )
        case = Case.parse({"model": entry.path / "hardswish.py", "device": device})
        return api.bisect(request, case, on_progress=progress), entry.facts["planted"]
