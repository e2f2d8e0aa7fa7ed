kind: project
name: pytorch
repo: https://github.com/pytorch/pytorch.git
package: torch
modules: [torch, torchgen, functorch]
nightly_branch: nightly
version_file: version.txt
runner: benchmarks/dynamo
requirements: [numpy, setuptools]

# The interpreters that torch.compile supports, from each release on.
pythons:
  "2.0": ">=3.8,<3.11"
  "2.1": ">=3.8,<3.12"
  "2.4": ">=3.8,<3.13"
  "2.5": ">=3.9,<3.13"
  "2.6": ">=3.9,<3.14"
  "2.9": ">=3.10,<3.14"
  "2.10": ">=3.10"
  "2.15": ">=3.11"

# The first list that matches decides, and a path that matches none is native. `*` also matches `/`.
paths:
  pins:
    - third_party/xpu.txt
    - .ci/docker/triton*version.txt
    - "*/ci_commit_pins/triton*"
    - "*/ci_commit_pins/nccl*"
    - .ci/docker/aotriton_version.txt
    - "*/ci_commit_pins/aotriton.txt"
    - "*/ci_commit_pins/rocm-composable-kernel.txt"
    - .ci/docker/common/install_mkl.sh
  native:
    - torch/csrc/*
    - torch/lib/*
    - torch/_native/*
    - torch/_vendor/quack/*
    - functorch/csrc/*
    - "*build_variables.bzl"  # the one Bazel file that CMake reads
  ignored:
    - test/*
    - docs/*
    - benchmarks/*
    - scripts/*
    - .ci/*  # with the companions' pins, which a search holds at the bad end's
    - .circleci/*
    - .github/*
    - .devcontainer/*
    - .vscode/*
    - android/*
    - ios/*
    - functorch/benchmarks/*
    - functorch/docs/*
    - functorch/examples/*
    - functorch/notebooks/*
    - tools/linter/*
    - tools/test/*
    - tools/testing/*
    - tools/stats/*
    - "*.md"
    - CODEOWNERS
    - .lintrunner.toml
    - .flake8
    - mypy*.ini
    - pyrefly.toml
    - pytest.ini
    - "*.pyi.in"
    - "*.bzl"
    - "*.bazel"
    - "*.BUILD"
    - .bazel*
    - WORKSPACE
  overlay:
    - torch/*.py
    - torch/*.pyi
    - functorch/*.py
    - torch/_inductor/*.jinja
    - torch/_inductor/script.ld
    - torch/_inductor/codegen/*.h
    - torch/_inductor/codegen/aoti_runtime/*.cpp
    - torch/_dynamo/*.json
    - torch/_export/serde/*.yaml
    - torch/_export/serde/*.thrift

wheel_build:
  requirement_files: [requirements.txt, requirements-build.txt]
  tools:
    - {requirements: [setuptools, wheel]}
    - {if_file: CMakeLists.txt, requirements: [cmake, ninja, pyyaml, typing_extensions]}
    # A field that numpy 2 hid. The commit's date sees to this too, but not every index gives dates.
    - if_file: torch/csrc/utils/tensor_numpy.cpp
      containing: (?s)\A(?!.*PyDataType_ELSIZE).*->elsize
      requirements: [numpy<2]
    # The MKL of the commit's own wheels. Without it, Inductor does not pack float32 linear layers under freezing.
    - if_file: cmake/Modules/FindMKL.cmake
      version: {file: .ci/docker/common/install_mkl.sh, pattern: 'MKL_VERSION="?([\d.]+)', default: "2022.2.1"}
      requirements:
        - mkl-static=={version}; platform_machine == "x86_64"
        - mkl-include=={version}; platform_machine == "x86_64"
  # The first that fits is used. setup.py outlives the move to scikit-build-core, but only as a shim.
  frontends:
    - if_file: pyproject.toml
      containing: (?m)^build-backend\s*=\s*["'](?!setuptools)
      requirements: [build]
      command: python -m build --wheel --no-isolation
    - if_file: setup.py
      command: python setup.py bdist_wheel
    - requirements: [build]
      command: python -m build --wheel --no-isolation
  env:
    BUILD_TEST: "0"
    CMAKE_POLICY_VERSION_MINIMUM: "3.5"
  ccache_env: [CMAKE_C_COMPILER_LAUNCHER, CMAKE_CXX_COMPILER_LAUNCHER, CMAKE_CUDA_COMPILER_LAUNCHER]
  unset_env: [PYTORCH_BUILD_VERSION, PYTORCH_BUILD_NUMBER]
  # Variables that change the binaries, and so are part of their name in the cache.
  flag_env: [USE_*, BUILD_*, CMAKE_*, TORCH_*_ARCH_LIST, PYTORCH_ROCM_ARCH, DEBUG, REL_WITH_DEB_INFO, BLAS,
             CC, CXX, CFLAGS, CXXFLAGS, CPPFLAGS, LDFLAGS, CUDA_HOME, _GLIBCXX_USE_CXX11_ABI]
  # Files are copied into these and never removed, so each build starts without them.
  staging:
    - dist
    - build/lib/torch  # build/lib itself holds CMake's libraries, and without them everything is linked again
    - build/lib/torchgen
    - build/lib/functorch
    - build/lib.*
    - build/bdist.*
    - "*.egg-info"
    - torch/bin
    - torch/include
    - torch/share
    - torch/test
    - torch/lib/*.so*
    - torch/lib/*.a
    - torchgen/packaged
  # The build fetches these only if they are absent, so they go when their pin moves.
  refetched:
    - pins: [.ci/docker/ci_commit_pins/nccl*]
      paths: [third_party/nccl, build/nccl*, build/CMakeCache.txt]
    - pins: [third_party/nccl_ep/pin.txt]
      paths: [third_party/nccl-extensions, build/nccl_ep*, build/CMakeCache.txt]
    - pins: [third_party/eigen_pin.txt]
      paths: [third_party/eigen, build/CMakeCache.txt]
    - pins: [.ci/docker/aotriton_version.txt, .ci/docker/ci_commit_pins/aotriton.txt, cmake/External/aotriton.cmake]
      paths: [build/aotriton*, build/caffe2/aotriton*, torch/lib/aotriton.images, build/CMakeCache.txt]

pinned:
  torch-xpu-ops:
    path: third_party/xpu.txt
    repo: https://github.com/intel/torch-xpu-ops.git

# Packages beside torch that a suite can ask for. Pins moved between folders, so both are tried.
companions:
  torchvision:
    native: true
    requirements: [pillow]
    numbering: {ours: "0.15", torch: "2.0"}
    any_torch_from: "2.14"
    build_requirements: [ninja]
    repo: https://github.com/pytorch/vision.git
    pins: [.ci/docker/ci_commit_pins/vision.txt, .github/ci_commit_pins/vision.txt]
  torchaudio:
    native: true
    numbering: {ours: "2.0", torch: "2.0"}
    any_torch_from: "2.11"
    build_requirements: [cmake, ninja]
    # Its GPU kernels need the vendor's toolkit, and its codecs download their own sources.
    build_env: {USE_CUDA: "0", USE_ROCM: "0", BUILD_SOX: "0", USE_FFMPEG: "0", CMAKE_POLICY_VERSION_MINIMUM: "3.5"}
    # Even so, a GPU wheel's TorchConfig.cmake insists on the toolkit. torchaudio imports without its extension.
    python_only_if: Configuring incomplete
    repo: https://github.com/pytorch/audio.git
    pins: [.ci/docker/ci_commit_pins/audio.txt, .github/ci_commit_pins/audio.txt]
  timm:
    repo: https://github.com/huggingface/pytorch-image-models.git
    pins: [.ci/docker/ci_commit_pins/timm.txt, .github/ci_commit_pins/timm.txt]
  transformers:
    repo: https://github.com/huggingface/transformers.git
    pins:
      - .ci/docker/ci_commit_pins/huggingface-requirements.txt
      - .ci/docker/ci_commit_pins/huggingface.txt
      - .github/ci_commit_pins/huggingface.txt
  torchbench:
    repo: https://github.com/pytorch/benchmark.git
    pins: [.ci/docker/ci_commit_pins/torchbench.txt, .github/ci_commit_pins/torchbench.txt]

# What `--model LIBRARY:NAME` needs.
libraries:
  timm: [timm, torchvision]
  hf: [transformers]
  torchvision: [torchvision]

# What --explain tries as workarounds. `config` names settings of torch._inductor.config.
switches:
  - name: no freezing, and so no conv-bn folding
    freezing_off: true
    env: {TORCHINDUCTOR_FREEZING: "0"}
  - name: no vectorisation
    devices: [cpu]
    env: {ATEN_CPU_CAPABILITY: default}
  - name: no pattern matcher
    config: {pattern_matcher: "False"}
  - name: no layout optimisation
    env: {TORCHINDUCTOR_LAYOUT_OPTIMIZATION: "0"}
  - name: round as eager does
    env: {TORCHINDUCTOR_EMULATE_PRECISION_CASTS: "1"}
  - name: no split reductions
    devices: [cuda, rocm, xpu]
    env: {TORCHINDUCTOR_SPLIT_REDUCTIONS: "0"}
  - name: the operator on the CPU
    devices: [xpu]
    inductor: false
    env: {PYTORCH_XPU_FALLBACK_OP: "{operator}"}
