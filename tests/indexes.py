"""Indexes on loopback: one shaped like PyTorch's at some date, and one shaped like PyPI, with upload times."""

import platform
import sys
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, unquote

from standin import commit_trees, git, make_wheel

PYTHON = f"cp3{sys.version_info.minor}-cp3{sys.version_info.minor}"
DAYS = 3

# Its kernel "runs" only on the device that the wheel was made for.
TORCH = """
from . import version

class Tensor(int):
    __mul__ = lambda self, other: Tensor(int(self) * other)
    sum = item = lambda self: self

def ones(size, device):
    assert device == version.device, "no kernel image is available"
    return Tensor(size)
"""
RUNNER = """
import importlib.metadata as metadata, torch
print("cpu  eval  model")
print("installed:", *sorted(f"{one.name}=={one.version}" for one in metadata.distributions() if "t" == one.name[0]))
print("pass")
"""


@dataclass(frozen=True)
class Era:
    first_day: date
    torch: str
    vision: str
    audio: str
    variants: tuple
    platform: str

    @property
    def days(self):
        return [self.first_day + timedelta(days=count) for count in range(DAYS)]


ERAS = {
    "2023-11": Era(
        date(2023, 11, 5), "2.2.0", "0.17.0", "2.2.0", ("cpu", "cu118", "cu121", "rocm5.6", "rocm5.7"), "linux"
    ),
    "2026-01": Era(
        date(2026, 1, 5),
        "2.11.0",
        "0.25.0",
        "2.10.0",
        ("cpu", "cu126", "cu128", "cu130", "rocm7.0", "rocm7.1", "xpu"),
        "manylinux_2_28",
    ),
    "today": Era(
        date(2026, 8, 20),
        "2.15.0",
        "0.30.0",
        "2.11.0",
        ("cpu", "cu126", "cu130", "cu132", "cu134", "rocm7.2", "rocm7.14", "xpu"),
        "manylinux_2_28",
    ),
}


def handler(answer):
    """`answer(path)` gives a page's text, a file's bytes, or None."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_HEAD(self):
            found = answer(unquote(self.path))
            body = found.encode() if isinstance(found, str) else found or b""
            self.send_response(403 if found is None else 200)  # as S3 answers for a missing file
            self.send_header("Content-Type", "text/html" if isinstance(found, str) else "application/octet-stream")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    return Handler


def history(repo, era):
    """A native commit and a nightly for each of the era's days."""
    files = {"version.txt": f"{era.torch}a0\n", "benchmarks/dynamo/torchbench.py": RUNNER, "torch/__init__.py": TORCH}
    start = int(datetime.combine(era.first_day, datetime.min.time(), timezone.utc).timestamp())
    trees = [(f"Day {day}", {**files, "aten/day.cpp": str(day)}) for day in era.days]
    shas = commit_trees(repo, trees, seconds=86400, start=start)
    parents = []
    for day, sha in zip(era.days, shas, strict=True):
        subject = f"{day} nightly release ({sha})"
        parents = ["-p", git(repo, "commit-tree", f"{sha}^{{tree}}", *parents, "-m", subject)]
    git(repo, "update-ref", "refs/heads/nightly", parents[1])
    return shas


class PyTorchIndex:
    """It lists the nightlies of `now`. Those of `past` are still there, unlisted, and only on the index's own host."""

    def __init__(self, serve, folder, now, past, shas):
        self.folder, self.files, self.listed = folder, {}, []
        self.only_in_their_folders = []
        for era in dict.fromkeys([past, now]):
            for variant in era.variants:
                for day, sha in zip(era.days, shas if era is past else ["0" * 40] * DAYS, strict=True):
                    paths = self._publish(era, variant, day, sha)
                    self.listed += paths if era is now else []
        self.variants = sorted({*past.variants, *now.variants})
        self.url = serve(handler(self._answer))
        second_host = serve(handler(lambda path: self._file(path) if path in self.listed else None))
        self.links_to = second_host if now is ERAS["today"] else ""

    def _publish(self, era, variant, day, sha):
        tag, torch = f"{PYTHON}-{era.platform}_{platform.machine()}", f"{era.torch}.dev{day:%Y%m%d}"
        device = "cuda" if variant.startswith(("cu", "rocm")) else variant
        version_py = f"git_version = {sha!r}\ndevice = {device!r}\nhip = {variant.startswith('rocm')}\n"
        wheels = [
            ("torch", torch, {"torch/__init__.py": TORCH, "torch/version.py": version_py}, []),
            ("torchvision", f"{era.vision}.dev{day + timedelta(days=1):%Y%m%d}", None, [f"torch=={torch}"]),
            ("torchaudio", f"{era.audio}.dev{day:%Y%m%d}", None, [] if era.audio == "2.11.0" else [f"torch=={torch}"]),
        ]
        paths = []
        for name, version, files, requires in wheels:
            paths.append(f"/whl/nightly/{variant}/{name}-{version}+{variant}-{tag}.whl")
            self.files[paths[-1]] = (name, f"{version}+{variant}", files, requires, tag)
        return paths

    def _file(self, path):
        return make_wheel(self.folder, *self.files[path]).read_bytes() if path in self.files else None

    def _answer(self, path):
        if path == "/whl/nightly/":
            return "".join(f'<a href="{name}/">{name}</a>' for name in [*self.variants, "torch"])
        folder, _, package = path.rstrip("/").rpartition("/")
        names = [one for one in self.listed if one.startswith(f"{folder}/") and f"/{package}-" in one]
        if unlisted := [one for one in self.only_in_their_folders if one.startswith(f"{folder}/{package}-")]:
            return "".join(f'<a href="{one}">{one.rpartition("/")[2]}</a>' for one in unlisted)
        if names and folder.startswith("/whl/nightly"):
            return "".join(f'<a href="{self.links_to}{quote(one)}">{one.rpartition("/")[2]}</a>' for one in names)
        return self._file(path)


def dated_index(serve, monkeypatch, folder, dates):
    """Serve the folder's wheels as the installer's index. `dates` has the days of those that are not from 2020."""

    def answer(path):
        if path.startswith("/files/"):
            return (folder / path.removeprefix("/files/")).read_bytes()
        links = []
        for wheel in folder.glob(f"{path.split('/')[-2].replace('-', '_')}-*.whl"):
            day = dates.get("-".join(wheel.name.split("-")[:2]), "2020-01-01")
            links.append(f'<a href="/files/{wheel.name}" data-upload-time="{day}T12:00:00Z">{wheel.name}</a>')
        return "".join(links)

    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.setenv("PIP_INDEX_URL", f"{serve(handler(answer))}/simple")
