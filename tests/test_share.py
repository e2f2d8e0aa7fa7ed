"""--share: machines with caches of their own, and a store in a folder or on a real S3 server."""

import hashlib
import json
import os
import platform
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from packing import use_real_build_tools
from standin import BREAK_BUILD, NATIVE_BUG, commit_trees, make_wheel, write
from test_endurance import until
from test_set_up import AUDIO_SETUP, VERSIONS, installed

from bisect_tool import cancellation
from bisect_tool.environments.builds import archive
from bisect_tool.environments.builds.store import Store
from bisect_tool.environments.builds.toolchain import shared_settings
from bisect_tool.environments.setup import Setup
from bisect_tool.history.trees import Patch
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.recipe import Recipes

ENTRY = json.dumps({"name": "torch/a", "sha256": "0" * 64})


class Answering(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(text.encode())


@pytest.fixture(autouse=True)
def aws(monkeypatch):
    """Nothing of this machine's own AWS settings, and no search for more."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    keys = {"AWS_ACCESS_KEY_ID": secrets.token_hex(10), "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20)}
    settings = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_DEFAULT_REGION": "us-east-1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in (keys | settings).items():
        monkeypatch.setenv(name, value)
    return keys


@pytest.fixture
def machine(tool, tmp_path, monkeypatch):
    """Runs the tool with the cache and the run's folder of the machine of that name."""

    def run(name, *arguments, share="store"):
        monkeypatch.setenv("BISECT_ACC_CACHE", str(tmp_path / name / "cache"))
        return tool(*arguments, "--share", share, "--out", tmp_path / name / "out")

    return run


def search(lab):
    return ["--repo", lab.repo, "--no-wheels", "--good", lab.shas[0], "--bad", lab.shas[-1], *checking(lab)]


def checking(lab):
    return ["--run", f"python '{lab.script}'"]


def check(lab, at=0):
    return ["check", "--at", lab.shas[at], "--repo", lab.repo, "--no-wheels", *checking(lab)]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


@pytest.fixture
def seaweed(aws, tmp_path, monkeypatch):
    """An S3 server with the bucket `team`."""
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS")
    folder = tmp_path / "seaweed"
    folder.mkdir()
    keys = {"accessKey": aws["AWS_ACCESS_KEY_ID"], "secretKey": aws["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "team", "credentials": [keys], "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = {
        **ports,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.raftHashicorp": "true",  # it elects itself sooner
        "master.volumeSizeLimitMB": 16,
        "volume.minFreeSpace": 0,
        "dir": folder,
        "s3": "true",
        "s3.config": "s3.json",
        "s3.port.iceberg": 0,
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
    }
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    with (folder / "log").open("w") as log:
        command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        until(lambda: server.poll() is not None or is_listening(ports["s3.port"]))
        assert server.poll() is None, (folder / "log").read_text()
        s3fs.S3FileSystem(endpoint_url=endpoint, skip_instance_cache=True).mkdir("team")
        yield server
    finally:
        server.kill()
        server.wait()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_on_s3_a_second_machine_builds_nothing_and_gets_the_same_answer(project, machine, seaweed, aws, tmp_path):
    lab = project({1: NATIVE_BUG}, commits=2, nightlies=False)
    first = machine("first", *search(lab), share="s3://team/builds")
    built = lab.count("build")
    assert (first["guilty"], first["builds"]) == (lab.shas[1], built) and built

    second = machine("second", *search(lab), "--max-builds", 0, share="s3://team/builds/")
    assert (second["guilty"], second["builds"], lab.count("build")) == (lab.shas[1], 0, built)
    assert machine("third", *search(lab), share="s3://taem/builds").refused("s3://taem/builds", "bucket")

    written = [path.read_text() for path in tmp_path.glob("*/out/**/*") if path.is_file()]
    assert not any(key in text for key in aws.values() for text in [*written, first.stdout, first.stderr])


def test_a_damaged_build_is_made_again_and_mended(project, machine, tmp_path):
    lab = project({}, commits=1, nightlies=False)
    machine("first", *check(lab))
    [path] = (tmp_path / "store").rglob("*.zip")
    with zipfile.ZipFile(path, "a") as packed:  # it still unpacks, so only its hash tells
        packed.writestr("more", "")

    second = machine("second", *check(lab))
    assert (second["verdict"], lab.count("build")) == ("pass", 2) and "is damaged" in second.stderr
    third = machine("third", *check(lab))
    assert (third["verdict"], lab.count("build")) == ("pass", 2) and "is damaged" not in third.stderr


def test_a_machine_with_another_linker_makes_its_own(project, machine, tmp_path, monkeypatch):
    lab = project({}, commits=1, nightlies=False)
    machine("first", *check(lab))
    (tmp_path / "ld").write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo 1\nexec {shutil.which("ld")} "$@"\n')
    (tmp_path / "ld").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert (machine("second", *check(lab))["verdict"], lab.count("build")) == ("pass", 2)


def test_what_keeps_two_machines_builds_apart(tmp_path, monkeypatch):
    recipes = Recipes()
    setup = Setup(recipes.project, recipes.device("cpu"), Interpreter.at(sys.executable), tmp_path, tmp_path)
    ours = shared_settings(setup, "settings")
    assert shared_settings(replace(setup, cache=Path("/other"), out=Path("/other"), repo="other"), "settings") == ours

    with_a_toolkit = replace(setup.device, build_setup="VERSION=2", compiler="echo $VERSION")
    theirs = [
        shared_settings(setup, "other settings"),
        shared_settings(replace(setup, patches=(Patch("a.patch", b"text", ("torch/a.py",)),)), "settings"),
        shared_settings(replace(setup, device=with_a_toolkit), "settings"),
    ]
    for name, value in (("CPATH", "/opt/include"), ("CFLAGS", "-march=native")):
        monkeypatch.setenv(name, value)
        theirs.append(shared_settings(setup, "settings"))
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.17"))
    theirs.append(shared_settings(setup, "settings"))
    assert len({ours, *theirs}) == len(theirs) + 1


def test_a_failed_build_is_not_shared(project, machine, tmp_path):
    lab = project({1: BREAK_BUILD}, commits=1, nightlies=False)
    assert machine("first", *check(lab, 1))["verdict"] == "skip"
    assert not (tmp_path / "store").exists()


@pytest.mark.slow
def test_a_companion_is_built_once_for_the_team(project, machine, index, tmp_path):
    use_real_build_tools(index)
    for name in ("cmake", "ninja"):
        make_wheel(index, name, "1.0")
    audio = commit_trees(tmp_path / "audio", [("one", {"setup.py": AUDIO_SETUP})])[0]
    lab = project({0: write(".github/ci_commit_pins/audio.txt", audio)}, commits=2, per_day=2)
    flags = ["check", "--at", lab.shas[0], *lab.places, "--repo", f"torchaudio={tmp_path / 'audio'}"]
    flags += ["--model", "alexnet", "--torchbench", lab.torchbench(source=VERSIONS)]
    assert "building torchaudio" in machine("first", *flags).stderr
    second = machine("second", *flags)
    assert "torchaudio-1" in installed(second) and "building torchaudio" not in second.stderr


@pytest.mark.slow
def test_a_store_that_fails_after_the_start_costs_a_note_without_the_credentials(project, machine, serve, monkeypatch):
    pytest.importorskip("s3fs")

    class Refusing(Answering):
        def do_GET(self):
            if "max-keys=1" in self.path:
                return self.answer(200, "<ListBucketResult/>")
            self.do_PUT()

        def do_PUT(self):
            self.answer(
                403, f"<Error><Code>AccessDenied</Code><Message>{self.headers['Authorization']}</Message></Error>"
            )

    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(Refusing))
    ran = machine("first", *check(project({}, commits=1, nightlies=False)), share="s3://team")
    assert ran["verdict"] == "pass" and "cannot be read" in ran.stderr and "is not shared" in ran.stderr
    assert "Credential=" in ran.stderr and os.environ["AWS_ACCESS_KEY_ID"] not in ran.stderr


def test_a_wrong_url_is_refused_at_the_start_and_found_by_doctor(project, machine, tool, tmp_path):
    lab = project({}, commits=1, nightlies=False)
    assert machine("first", *search(lab), share="no/such/store").refused("there is no folder", "no/such")
    assert machine("first", *search(lab), share=lab.script).refused("Not a directory")
    for url in ("gs://team", "s3://", "s3://me:hunter2@team/builds"):
        ran = machine("first", *search(lab), share=url)
        assert ran.refused("a folder or s3://") and "hunter2" not in ran.stderr
    assert not (tmp_path / "first" / "out").exists()

    for share, state in (("no/such/store", "missing"), ("store", "ok")):
        findings = tool("doctor", "--repo", lab.repo, "--share", share)["findings"]
        assert [finding["state"] for finding in findings if finding["name"] == "share"] == [state]
    ran = machine("first", *check(lab)[:5], "--build", "true", "--run", "true")
    assert "--share has no effect with --build" in ran.stderr


def test_s3_without_s3fs_names_the_extra():
    script = "import sys; sys.modules['s3fs'] = None; from bisect_tool.environments.builds.store import Store; Store('s3://a').require()"
    assert (
        '".[s3]"'
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[-1]
    )


@pytest.mark.parametrize(
    "entry",
    [
        '{"name": "torch/a", "sha',
        "[]",
        '{"name": "torch/b", "sha256": "SUM"}',
        '{"name": "torch/a", "sha256": "../SUM"}',
    ],
)
def test_an_entry_that_is_half_written_or_anothers_is_damaged(tmp_path, entry):
    store = Store(str(tmp_path / "store"))
    (tmp_path / "file").write_bytes(b"a build")
    store.put("torch/a", tmp_path / "file")
    assert store.get("torch/a", tmp_path / "copy") and not store.get("torch/b", tmp_path / "copy")
    next(tmp_path.rglob("a.json")).write_text(entry.replace("SUM", hashlib.sha256(b"a build").hexdigest()))
    with pytest.raises(archive.DamagedError):
        store.get("torch/a", tmp_path / "copy")


@pytest.mark.parametrize(("name", "mode"), [("../outside", 0o100644), ("TMP/outside", 0o100644), ("link", 0o120777)])
def test_an_archive_holds_only_plain_files_of_its_own(tmp_path, name, mode):
    member = zipfile.ZipInfo(name.replace("TMP", str(tmp_path)))
    member.external_attr = mode << 16
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.writestr(member, "../outside")
    with pytest.raises(archive.DamagedError):
        archive.unpack(tmp_path / "a.zip", tmp_path / "inside")
    assert os.listdir(tmp_path) == ["a.zip"]


@pytest.mark.slow
def test_a_stalled_download_ends_with_a_cancellation(serve, monkeypatch, tmp_path):
    pytest.importorskip("s3fs")
    switch = cancellation.Cancellation()
    released = threading.Event()

    class Stalling(Answering):
        def do_HEAD(self):
            self.answer(200, ENTRY)

        def do_GET(self):
            if self.path.endswith(".zip"):
                switch.cancel()
                released.wait()
            self.answer(200, ENTRY)

    monkeypatch.setenv("AWS_ENDPOINT_URL", serve(Stalling))
    try:
        with switch.scope(), pytest.raises(cancellation.CancelledError):
            Store("s3://team").get("torch/a", tmp_path / "copy")
    finally:
        released.set()
