"""Digests of the toolchain: everything that affects a build, apart from its sources."""

import fnmatch
import os
import platform
import re
from contextlib import suppress

from bisect_tool import process
from bisect_tool.environments.setup import Setup
from bisect_tool.host import machine
from bisect_tool.model import digest
from bisect_tool.model.packages import name_of
from bisect_tool.recipe import Device, Project
from bisect_tool.recipe.schema import WheelBuild
from bisect_tool.recipe.stored_form import stored_form

# CI job metadata, such as BUILD_NUMBER and BUILD_SOURCEVERSION. These look like build flags but affect no build.
_JOB_VARIABLES = re.compile(r"BUILD_(ID|NUMBER|URL|TAG|DISPLAY_NAME|TIMESTAMP|BUILD\w+|SOURCE\w+)")
# Variables that point a compiler or CMake to other headers and libraries, or change a vendor compiler's output.
_SEARCH_VARIABLES = re.compile(
    r"CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|MKLROOT|ROCM_PATH|CUDA(FLAGS|CXX|HOSTCXX)|\w*NVCC\w*_FLAGS"
    r"|(CUDNN|NCCL|MAGMA|OpenBLAS)_(ROOT|ROOT_DIR|HOME|LIBRARY|LIB_DIR|INCLUDE_DIR)|ATEN_THREADING|MKL_THREADING"
)
# Libraries that a build uses if it finds them on the machine. A line of `ldconfig -p` ends in `=> PATH`.
_FOUND_LIBRARIES = re.compile(
    r"(?m)=> (\S*/lib(?:stdc\+\+|gomp|omp|numa|mpi|openblas|blas|lapack|mkl_rt|magma|cudnn|nccl|cusparseLt|cudss"
    r"|MIOpen|rccl)\.so\S*)$"
)


def build_settings(setup: Setup) -> str:
    """Returns a digest of everything that identifies a build, apart from its sources.

    It is part of the cache key, so changing its parts or their order makes existing cached builds unreachable.
    """
    project = setup.project
    device = setup.device
    procedure: list[object] = [
        project.build,
        stored_form(project.wheel_build),
        device.name,
        device.build_env,
        device.build_setup,
        device.before_build,
    ]
    if device.after_build and project.wheel_build:
        procedure.append(stored_form(device.after_build))
    if setup.own_packages and project.wheel_build:
        packages = _build_packages(project, project.wheel_build)
        procedure.append(setup.own_packages.versions_of(packages))
    return digest(
        procedure,
        stored_form(project.paths),
        setup.python.abi,
        _build_flags(project),
        _compiler_versions(device),
        _native_patches(setup),
        sorted(set(machine.cards(device))),
    )


def shared_settings(setup: Setup, settings: str) -> str:
    """Returns a digest of `settings` plus the system facts that differ between machines, such as libc and the linker.

    Machines share builds only if this digest matches, since a culprit and its parent must be built with the same
    toolchain.
    """
    searched = {name: value for name, value in os.environ.items() if _SEARCH_VARIABLES.fullmatch(name)}
    return digest(
        settings,
        setup.package,
        [patch.text for patch in setup.patches],  # all patches, since a build generates files from Python ones
        _system(),
        machine.toolkit(setup.device),  # the vendor's compiler may be found only after `build_setup`
        process.answer("ld --version | head -1; as --version | head -1; true"),
        _found_libraries(),
        searched,
        _processor_built_for(setup),
    )


def _system() -> list[str | None]:
    release: dict[str, str] = {}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
    return [platform.system(), platform.machine(), *platform.libc_ver(), release.get("ID"), release.get("VERSION_ID")]


def _found_libraries() -> list[str]:
    """Returns the libraries' file names with links resolved, so that the names include the versions."""
    paths = _FOUND_LIBRARIES.findall(process.answer("PATH=$PATH:/sbin ldconfig -p"))
    return sorted({os.path.basename(os.path.realpath(path)) for path in paths})


def _processor_built_for(setup: Setup) -> list[str | None]:
    """Returns the CPU model and instruction sets if -march=native or USE_NATIVE_ARCH ties the build to them."""
    flags = [_build_flags(setup.project), setup.device.build_env, stored_form(setup.project.wheel_build)]
    if not re.search(r"=native|NATIVE_ARCH", str(flags)):
        return []
    facts = machine.fingerprint(setup.device)
    return [facts.get("cpu"), facts.get("isa")]


def _build_flags(project: Project) -> dict[str, str]:
    """Returns the user's environment variables that affect the build, such as USE_CUDA."""
    if not project.wheel_build:
        return {}
    flags = {}
    for name, value in os.environ.items():
        is_flag = any(fnmatch.fnmatchcase(name, pattern) for pattern in project.wheel_build.flag_env)
        if is_flag and not _JOB_VARIABLES.fullmatch(name):
            flags[name] = value
    return flags


def _compiler_versions(device: Device) -> str:
    # The final `true` keeps the other compilers' output when one compiler is missing.
    queries = ["${CC:-cc} --version", "${CXX:-c++} --version", device.compiler or ":", "true"]
    return process.answer("; ".join(queries))


def _native_patches(setup: Setup) -> list[bytes]:
    kinds = setup.path_kinds()
    return [patch.text for patch in setup.patches if any(kinds.is_native(path) for path in patch.paths)]


def _build_packages(project: Project, recipe: WheelBuild) -> list[str]:
    """Returns the names of the packages whose versions can affect the built binaries."""
    rows = list(project.requirements)
    for step in recipe.tools:
        rows += step.requirements
    return [name_of(row) for row in rows]
