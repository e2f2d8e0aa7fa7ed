"""Every test gets a cache of its own and a folder of stand-in packages in place of an index.

A test whose subject is not the search gives --steady, which takes fewer checks.
"""

import json
import threading
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

import pytest
from hypothesis import settings
from isolation import make_home, variables_to_unset
from launch import run_afresh, run_forked
from standin import StandIn

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The demo takes minutes. Started last, it would leave the other workers idle."""
    items.sort(key=lambda item: "test_the_demo" not in item.name)


@pytest.fixture(autouse=True)
def index(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    for name in variables_to_unset():
        monkeypatch.delenv(name)
    for name, value in make_home(home).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    return home / "index"


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str

    def __getitem__(self, key):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)[key]

    def refused(self, *words):
        """Bad input: exit 2, and one line that says these things."""
        line = self.stderr.strip().splitlines()[-1]
        assert self.code == 2 and line.startswith("bisect-acc: "), self.stderr
        assert all(word in line for word in words), line
        return True


@pytest.fixture
def tool(tmp_path):
    def run(*arguments, cwd=tmp_path, stdin="", env=None, json=True):
        words = [*map(str, arguments), *["--json"] * json]
        ran = Ran(*(run_afresh(words, cwd, stdin, env) if env else run_forked(words, cwd, stdin)))
        assert "Traceback" not in ran.stderr, ran.stderr
        return ran

    return run


@pytest.fixture
def project(tmp_path):
    return lambda edits, **settings: StandIn(tmp_path / "work dir", edits, **settings)


@pytest.fixture
def serve():
    servers = []

    def start(handler):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.02,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
