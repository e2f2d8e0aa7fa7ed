"""--commit-wheels, with a template and with a CI service."""

import json
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from ci_service import ENVIRONMENT, PYTHON, WORKFLOW, CiService, archive, workflow
from indexes import handler
from packaging.version import Version
from standin import NATIVE_BUG, PYTHON_BUG, both, commit_trees, make_wheel, write

from bisect_tool import github
from bisect_tool.cache import Cache
from bisect_tool.environments.commit_wheels.ci_artifacts import supply_libraries
from bisect_tool.environments.commit_wheels.ci_environments import environments_at, suits
from bisect_tool.environments.wheels.variants import Accelerator
from bisect_tool.environments.wheels.wheel_index import Wheel
from bisect_tool.history.repository import Repository
from bisect_tool.recipe import Recipes

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the build environments here are x86's")

HAS_CI = write(WORKFLOW, workflow(f"linux-jammy-py{PYTHON}-clang18-asan", ENVIRONMENT))


def small(project, edits):
    """Nightlies at its ends, commits 0 and 4."""
    return project(edits, commits=4, per_day=4)


def wheel_of(lab, index, folder=None, flags="", built_from=None):
    """In a folder of its own."""
    sha = lab.shas[index]
    version = f"2.50.0a0+git{sha[:7]}"
    lab.publish(lab.shas[index if built_from is None else built_from], version, flags)
    folder = (folder or lab.root / "ci") / sha
    folder.mkdir(parents=True)
    return Path(shutil.move(next(lab.wheels.glob(f"torch-{version}-*")), folder))


def by_default(lab, service, more="", bad=-1):
    """The flags of a search without --wheels, in which the nightlies' index is a folder."""
    device = lab.root / "cpu.yaml"
    device.write_text(json.dumps({"kind": "device", "name": "cpu", "extends": "cpu", "indexes": [str(lab.wheels)]}))
    flags = [word for word in lab.flags(bad=bad) if word not in ("--wheels", lab.wheels)]
    return [*flags, "--recipe", device, "--recipe", service.recipe(lab.root, more)]


@pytest.mark.slow
def test_a_listed_pair_convicts_and_holds_once_the_server_has_lost_it(project, tool, serve):
    # The commit also changes what torch requires, so its parent must pass with those packages too.
    lab = small(project, {3: both(NATIVE_BUG, write("needs.txt", "pillow"))})
    files = {f"/{lab.shas[index]}/": wheel_of(lab, index) for index in (1, 2, 3)}

    def answer(path):
        folder, _, name = path.rpartition("/")
        wheel = files.get(f"{folder}/")
        if wheel and not name:
            return f'<a href="{wheel.name}">{wheel.name}</a>'
        return wheel.read_bytes() if wheel and name == wheel.name else None

    template = serve(handler(answer)).replace("//", "//me:hunter2@") + "/{sha}/"
    found = tool(*lab.flags(), "--commit-wheels", template)
    assert (found["guilty"], found["evidence"], lab.count("build")) == (lab.shas[3], "exact", 0)
    assert any(probe["aside"].startswith("dependencies:commit-wheel") for probe in found["probes"])
    texts = [path.read_text() for path in (lab.root / "out").rglob("*") if path.is_file()]
    assert not any("hunter2" in text for text in (*texts, found.stdout, found.stderr))

    again = tool(*shlex.split(found["reproduce"])[1:])
    assert again.code == 1 and lab.shas[3][:7] in again["version"]

    files.clear()
    work = lab.ledger.read_text()
    assert tool(*lab.flags(), "--commit-wheels", template)["guilty"] == lab.shas[3]
    assert lab.ledger.read_text() == work


def test_a_repackaged_wheel_and_another_commits_convict_nobody(project, tool):
    lab = small(project, {2: write("test/a.py", ""), 3: NATIVE_BUG})
    wheel_of(lab, 2, built_from=1)
    shutil.copytree(wheel_of(lab, 3).parent, lab.root / "ci" / lab.shas[1])
    found = tool(*lab.flags(), "--commit-wheels", lab.root / "ci" / "{sha}", "--max-builds", "0")
    assert found["status"] == "range" and "limit on builds" in found["notes"][0]
    on_wheels = {(probe["commit"], probe["rung"]) for probe in found["probes"] if probe["base_kind"] == "commit-wheel"}
    assert (lab.shas[2], "overlay") in on_wheels
    [stored] = (lab.root / "out" / "commit-wheels").iterdir()
    assert lab.shas[1] not in stored.read_text()


def test_bad_templates_and_needless_flags_are_named(project, tool):
    lab = project({1: PYTHON_BUG}, commits=1, nightlies=False)
    assert tool(*lab.flags(), "--commit-wheels", "wheels/").refused("--commit-wheels", "{sha}")
    assert tool(*lab.flags(), "--commit-wheels", "s3://wheels/{sha}").refused("--commit-wheels", "http")
    ran = tool(*lab.flags(), "--commit-wheels", "ci", "--no-wheels", "--dry-run")
    assert "--commit-wheels have no effect with --no-wheels" in ran.stderr + ran.stdout


def linked_to_a_library(lab, index):
    """Flags for a wheel that needs a library of its CI image's. The index gets a package that has it."""
    library = lab.root / "libmkl_core.so.2"
    command = ["cc", "-shared", f"-Wl,-soname,{library.name}", "-x", "c", "/dev/null", "-o", library]
    subprocess.run(command, check=True)
    make_wheel(index, "mkl", "2024.2.0", {f"mkl-2024.2.0.data/data/lib/{library.name}": library.read_bytes()})
    shutil.move(library, index.parent)  # its own path has a space
    return f"-Wl,--no-as-needed {index.parent / library.name}"


def test_ci_is_tried_by_default_and_gets_the_libraries_that_it_expects(project, tool, serve, index, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "for-another-host")
    lab, service = small(project, {0: HAS_CI, 3: NATIVE_BUG}), CiService(serve)
    flags = linked_to_a_library(lab, index)
    # A pull request's run of the parent has other sources, and an older run has expired.
    service.add(lab.shas[2], archive(wheel_of(lab, 2, lab.root / "pull", built_from=3)), event="pull_request")
    service.add(lab.shas[2], None)
    for position in (2, 3):
        service.add(lab.shas[position], archive(wheel_of(lab, position, flags=flags)))

    found = tool(*by_default(lab, service))
    assert (found["guilty"], found["evidence"], lab.count("build")) == (lab.shas[3], "exact", 0)
    assert found["reproduce"].endswith("--commit-wheels ci")
    assert not any(token or "asan" in path for path, token in service.requests)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("rate limit", "set GITHUB_TOKEN"),
        ("expiry", "Not every commit has a wheel"),
        ("no network", "cannot reach GitHub's API"),
        ("import", "libmkl_core.so.2: cannot open"),
        ("python", "with Python 3.1, not"),
    ],
)
@pytest.mark.slow
def test_trouble_with_ci_leads_to_a_note_and_a_build(project, tool, serve, index, trouble, said):
    has_ci = write(WORKFLOW, workflow("linux-jammy-py3.1-gcc11")) if trouble == "python" else HAS_CI
    lab, service = project({0: has_ci, 1: NATIVE_BUG}, commits=1, per_day=1), CiService(serve)
    wheel = wheel_of(lab, 1, flags=linked_to_a_library(lab, index))
    service.add(lab.shas[1], None if trouble == "expiry" else archive(wheel))
    service.is_rate_limited = trouble == "rate limit"
    if trouble == "no network":
        service.api = serve(HangingUp)
    # Builds are slow, so only one of these goes on to make them.
    builds = 2 if trouble == "import" else 0
    found = tool(*by_default(lab, service, "  libraries: []\n"), "--max-builds", builds)
    assert said in " ".join(found["notes"]) and lab.count("build") == builds
    assert found["guilty"] == lab.shas[1] if builds else "limit on builds" in found["notes"][0]


def test_a_passing_fault_of_githubs_does_not_end_the_look_ups(project, tool, serve):
    lab, service = small(project, {0: HAS_CI, 3: NATIVE_BUG}), CiService(serve)
    for position in (2, 3):
        service.add(lab.shas[position], archive(wheel_of(lab, position)))
    service.faults = [502]
    assert (tool(*by_default(lab, service))["guilty"], lab.count("build")) == (lab.shas[3], 0)


def test_the_bots_look_ups_carry_its_token(monkeypatch):
    monkeypatch.setattr(github, "_bots_token", None)
    github.use_token("out-of-the-environment")
    assert (
        github.client_at(Recipes().project.ci.api).session.headers["Authorization"] == "Bearer out-of-the-environment"
    )


@pytest.mark.parametrize("cuda", ["12", "13"])
def test_a_cuda_wheel_from_ci_gets_nvshmem(tmp_path, cuda):
    site = tmp_path / f"lib/python{PYTHON}/site-packages"
    (site / "torch/lib").mkdir(parents=True)
    library = ["cc", "-shared", "-xc", "/dev/null", "-xnone", "-Wl,--no-as-needed", "-o"]
    subprocess.run([*library, tmp_path / "gone.so", "-Wl,-soname,libnvshmem_host.so.3"], check=True)
    subprocess.run([*library, site / "torch/lib/libtorch_nvshmem.so", tmp_path / "gone.so"], check=True)
    wheel = Wheel("torch.whl", Version("2.14.0"), "", index=f"linux-jammy-cuda{cuda}.0-py3.12")
    assert supply_libraries(wheel, tmp_path, "torch", Recipes().project.ci.libraries) == [f"nvidia-nvshmem-cu{cuda}"]


class HangingUp(handler(None)):
    def do_GET(self):
        self.close_connection = True


def test_ci_is_not_asked_for_a_python_cause_or_where_wheels_are_named(project, tool, serve):
    edits = {0: HAS_CI, 1: PYTHON_BUG, 2: NATIVE_BUG}
    lab, service = project(edits, commits=2), CiService(serve)
    assert tool(*by_default(lab, service, bad=1))["guilty"] == lab.shas[1]
    named = tool(*lab.flags(), "--recipe", service.recipe(lab.root), "--max-builds", "0")
    assert named["status"] == "range" and not service.requests


BUILDS = [
    "linux-jammy-py3.9-gcc11-build",
    "linux-jammy-py3.10-clang18-asan",
    "linux-jammy-aarch64-py3.10",
    "${{ matrix.name }}",
    ("linux-jammy-cuda12.8-py3.10-gcc11-sm86", {"cuda-arch-list": "8.6"}),
    ("linux-jammy-cuda13.2-py3.12-gcc11-sm80", {"cuda-arch-list": "8.0;9.0a"}),
    "linux-noble-xpu-n-py3.10",
    "linux-noble-rocm-py3.11-mi350",
    "linux-noble-rocm-py3.12-mi300",
]


@pytest.mark.parametrize(
    ("device", "card", "driver", "endings"),
    [
        ("cpu", "", None, ["gcc11-build"]),
        ("cuda", "8.9", "580", ["sm86", "sm80"]),
        ("cuda", "8.9", "570", ["sm86"]),
        ("cuda", "9.0", "580", ["sm80"]),
        ("cuda", "7.5", "580", []),
        ("rocm", "gfx942", None, ["mi300"]),
        ("xpu", "", None, ["xpu-n-py3.10"]),
    ],
)
def test_a_build_environment_must_suit_the_card_and_the_driver(tmp_path, device, card, driver, endings):
    files = {WORKFLOW: workflow(*BUILDS), ".github/workflows/trunk.yml": "jobs: [", ".github/workflows/pull.yml": "7"}
    [sha] = commit_trees(tmp_path / "repo", [("Workflows", files)])
    ci = Recipes().project.ci
    here = Accelerator(Recipes().device(device), tuple(card.split()), driver and Version(driver))
    with Repository.open(str(tmp_path / "repo"), Cache()) as repository:
        names = [one.name for one in environments_at(repository, sha, ci) if suits(one, ci, here)]
    assert len(names) == len(endings) and all(map(str.endswith, names, endings))
