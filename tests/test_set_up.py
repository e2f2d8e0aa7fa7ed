"""What a suite model needs beside torch: its requirements, its installer and its native companions."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from indexes import dated_index
from packing import use_real_build_tools
from standin import NATIVE_BUG, PYTHON_BUG, both, change, commit_trees, git, make_wheel, write

from bisect_tool.cache import Cache
from bisect_tool.check.signature import package_remedy
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.environments.wheels.companion_wheels import CompanionWheels
from bisect_tool.host.interpreter import Interpreter
from bisect_tool.recipe import Recipes

VERSIONS = "import importlib.metadata as m; print('has', *sorted(f'{d.name}-{d.version}' for d in m.distributions()))\n"


def search(tool, lab, *flags):
    ends = ["--good", lab.shas[0], "--bad", "main"]
    return tool("--model", "alexnet", *ends, *lab.places, "--steady", "--out", "out", *flags)


def installed(result):
    assert result["verdict"] == "pass", result.stdout
    return set(Path(result["log"]).read_text().partition("\nhas ")[2].partition("\n")[0].split())


def zoo(folder, files, start=1772323200):
    models = {f"torchbenchmark/models/{name}/__init__.py": VERSIONS for name in ("alexnet", "resnet18")}
    sha = commit_trees(folder, [("The zoo", {**models, **files})], start=start)[0]
    git(folder, "reset", "-q", "--hard")
    return sha


@pytest.mark.parametrize(
    ("committed", "requirements", "expected"),
    [
        # Before 2024-06 it pinned an old numpy.
        (1700000000, "numpy==1.0  # as the wheels\niopath\n", {"numpy-1.0", "iopath-1.0", "setuptools-1.0"}),
        # As new as the bad end, when setuptools had lost pkg_resources.
        (1772323200, "iopath\n", {"numpy-2.0", "iopath-2.0", "setuptools-81.0"}),
        # Newer than the bad end: its own packages are too, but not the numpy that torch was compiled against.
        (1790000000, "iopath>=3\n", {"numpy-2.0", "iopath-3.0", "setuptools-81.0"}),
    ],
)
@pytest.mark.slow
def test_a_zoos_requirements_are_resolved_with_ours_as_of_their_date(
    project, tool, index, serve, monkeypatch, tmp_path, committed, requirements, expected
):
    dates = {"numpy-2.0": "2024-06-16", "numpy-3.0": "2026-06-01", "iopath-1.0": "2023-01-01"}
    dates |= {"iopath-2.0": "2025-01-01", "iopath-3.0": "2026-06-01"}
    dates |= {"setuptools-81.0": "2026-02-06", "setuptools-82.0": "2026-02-08"}
    for name in dates:
        make_wheel(index, *name.split("-"))
    dated_index(serve, monkeypatch, index, dates)
    pin = zoo(tmp_path / "zoo", {"requirements.txt": requirements}, start=committed)
    lab = project({0: write(".github/ci_commit_pins/torchbench.txt", pin)}, commits=2, per_day=2)
    flags = ["check", "--at", "main", *lab.places, "--model"]
    first = tool(*flags, "alexnet", "--repo", f"torchbench={tmp_path / 'zoo'}")
    assert expected <= installed(first)

    second = tool(*flags, "resnet18", "--torchbench", tmp_path / "zoo")
    assert installed(second) == installed(first)
    assert "set-up: installing" in first.stderr and "set-up: installing" not in second.stderr


def test_the_advice_for_a_missing_module_names_a_package_that_has_it():
    assert package_remedy("pkg_resources", own_environment=False).endswith("--with 'setuptools<82'")
    assert "`pip install pandas`" in package_remedy("pandas", own_environment=True)


def test_a_canary_model_is_installed(project, tool, tmp_path):
    installer = (
        "import sys, sysconfig\nassert sys.argv[1:] == ['sparrow', '--canary']\n"
        "open(sysconfig.get_path('purelib') + '/feathers.py', 'w')\n"
    )
    zoo(tmp_path / "zoo", {"install.py": installer, "torchbenchmark/canary_models/sparrow/__init__.py": ""})
    runner = "benchmarks/dynamo/torchbench.py"
    lab = project({0: write(runner, "import feathers\nprint('cpu eval sparrow\\npass')\n")}, commits=2)
    result = tool("check", "--at", lab.shas[0], *lab.places, "--model", "sparrow", "--torchbench", tmp_path / "zoo")
    assert result["verdict"] == "pass", result.stdout


def test_what_an_installer_adds_is_held_for_the_whole_search(project, tool, index, tmp_path):
    use_real_build_tools(index)
    make_wheel(index, "fvcore", "1.0")
    newer = make_wheel(tmp_path / "later", "fvcore", "2.0")
    installer = (
        "import shutil, subprocess, sys\n"
        "subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'fvcore'])\n"
        f"shutil.copy({str(newer)!r}, {str(index)!r})\n"
    )
    zoo(tmp_path / "zoo", {"install.py": installer})
    lab = project({}, commits=2, per_day=2)
    flags = [*lab.places, "--model", "alexnet", "--torchbench", tmp_path / "zoo", "--out", "out"]
    assert ["fvcore-1.0" in installed(tool("check", "--at", lab.shas[at], *flags)) for at in (0, 2)] == [True, True]


@pytest.mark.parametrize("day", ["02", "04"])
@pytest.mark.slow
def test_an_installer_that_fails_over_one_torch_costs_only_that_torch(project, tool, day):
    lab = project({4: PYTHON_BUG})
    torchbench = lab.torchbench()
    (torchbench / "install.py").write_text(f"import torch.version as v\nassert '202603{day}' not in v.__version__\n")
    result = search(tool, lab, "--torchbench", torchbench)
    assert result["guilty"] == lab.shas[4]
    assert any(f"dev202603{day}+cpu was set aside: installing alexnet failed" in note for note in result["notes"])
    assert not any(probe["verdict"] == "skip" for probe in result["probes"])


def test_an_installer_that_fails_everywhere_is_an_error_before_any_build(project, tool):
    lab = project({4: PYTHON_BUG}, commits=8)
    torchbench = lab.torchbench()
    (torchbench / "install.py").write_text(
        "import sys\nprint('URLError: no route to the weights', file=sys.stderr)\n"
        "raise RuntimeError('Failed to complete setup')\n"
    )
    result = search(tool, lab, "--torchbench", torchbench)
    assert (result["status"], lab.count("build")) == ("error", 0) and "no route to the weights" in result["error"]


def test_an_installer_that_fails_over_every_build_ends_the_building(project, tool):
    lab = project({13: NATIVE_BUG}, per_day=24)
    torchbench = lab.torchbench()
    (torchbench / "install.py").write_text("import torch.version as v\nassert 'git' not in v.__version__\n")
    result = search(tool, lab, "--torchbench", torchbench)
    assert (result["status"], lab.count("build")) == ("range", 3) and lab.shas[13] in result["suspects"]
    assert result["notes"][0].startswith("No build could be set up")


def test_set_up_is_shown_and_is_no_part_of_the_estimate(project, tool):
    lab = project({2: PYTHON_BUG}, commits=2, per_day=2)
    torchbench = lab.torchbench()
    (torchbench / "install.py").write_text("import time\ntime.sleep(1)\n")
    result = search(tool, lab, "--torchbench", torchbench)
    assert "set-up: installing alexnet" in result.stderr
    firsts = {probe["base"]: probe for probe in reversed(result["probes"])}
    assert all(1 <= probe["install_seconds"] <= probe["setup_seconds"] for probe in firsts.values())
    assert all(probe["install_seconds"] == 0 for probe in result["probes"] if probe not in firsts.values())


AUDIO_SETUP = """
import os, setuptools, cmake, ninja, torch.version as v
assert os.environ["USE_CUDA"] == "0" and "TOOLKIT" not in os.environ
assert "20260302" not in v.__version__, "this torch is too new"
setuptools.setup(name="torchaudio", version="1", py_modules=[])
"""


@pytest.mark.slow
def test_a_companion_is_built_over_a_wheel_without_the_toolkit_and_a_failure_is_a_skip(project, tool, index, tmp_path):
    use_real_build_tools(index)
    for name in ("cmake", "ninja"):
        make_wheel(index, name, "1.0")
    audio = commit_trees(tmp_path / "audio", [("one", {"setup.py": AUDIO_SETUP})])[0]
    lab = project({0: write(".github/ci_commit_pins/audio.txt", audio)}, commits=2, per_day=2)
    (tmp_path / "cpu.yaml").write_text("kind: device\nextends: cpu\nbuild_setup: export TOOLKIT=1\n")
    flags = [*lab.places, "--model", "alexnet", "--torchbench", lab.torchbench(source=VERSIONS)]
    flags += ["--repo", f"torchaudio={tmp_path / 'audio'}", "--recipe", tmp_path / "cpu.yaml"]
    assert "torchaudio-1" in installed(tool("check", "--at", lab.shas[0], *flags, env={"USE_CUDA": "1"}))
    failed = tool("check", "--at", lab.shas[2], *flags)
    assert (
        failed.code == 125 and "building torchaudio failed: AssertionError: this torch is too new" in failed["remedy"]
    )


CMAKE_SETUP = """
import os, setuptools
from setuptools.command.build_ext import build_ext

class Build(build_ext):
    def run(self):
        raise SystemExit(os.environ["TROUBLE"])

extension = setuptools.Extension("_torchaudio", [])
setuptools.setup(name="torchaudio", version="1", py_modules=["torchaudio"], ext_modules=[extension], cmdclass={"build_ext": Build})
"""


@pytest.mark.slow
def test_torchaudio_goes_without_its_extension_only_where_cmake_cannot_configure_it(project, tool, index, tmp_path):
    use_real_build_tools(index)
    for name in ("cmake", "ninja"):
        make_wheel(index, name, "1.0")
    audio = commit_trees(tmp_path / "audio", [("one", {"setup.py": CMAKE_SETUP, "torchaudio.py": ""})])[0]
    lab = project({0: write(".github/ci_commit_pins/audio.txt", audio)}, commits=1)
    flags = [
        "check",
        "--at",
        lab.shas[0],
        *lab.places,
        "--model",
        "alexnet",
        "--repo",
        f"torchaudio={tmp_path / 'audio'}",
    ]
    flags += ["--torchbench", lab.torchbench(source="import torchaudio")]
    broken = tool(*flags, env={"TROUBLE": "CMake Error at install.cmake:9 (file):\n  cannot copy it"})
    assert "building torchaudio failed: cannot copy it" in broken["remedy"]
    no_toolkit = tool(*flags, env={"TROUBLE": "-- Configuring incomplete, errors occurred!"})
    assert no_toolkit["verdict"] == "pass" and "without its extension" in no_toolkit.stderr


def test_a_torchaudio_that_names_no_torch_serves_builds_too_but_an_old_one_never_does(project, tool):
    lab = project({1: NATIVE_BUG}, commits=3, per_day=3)
    flags = ["check", "--at", lab.shas[0], *lab.places, "--model", "alexnet"]
    flags += ["--torchbench", lab.torchbench(source=VERSIONS)]
    make_wheel(lab.wheels, "torchaudio", "0.3.0+cpu")
    assert not any(name.startswith("torchaudio") for name in installed(tool(*flags)))
    make_wheel(lab.wheels, "torchaudio", "2.11.0+cpu")
    make_wheel(lab.wheels, "torchaudio", "2.11.1+cu130")
    assert "torchaudio-2.11.0+cpu" in installed(tool(*flags))
    built = tool(*flags, "--at", lab.shas[1])
    assert "torchaudio-2.11.0+cpu" in Path(built["log"]).read_text() and lab.count("build") == 1


def findings(report, state="missing"):
    return {one["name"]: one["detail"] for one in json.loads(report.stdout)["findings"] if one["state"] == state}


def test_doctor_finds_what_would_stop_the_run(project, tool, index, tmp_path):
    pins = write(".github/ci_commit_pins/torchbench.txt", zoo(tmp_path / "zoo", {}))
    lab = project({0: both(pins, write(".github/ci_commit_pins/vision.txt", "0" * 40))}, commits=2, per_day=2)
    flags = ["doctor", *lab.places, "--python", sys.executable, "--repo", f"torchbench={tmp_path / 'zoo'}", "--model"]
    assert tool(*flags, "resnet18")["ok"]
    assert "no suite has a model lenard_jonez_xyz" in findings(tool(*flags, "lenard_jonez_xyz"))["model"]
    assert "no such folder" in findings(tool(*flags, "resnet18", "--repo", "torchvision=/no/such/path"))["torchvision"]
    assert "absent-package" in findings(tool(*flags, "resnet18", "--with", "absent-package"))["packages"]
    ends = ["--good", lab.shas[0], "--bad", "main", "--repo", f"torchvision={tmp_path / 'zoo'}"]
    assert "pin of torchvision" in findings(tool(*flags, "resnet18", *ends))["companions"]
    report = tool(*flags, "resnet81", env={"CXX": "absent-c++"})
    assert (report.code, set(findings(report))) == (1, {"compiler", "model"})
    assert "bisect-runs" not in os.listdir(tmp_path)


def test_a_name_that_the_pinned_zoo_lacks_is_refused_before_any_set_up(project, tool, tmp_path):
    lab = project({0: write(".github/ci_commit_pins/torchbench.txt", zoo(tmp_path / "zoo", {}))}, commits=2)
    result = search(tool, lab, "--model", "lenard_jonez_xyz", "--repo", f"torchbench={tmp_path / 'zoo'}")
    assert result.refused("no suite has a model lenard_jonez_xyz")


@pytest.mark.parametrize("row", ["torchvision", "TorchVision==9"])
def test_with_brings_the_native_companion_that_fits(project, tool, row):
    lab = project({}, commits=2, per_day=2)
    for day in ("01", "02"):
        needs = [f"torch==2.50.0.dev202603{day}"]
        make_wheel(lab.wheels, "torchvision", f"0.65.0.dev202603{day}+cpu", requires=needs)
    run = "python -c 'import torchvision; assert \"20260301\" in torchvision.VERSION'"
    result = tool("check", "--at", lab.shas[0], *lab.places, "--run", run, "--with", row)
    assert result["verdict"] == "pass", result.stdout
    assert ("only the name counts" in result.stderr) == ("==" in row)


@pytest.mark.parametrize(("flags", "expected"), [([], "2.0"), (["--with", "transformers==3.0"], "3.0")])
@pytest.mark.slow
def test_pytorchs_pin_of_transformers_is_installed_over_torchbenchs(project, tool, index, tmp_path, flags, expected):
    use_real_build_tools(index)
    for version in ("1.0", "2.0", "3.0"):
        make_wheel(index, "tokenizers", version)
        make_wheel(index, "transformers", version, requires=[f"tokenizers=={version}"])
    installer = "import subprocess, sys\nsubprocess.check_call([sys.executable, '-m', 'pip', 'install', '-r', 'requirements.txt'])\n"
    zoo(tmp_path / "zoo", {"requirements.txt": "transformers==1.0\n", "install.py": installer})
    lab = project(
        {0: write(".ci/docker/ci_commit_pins/huggingface-requirements.txt", "transformers==2.0\n")}, commits=1
    )
    result = tool(
        "check", "--at", lab.shas[0], *lab.places, "--model", "alexnet", "--torchbench", tmp_path / "zoo", *flags
    )
    assert {f"transformers-{expected}", f"tokenizers-{expected}"} <= installed(result)


NO_LIBGL = "raise ImportError('libGL.so.1: cannot open shared object file: No such file or directory')"


def test_a_run_names_the_system_library_that_a_model_lacks_and_builds_nothing(project, tool):
    lab = project({4: PYTHON_BUG}, commits=8)
    result = search(tool, lab, "--torchbench", lab.torchbench(source=NO_LIBGL))
    assert "apt-get install libgl1" in result["error"] and lab.count("build") == 0


def test_doctor_names_the_system_library_that_a_model_will_lack(project, tool, index, tmp_path):
    make_wheel(index, "opencv-python", "1.0")
    zoo(tmp_path / "zoo", {"requirements.txt": "opencv-python\n"})
    needs = {"requirement": "opencv-python", "models": "alex.*", "sonames": ["libc.so.6", "libnowhere.so.1"]}
    recipe = {"kind": "suite", "extends": "torchbench", "checkout": {"system_libraries": [needs]}}
    (tmp_path / "suite.yaml").write_text(json.dumps(recipe))
    flags = [*project({}, commits=1).places, "--torchbench", tmp_path / "zoo", "--recipe", tmp_path / "suite.yaml"]
    found = tool("doctor", *flags, "--model", "alexnet")
    assert found.code == 1 and "this machine lacks libnowhere.so.1;" in found["findings"][-1]["detail"]


@pytest.fixture
def python_without_headers(tmp_path):
    hide = "import sysconfig; sysconfig.get_config_vars().update(INCLUDEPY='/nowhere', installed_base='/nowhere')\n"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (next((tmp_path / "bare").glob("lib/*/site-packages")) / "hide.pth").write_text(hide)
    return tmp_path / "bare"


def test_a_model_is_refused_at_once_without_pythons_headers(project, tool, python_without_headers):
    lab = project({4: PYTHON_BUG}, commits=8)
    result = search(tool, lab, "--torchbench", lab.torchbench(), "--python", python_without_headers)
    assert result.refused("Python.h", "python3-dev") and lab.count("check") == 0


def test_doctor_names_pythons_missing_headers(tool, python_without_headers):
    found = tool("doctor", "--model", "timm:resnet18", "--python", python_without_headers)
    assert {"name": "headers", "state": "missing"}.items() <= found["findings"][-2].items()


def test_a_command_that_finds_no_python_h_is_no_failure_of_a_commit(project, tool):
    lab = project({}, commits=8)
    result = tool(*lab.flags(run="echo '#include <Python.h>' | cc -nostdinc -I. -xc -c -"))
    assert result["status"] == "error" and "python3-dev" in result["error"]


def test_a_torch_from_before_2_0_gets_what_it_imports_without_requiring(project, tool, index):
    for name in ("filelock", "jinja2"):
        make_wheel(index, name, "1.0")
    lab = project({0: change("setup.py", "2.50.0a0", "2.0.0a0")}, commits=1, nightlies=False)
    assert tool("check", *lab.places, "--at", "main", "--run", "python -c 'import filelock, jinja2'").code == 0


@pytest.mark.parametrize(("release", "gets_the_wheel"), [("2.14.0", False), ("2.15.0", True)])
def test_a_build_gets_torchvisions_wheel_only_if_its_own_version_satisfies_it(tmp_path, release, gets_the_wheel):
    make_wheel(tmp_path / "wheels", "torchvision", "0.29.0+cpu", requires=["torch>=2.14.0"])
    recipes, python = Recipes(), Interpreter.at(sys.executable)
    setup = Setup(recipes.project, recipes.device("cpu"), python, tmp_path, tmp_path)
    setup = replace(setup, wheel_sources=(str(tmp_path / "wheels"),), variant="cpu", oldest_release=release)
    assert bool(CompanionWheels(setup, Installer(Cache(), python)).for_torch("torchvision", None)) == gets_the_wheel


def test_doctor_examines_a_test_as_it_does_a_model(project, tool):
    lab = project({}, commits=1)
    found = tool("doctor", *lab.places, "--python", sys.executable, "--test", "test/test_absent.py")
    assert found.code == 1 and "test_absent.py" in found.stdout
