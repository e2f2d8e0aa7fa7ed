"""Wheels from an index on loopback."""

import hashlib
import json
import re
import signal
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler
from urllib.parse import quote, unquote

import pytest
from launch import TOOL
from packaging.version import Version
from standin import PYTHON_BUG, make_wheel

from bisect_tool.environments.wheels.wheel_index import Wheel, one_per_version
from bisect_tool.recipe import Recipes


def index_of(folder, *, ranges=True, unlisted=(), wrong_hash=False, failures=0):
    class Index(BaseHTTPRequestHandler):
        whole = []  # noqa: RUF012

        def log_message(self, *_):
            pass

        def reply(self, status, body, **headers):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), "Content-Type": "text/html", **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            return body

        def answer(self):
            if self.path == "/whl/torch/":
                wheels = [path for path in folder.iterdir() if not any(day in path.name for day in unlisted)]
                sums = [hashlib.sha256(path.read_bytes() + b"x" * wrong_hash).hexdigest() for path in wheels]
                links = [
                    f'<a href="/files/{quote(p.name)}#sha256={s}">{p.name}</a>'
                    for p, s in zip(wheels, sums, strict=True)
                ]
                return self.reply(200, "".join(links).encode())
            path = folder / unquote(self.path.removeprefix("/files/")).replace("/", "_")
            if not path.is_file():
                return self.reply(404, b"")
            data, span = path.read_bytes(), re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
            if span and ranges:
                start = int(span[1]) if span[1] else max(0, len(data) - int(span[2]))
                end = min(int(span[2]), len(data) - 1) if span[1] and span[2] else len(data) - 1
                return self.reply(206, data[start : end + 1], Content_Range=f"bytes {start}-{end}/{len(data)}")
            self.whole.append(path.name)
            return self.reply(200, data)[: 100 if self.whole.count(path.name) <= failures else None]

        def do_GET(self):
            self.wfile.write(self.answer())

        def do_HEAD(self):
            self.answer()

    return Index


@pytest.mark.parametrize("server", [{"failures": 1}, {"ranges": False}, {"unlisted": ["0301", "0302"]}])
@pytest.mark.slow
def test_wheels_are_fetched_despite_broken_downloads_no_ranges_or_no_listing(project, tool, serve, server):
    lab = project({12: PYTHON_BUG})
    result = tool(*lab.flags(), "--steady", "--wheels", serve(index_of(lab.wheels, **server)) + "/whl")
    assert (result["guilty"], result["builds"]) == (lab.shas[12], 0)


def test_a_wheel_with_the_wrong_hash_is_never_run(project, tool, serve):
    lab = project({12: PYTHON_BUG})
    result = tool(*lab.flags(), "--steady", "--wheels", serve(index_of(lab.wheels, wrong_hash=True)) + "/whl")
    assert (result.code, lab.ledger.read_text()) == (1, "")
    assert "SHA-256" in result["error"]


@pytest.mark.slow
def test_nightlies_that_left_the_index_are_announced_or_taken_from_the_cache(project, tool, serve):
    lab = project({12: PYTHON_BUG})
    url = serve(index_of(lab.wheels)) + "/whl"
    tool(*lab.flags(), "--wheels", url)
    for wheel in sorted(lab.wheels.iterdir())[:3]:
        wheel.unlink()
    assert tool(*lab.flags(), "--wheels", url, "--fresh")["builds"] == 0
    tool("cache", "prune", "--all")
    note = tool(*lab.flags(), "--wheels", url, "--dry-run")["notes"][0]
    assert "3 nightlies in this range are not on the index" in note and "builds" in note


@pytest.mark.parametrize("good", [["--good", "2026-03-01"], []])
@pytest.mark.slow
def test_wheels_only_needs_no_repository(project, tool, good):
    lab = project({12: PYTHON_BUG})
    make_wheel(lab.wheels, "torch", "2.50.0.dev20260302+cpu", tag="cp27-cp27m-win32")
    flags = ["--wheels", lab.wheels, "--wheels-only", "--run", f"python '{lab.script}'", *good]
    result = tool(*flags, "--bad", "2.50.0.dev20260304+cpu")
    assert (result.code, result["guilty"]) == (0, None)
    assert [result[end]["version"] for end in ("last_good", "first_bad")] == [
        f"2.50.0.dev2026030{day}+cpu" for day in "23"
    ]
    assert tool(*flags, "--bad", "2.99.0").refused("2.99.0 is not")


def test_pypi_means_what_the_installer_is_set_up_for(project, tool, index):
    lab = project({12: PYTHON_BUG})
    for wheel in lab.wheels.iterdir():
        wheel.rename(index / wheel.name)
    result = tool(*lab.flags(), "--wheels", "pypi")
    assert (result["guilty"], result["builds"]) == (lab.shas[12], 0)


@pytest.mark.parametrize(
    ("device", "chosen"),
    [("cpu", ["2.1+cpu", "2.2+cu128"]), ("cuda", ["2.1+cu128", "2.2+cu128"]), ("xpu", [])],
)
def test_one_variant_is_kept_to(device, chosen):
    wheels = [Wheel("", Version(version), "") for version in ("2.1+cpu", "2.1+cu128", "2.1+cu126", "2.2+cu128")]
    assert [str(wheel.version) for wheel in one_per_version(wheels, Recipes().device(device))] == chosen


def damage(wheel, name):
    """Spoil one file's bytes, and leave the archive's directory whole."""
    data = bytearray(wheel.read_bytes())
    with zipfile.ZipFile(wheel) as archive:
        data[archive.getinfo(name).header_offset + 30 + len(name) + 5] ^= 0xFF
    wheel.write_bytes(data)


@pytest.mark.parametrize(
    ("day", "trouble"), [("02", "dead"), ("04", "dead"), ("03", "cut"), ("02", "spoilt"), ("04", "spoilt")]
)
@pytest.mark.slow
def test_a_dead_link_or_a_damaged_wheel_costs_only_that_wheel(project, tool, serve, day, trouble):
    lab = project({12: PYTHON_BUG})
    wheel = next(lab.wheels.glob(f"*202603{day}*"))
    if trouble == "cut":
        wheel.write_bytes(wheel.read_bytes()[:1000])
    elif trouble == "spoilt":
        damage(wheel, "torch/libops.so")

    class Index(index_of(lab.wheels)):
        def answer(self):
            return self.reply(404, b"") if trouble == "dead" and wheel.name in unquote(self.path) else super().answer()

    result = tool(*lab.flags(), "--steady", "--wheels", serve(Index) + "/whl")
    assert result["guilty"] == lab.shas[12] and result["builds"] <= 1
    assert any(f"dev202603{day}+cpu was set aside" in note for note in result["notes"])
    assert all(probe["verdict"] != "skip" for probe in result["probes"])


@pytest.mark.parametrize("stalls", ["its facts", "the download"])
@pytest.mark.parametrize("ended_by", ["--max-time", "SIGTERM"])
@pytest.mark.slow
def test_a_stalled_download_ends_with_the_run(project, serve, stalls, ended_by):
    lab, stalled, over = project({2: PYTHON_BUG}, commits=2, per_day=2), threading.Event(), threading.Event()

    class Index(index_of(lab.wheels)):
        def do_GET(self):
            if self.path.endswith(".whl") and (stalls == "its facts" or "Range" not in self.headers):
                self.wfile.write(self.answer()[:10])
                stalled.set()
                over.wait()
            else:
                super().do_GET()

    flags = [*lab.flags(), "--wheels", serve(Index) + "/whl", "--json"]
    flags += ["--max-time", "4"] if ended_by == "--max-time" else []
    child = subprocess.Popen([*TOOL, *map(str, flags)], stdout=subprocess.PIPE, text=True)
    try:
        if ended_by == "SIGTERM":
            assert stalled.wait(60)
            child.send_signal(signal.SIGTERM)
        output = child.communicate(timeout=60)[0]  # less than the wait for a silent server
    finally:
        over.set()
        child.kill()
    assert child.returncode == (130 if ended_by == "SIGTERM" else 4)
    assert ended_by == "SIGTERM" or json.loads(output)["status"] == "range"
