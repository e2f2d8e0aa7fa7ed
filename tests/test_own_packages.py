"""--own-packages: a machine that has everything installed, and no index."""

import subprocess
import sys

import pytest
import uv
from standin import NATIVE_BUG, both, make_wheel, write

SCRIPT = "import tester, torch.compiler\ndef main():\n    return torch.compiler.compiled(1) != 1\n"


@pytest.fixture
def own(tmp_path, index):
    """An environment with the given wheels in it, after which the index is empty."""

    def make(*wheels):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
        install = [uv.find_uv_bin(), "pip", "install", "-qn", "--no-index", "--python", tmp_path / "env/bin/python"]
        subprocess.run([*install, *wheels], check=True)
        for wheel in index.iterdir():
            wheel.unlink()
        return ["--python", tmp_path / "env"]

    return make


def runner_wheel(folder, version):
    entry_points = {f"tester-{version}.dist-info/entry_points.txt": "[console_scripts]\ntester = tester:main\n"}
    return make_wheel(folder, "tester", version, {"tester.py": SCRIPT, **entry_points})


def test_checks_and_builds_get_the_users_packages_but_the_tested_torch(project, tool, own, tmp_path):
    needs = both(write("requirements.txt", "helper\n"), write("generate.py", "import helper\n"))
    lab = project({0: needs, 3: NATIVE_BUG}, commits=4, nightlies=False)
    other_torch = make_wheel(
        tmp_path / "more", "torch", "1.0", {"torch/__init__.py": "raise SystemExit('wrong torch')"}
    )
    flags = [
        *lab.flags(run="tester"),
        *own(runner_wheel(tmp_path / "more", "1"), make_wheel(tmp_path / "more", "helper", "1"), other_torch),
    ]
    assert "--own-packages" in tool(*flags)["error"]

    result = tool(*flags, "--own-packages")
    assert result["guilty"] == lab.shas[3] and result["reproduce"].endswith("--own-packages")
    assert "set-up: resolving" not in result.stderr


def test_observations_do_not_outlive_a_change_of_the_users_packages(project, tool, own, tmp_path):
    lab = project({}, commits=2, per_day=2)
    flags = [
        *lab.flags(run="python -c 'import tester; exit(1)'"),
        *own(runner_wheel(tmp_path / "more", "1")),
        "--own-packages",
    ]
    logs = [tool(*flags)["probes"][0]["log"], tool(*flags)["probes"][0]["log"]]
    info = next(tmp_path.glob("env/lib/*/site-packages/tester-1.dist-info/METADATA"))
    info.write_text(info.read_text().replace("Version: 1\n", "Version: 2\n"))
    assert logs[0] == logs[1] != tool(*flags)["probes"][0]["log"]


def test_no_wheel_index_is_asked_and_the_advice_is_to_install(project, tool, own, index):
    lab = project({}, commits=1, nightlies=False)
    flags = ["--repo", lab.repo, "--good", "main~1", "--bad", "main", *own(next(index.iterdir())), "--own-packages"]
    (lab.root / "cpu.yaml").write_text("kind: device\nextends: cpu\nindexes: [/no/such/index]\n")
    flags += ["--recipe", lab.root / "cpu.yaml"]
    assert tool(*flags, "--run", "python -c 'import cv2'").refused("`pip install opencv-python-headless`")
    assert tool(*flags, "--run", "true", "--with", "pandas").refused("install them yourself")
