"""A Ray cluster on loopback whose nodes have their own caches, and see none of the driver's files."""

import secrets
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from standin import NATIVE_BUG, OPS, git

from bisect_tool.cache import Cache
from bisect_tool.engine.parcels import Parcel, received
from bisect_tool.engine.seats import BuildLocations, Seat, Seats
from bisect_tool.engine.worker import Holdings
from bisect_tool.environments.builds.builder import NotFetchedError
from bisect_tool.environments.builds.store import LAYOUT

pytestmark = pytest.mark.slow

NODES = """
import os, sys
from ray.cluster_utils import Cluster

small = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
for cache in sys.argv[1:]:
    os.environ["BISECT_ACC_CACHE"] = cache
    cluster.add_node(num_cpus=1, **small)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
# In a mount namespace of their own, the nodes get an empty folder in place of the driver's.
HIDING = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Its address. What is in tmp_path / "driver" is hidden from both of its workers."""
    pytest.importorskip("ray")
    hidden = tmp_path / "driver"
    hidden.mkdir()
    if not shutil.which("unshare") or subprocess.run([*HIDING, hidden, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # a short path, for Ray's sockets
        # Without this file the head asks the clouds' metadata services where it runs, even with usage statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps every node on loopback
            "RAY_TMPDIR": folder,
            "HOME": folder,
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "BISECT_ACC_CACHE": str(hidden / "cache"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        command = [*HIDING, hidden, sys.executable, "-c", NODES, tmp_path / "node-1", tmp_path / "node-2"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as nodes:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address


def test_nodes_that_see_none_of_the_drivers_files_find_the_commit(cluster, project, tool, tmp_path):
    lab = project({2: NATIVE_BUG}, commits=4, per_day=4)
    driver = tmp_path / "driver"
    for folder in (lab.repo, lab.wheels):
        shutil.move(folder, driver)
    shutil.copy(lab.script, driver / "beside.py")
    (driver / "check.py").write_text("import torch.patched, beside\n")
    (driver / "a.patch").write_text("--- /dev/null\n+++ b/torch/patched.py\n@@ -0,0 +1 @@\n+N = 1\n")

    def search(*flags, run="python check.py"):
        places = ["--repo", "pytorch", "--wheels", "wheels", "--patch", "a.patch", "--cluster", cluster, "--steady"]
        return tool("--good", lab.shas[0], "--bad", "main", "--run", run, *places, *flags, cwd=driver)

    assert search().refused("does not see the cache", "no --share")
    share = ["--share", tmp_path / "store"]
    absolute = search(*share, run=f"python {driver / 'check.py'}")
    assert absolute.refused(f"lacks {driver / 'check.py'}")

    found = search(*share, "--out", "out")
    assert (found["guilty"], found["builds"]) == (lab.shas[2], lab.count("build"))
    assert len(list((tmp_path / "store").rglob("*.json"))) == lab.count("build") > 0
    assert len(list(driver.glob("out/logs/*"))) == lab.count("build") + lab.count("check")
    assert list(driver.glob("out/dependencies/resolved-*")) and not list(driver.glob("cache/binaries/*"))

    # A commit that the nodes have not seen, and a store that takes nothing: checks go to where their builds are.
    repo = driver / "pytorch"
    (repo / OPS).write_text((repo / OPS).read_text().replace("SLOPE 1", "SLOPE 2"))
    git(repo, "commit", "-qam", "Steeper")
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / LAYOUT).touch()
    run = "python -c 'from torch import ops; assert ops.op(1) - ops.op(0) == 1'"
    later = search("--share", tmp_path / "full", run=run)
    assert later["guilty"] == git(repo, "rev-parse", "main") and "is not shared" in later.stderr


def test_a_check_waits_for_a_node_that_can_have_its_build():
    whereabouts = BuildLocations()
    held = {"maker": Holdings({"own", "both"}, {"both", "stored"}), "other": Holdings(set(), {"both", "stored"})}
    assert whereabouts.update(held) == {"own", "both", "stored"}
    seats = Seats([Seat("maker", ()), Seat("other", ())])
    assert seats.take(partial(whereabouts.nodes_for, "own")).node == "maker"
    assert seats.take(partial(whereabouts.nodes_for, "both")).node == "other"

    for id in ("both", "stored"):
        whereabouts.not_fetched(id, "other")
    assert whereabouts.update(held) == {"own", "both"} and whereabouts.nodes_for("both", seats.nodes) == {"maker"}
    seats.lose("maker")
    with pytest.raises(NotFetchedError):
        seats.take(partial(whereabouts.nodes_for, "own"))


def test_a_copy_of_a_repository_stands_alone_and_has_no_password(project, tmp_path):
    lab = project({}, commits=1, nightlies=False)
    borrower = tmp_path / "borrower"
    git(tmp_path, "clone", "-q", "--shared", lab.repo, borrower)
    git(borrower, "remote", "set-url", "origin", "https://me:hunter2@example.com/pytorch.git")
    cache = Cache()
    parcel = Parcel.of_repository(borrower, None)
    with received(cache, parcel.name, list(parcel.chunks(cache))) as copy:
        shutil.rmtree(lab.repo)
        assert git(copy, "rev-list", "--reverse", "main").split() == lab.shas
        assert git(copy, "config", "remote.origin.url") == "https://example.com/pytorch.git"
