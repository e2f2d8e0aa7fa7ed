"""Several cases over one set of environments, on this machine and on a Ray cluster."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from launch import TOOL
from standin import NATIVE_BUG, OPS, PYTHON_BUG, change
from test_endurance import until

from bisect_tool.host.machine import cores

CAUSES = [5, 5, 21, 12, 21]


@pytest.fixture
def batch(project):
    lab = project({5: NATIVE_BUG, 12: PYTHON_BUG, 21: change(OPS, "SLOPE 1", "SLOPE 2")})
    op = "from torch import ops"
    checks = {
        5: f"{op}; assert ops.op(0) == 0",
        21: f"{op}; assert ops.op(1) - ops.op(0) == 1",
        12: "import torch.compiler as c; assert c.FACTOR == 1",
    }
    cases = [
        {"run": f"echo check $(nproc) $MIGRAPHX_MARK >>'{lab.ledger}'; python -c '{checks[cause]}' {n}"}
        for n, cause in enumerate(CAUSES)
    ]
    cases.insert(2, {"model": "absent.py"})
    (lab.root / "plan.json").write_text(json.dumps({"good": lab.shas[0], "bad": {"pytorch": "main"}, "cases": cases}))
    expected = [lab.shas[cause] for cause in CAUSES]
    return (
        lab,
        ["triage", lab.root / "plan.json", *lab.places, "--out", lab.root / "out"],
        [*expected[:2], None, *expected[2:]],
    )


@pytest.mark.slow
def test_cases_share_builds_and_one_error_stops_no_other(batch, tool):
    lab, flags, expected = batch
    ran = tool(*flags)
    results = ran["results"]
    assert (ran.code, [result["guilty"] for result in results], results[2]["status"]) == (1, expected, "error")
    assert (results[1]["builds"], results[5]["builds"]) == (0, 0) and lab.count("build") <= 8
    assert (lab.root / "out" / "06-run" / "guilty_commit.log").read_text().startswith(expected[5])
    assert f"{expected[0][:12]} Commit 5 (#505)  (2 cases)" in ran.stderr
    spent = lab.ledger.read_text()
    assert [result["guilty"] for result in tool(*flags)["results"]] == expected
    assert lab.ledger.read_text() == spent


@pytest.mark.skipif(len(cores()) < 2, reason="needs two cores")
@pytest.mark.slow
def test_jobs_each_get_cores_of_their_own(batch, tool, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    lab, flags, expected = batch
    assert [result["guilty"] for result in tool(*flags, "--jobs", 2)["results"]] == expected
    assert lab.count(str(len(cores()) // 2)) == lab.count("check") and lab.count("build") <= 8


@pytest.mark.slow
def test_a_ray_cluster_gives_the_same_answers_when_a_worker_is_killed(batch, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every node on loopback
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    lab, flags, expected = batch
    small = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
    with tempfile.TemporaryDirectory() as folder:  # a short path, for Ray's sockets
        # Without this file the head asks the clouds' metadata services where it runs, even with usage statistics off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        for name, value in {"RAY_TMPDIR": folder, "HOME": folder, "RAY_AUTH_TOKEN": secrets.token_hex(32)}.items():
            monkeypatch.setenv(name, value)
        cluster = cluster_utils.Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
        try:
            workers = [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
            command = [*TOOL, *map(str, flags), "--cluster", cluster.address, "--steady", "--json"]
            env = os.environ | {"MIGRAPHX_MARK": "carried"}  # the workers were started without it
            run = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=sys.stderr, env=env)
            until(lambda: lab.count("check") >= 12 or run.poll() is not None)
            cluster.remove_node(workers[0], allow_graceful=False)
            results = json.loads(run.communicate(timeout=600)[0])["results"]
        finally:
            cluster.shutdown()
    assert [result["guilty"] for result in results] == expected
    assert lab.count("check") <= sum(result["checks"] for result in results) + 1
    assert lab.count("carried") == lab.count("check")
