import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_module_recipe_and_template(tmp_path):
    for name in ("bisect_tool", "recipes"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    sources = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, capture_output=True
    )
    shipped = zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))).namelist()
    assert sources <= {name.replace("bisect_tool/recipes/", "recipes/") for name in shipped}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("example", ["workflow.yml", "watch.yml"])
def test_actionlint_accepts_the_example_workflow_with_the_action(tmp_path, example):
    workflow = tmp_path / ".github" / "workflows" / "bot.yml"
    workflow.parent.mkdir(parents=True)
    workflow.write_text((ROOT / "examples" / example).read_text().replace("OWNER/bisect-acc@main", "./"))
    shutil.copy(ROOT / "action.yml", tmp_path)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
def test_the_cluster_extra_brings_what_a_ray_url_needs():
    builder = pytest.importorskip("ray.client_builder")
    assert builder.ClientBuilder("127.0.0.1:1").address == "127.0.0.1:1"  # it raises without Ray's client
