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
  "2.10": ">=3.10,<3.15"
  "2.15": ">=3.11,<3.15"
  "2.16": ">=3.11,<3.16"

# What torch.compile imports, although these versions' wheels do not require it.
undeclared:
  "<2.0.1": [filelock, jinja2]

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
  never_built:
    - "*.md"
    - "*.png"
    - "*/.gitignore"
    - torch/csrc/*/test/*.cpp
  native:
    - torch/csrc/*
    - torch/lib/*
    - torch/_native/*
    - torch/_vendor/quack/*
    - functorch/csrc/*
    - "*build_variables.bzl"  # the one Bazel file that CMake reads
  ignored:
    - test/*
    - aten/src/ATen/test/*
    - c10/test/*
    - c10/*/test/*
    - docs/*
    - benchmarks/*
    - scripts/*
    - .ci/*  # with the companions' pins, which a search holds at the bad end's
    - .circleci/*
    - .jenkins/*
    - .github/*
    - .devcontainer/*
    - .vscode/*
    - android/*
    - ios/*
    - functorch/benchmarks/*
    - functorch/docs/*
    - functorch/examples/*
    - functorch/notebooks/*
    - functorch/packaging/*
    - functorch/test/*
    - mypy_plugins/*
    - tools/dynamo/*
    - tools/linter/*
    - tools/test/*
    - tools/testing/*
    - tools/stats/*
    - CITATION*
    - CODEOWNERS
    - "*Dockerfile*"
    - .dockerignore
    - Makefile
    - docker.Makefile
    - .clang-*
    - .lintrunner.toml
    - "*.flake8"
    - ubsan.supp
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
    - .gitignore  # scikit-build-core leaves what it names out of the wheel, so it can be guilty
    - torch/_inductor/*.jinja
    - torch/_inductor/*.j2
    - torch/_inductor/script.ld
    - torch/_inductor/codegen/*.h
    - torch/_inductor/codegen/aoti_runtime/*.cpp
    - torch/_dynamo/*.json
    - torch/_export/serde/*.yaml
    - torch/_export/serde/*.thrift

# A change to what is `never_compiled` needs no build. One to what is `seldom_used` does, but is suspected less.
device_paths:
  - devices: [cpu, cuda, rocm, xpu]
    never_compiled: ["*.mm", "*.metal", "*.glsl", "*.glslt"]
    seldom_used: ["aten/*/mps/*", "aten/*/metal/*", "aten/*/vulkan/*", c10/metal/*, torch/csrc/mps/*]
  - devices: [cpu, xpu]  # ROCm compiles CUDA's sources too, after rewriting them
    never_compiled: ["*.cu"]
    seldom_used:
      - "*.cuh"
      - aten/*/cuda/*
      - aten/*/cudnn/*
      - c10/cuda/*
      - torch/csrc/cuda/*
      - torch/csrc/distributed/*NCCL*
      - "*/ci_commit_pins/nccl*"
      - third_party/cudnn_frontend
      - third_party/cutlass
      - third_party/flash-attention
  - devices: [cpu, cuda, xpu]
    never_compiled: ["*.hip"]
    seldom_used: ["aten/*/hip/*", "aten/*/miopen/*", "*aotriton*", third_party/aiter, third_party/composable_kernel]
  - devices: [cpu, cuda, rocm]
    seldom_used: ["aten/*/xpu/*", c10/xpu/*, torch/csrc/xpu/*]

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
  ccache_env: [CMAKE_C_COMPILER_LAUNCHER, CMAKE_CXX_COMPILER_LAUNCHER, CMAKE_CUDA_COMPILER_LAUNCHER,
               CMAKE_HIP_COMPILER_LAUNCHER]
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
  # The build clones these for itself, and .gitignore does not name them all.
  kept: [third_party/torch-xpu-ops, third_party/nccl, third_party/nccl-extensions, third_party/eigen]
  # The build fetches these only if they are absent, so they go when their pin moves.
  refetched:
    - pins: [third_party/xpu.txt]
      paths: [build/CMakeCache.txt]  # CMake moves the clone to the pin, but only while it configures
    - pins: [.ci/docker/ci_commit_pins/nccl*]
      paths: [third_party/nccl, build/nccl*, build/CMakeCache.txt]
    - pins: [third_party/nccl_ep/pin.txt]
      paths: [third_party/nccl-extensions, build/nccl_ep*, build/CMakeCache.txt]
    - pins: [third_party/eigen_pin.txt]
      paths: [third_party/eigen, build/CMakeCache.txt]
    - pins: [.ci/docker/aotriton_version.txt, .ci/docker/ci_commit_pins/aotriton.txt, cmake/External/aotriton.cmake]
      paths: [build/aotriton*, build/caffe2/aotriton*, torch/lib/aotriton.images, build/CMakeCache.txt]
  # Each is fetched only if one of these variables is on. Beside a variable is PyTorch's default.
  optional_submodules:
    - paths: [android/*, third_party/ios-cmake, third_party/onnx/*, third_party/protobuf/third_party/benchmark,
              third_party/protobuf/third_party/googletest]
    - paths: [third_party/googletest, third_party/benchmark]
      needed_with: {BUILD_TEST: true, BUILD_MOBILE_TEST: false}
    - paths: [third_party/cudnn_frontend, third_party/nccl/nccl]
      needed_with: {USE_CUDA: true}
    - paths: [third_party/cub, third_party/cutlass, third_party/flash-attention, third_party/NVTX]
      needed_with: {USE_CUDA: true, USE_ROCM: true}
    - paths: [third_party/aiter, third_party/composable_kernel]
      needed_with: {USE_ROCM: true}
    - paths: [third_party/gloo, third_party/tensorpipe]
      needed_with: {USE_DISTRIBUTED: true}
    - paths: [third_party/ideep]
      needed_with: {USE_MKLDNN: true, USE_XPU: true}
    - paths: [third_party/fbgemm]
      needed_with: {USE_FBGEMM: true, USE_CUDA: true, USE_ROCM: true}
      checked_inside: [third_party/asmjit, external/asmjit]
    - paths: [third_party/XNNPACK]
      needed_with: {USE_XNNPACK: true}
    - paths: [third_party/NNPACK, third_party/python-*]
      needed_with: {USE_NNPACK: true}
    - paths: [third_party/QNNPACK]
      needed_with: {USE_QNNPACK: true}
    - paths: [third_party/FXdiv, third_party/pthreadpool, third_party/gemmlowp/gemmlowp, third_party/neon2sse]
      needed_with: {USE_XNNPACK: true, USE_NNPACK: true, USE_QNNPACK: true, USE_PYTORCH_QNNPACK: true}
    - paths: [third_party/kineto/*]
      needed_with: {USE_KINETO: true}
    - paths: [third_party/ittapi]
      needed_with: {USE_ITT: true}
    - paths: [third_party/eigen]
      needed_with: {BUILD_CAFFE2: true, USE_EIGEN_SPARSE: false}
    - paths: [third_party/nlohmann]
      needed_with: {USE_DISTRIBUTED: true, USE_KINETO: true, USE_MKLDNN: true}
    - {paths: [third_party/onnx-tensorrt], needed_with: {USE_TENSORRT: false}}
    - {paths: [third_party/tbb], needed_with: {USE_TBB: false}}
    - {paths: [third_party/VulkanMemoryAllocator], needed_with: {USE_VULKAN: false}}
    - {paths: [third_party/zstd], needed_with: {USE_ZSTD: false}}

# For --commit-wheels ci.
ci:
  api: https://api.github.com
  repository: pytorch/pytorch
  artifact: https://gha-artifacts.s3.amazonaws.com/{repository}/{run}/{environment}/artifacts.zip
  # They run on each push to main. The first that has a fitting build is preferred.
  workflows: [inductor.yml, trunk.yml, pull.yml]
  build_workflow: _linux-build.yml
  environment_input: build-environment
  unsuitable: asan|tsan|debug|no-ops|libtorch|mobile|android|bazel|xla|executorch|onnx
  devices:
    cpu: {environments: 'linux-[a-z]+-(cpu-|aarch64-)?py3.*'}
    cuda: {environments: '.*-(?P<variant>cuda[\d.]+)-.*', architectures_input: cuda-arch-list}
    rocm:
      environments: .*-rocm.*
      cards: {gfx90a: 'mi2\d\d', gfx942: 'mi3[02]\d', gfx950: 'mi35\d', gfx1100: navi31}
    xpu: {environments: .*-xpu-.*}
  # These wheels expect their CI image's libraries. One that this machine lacks comes from a package.
  libraries:
    - {soname: 'libmkl_\w+\.so\.1', requirement: mkl==2021.4.0}
    - {soname: 'libmkl_\w+\.so\.2', requirement: "mkl>=2022,<2026"}
    - {soname: 'libmpi\.so\.40', requirement: openmpi}
    - {soname: 'libcudart\.so\.12', requirement: nvidia-cuda-runtime-cu12, folder: "{site}/nvidia/cuda_runtime/lib"}
    - {soname: 'libcupti\.so\.12', requirement: nvidia-cuda-cupti-cu12, folder: "{site}/nvidia/cuda_cupti/lib"}
    - {soname: 'libnvrtc\.so\.12', requirement: nvidia-cuda-nvrtc-cu12, folder: "{site}/nvidia/cuda_nvrtc/lib"}
    - {soname: 'libcublas(Lt)?\.so\.12', requirement: nvidia-cublas-cu12, folder: "{site}/nvidia/cublas/lib"}
    - {soname: 'libcufft\.so\.11', requirement: nvidia-cufft-cu12, folder: "{site}/nvidia/cufft/lib"}
    - {soname: 'libcusolver\.so\.11', requirement: nvidia-cusolver-cu12, folder: "{site}/nvidia/cusolver/lib"}
    - {soname: 'libcudart\.so\.13', requirement: nvidia-cuda-runtime==13.*, folder: &cu13 "{site}/nvidia/cu13/lib"}
    - {soname: 'libcupti\.so\.13', requirement: nvidia-cuda-cupti==13.*, folder: *cu13}
    - {soname: 'libnvrtc\.so\.13', requirement: nvidia-cuda-nvrtc==13.*, folder: *cu13}
    - {soname: 'libcublas(Lt)?\.so\.13', requirement: nvidia-cublas==13.*, folder: *cu13}
    - {soname: 'libcufft\.so\.12', requirement: nvidia-cufft==12.*, folder: *cu13}
    - {soname: 'libcusolver\.so\.12', requirement: nvidia-cusolver==12.*, folder: *cu13}
    # These have one soname under CUDA 12 and 13.
    - {soname: 'libcurand\.so\.10', environments: cuda12, requirement: nvidia-curand-cu12, folder: "{site}/nvidia/curand/lib"}
    - {soname: 'libcurand\.so\.10', environments: cuda13, requirement: nvidia-curand==10.*, folder: *cu13}
    - {soname: 'libcusparse\.so\.12', environments: cuda12, requirement: nvidia-cusparse-cu12, folder: "{site}/nvidia/cusparse/lib"}
    - {soname: 'libcusparse\.so\.12', environments: cuda13, requirement: nvidia-cusparse==12.*, folder: *cu13}
    - {soname: 'libcudnn\.so\.9', environments: cuda12, requirement: nvidia-cudnn-cu12==9.*, folder: "{site}/nvidia/cudnn/lib"}
    - {soname: 'libcudnn\.so\.9', environments: cuda13, requirement: nvidia-cudnn-cu13==9.*, folder: "{site}/nvidia/cudnn/lib"}
    - {soname: 'libnccl\.so\.2', environments: cuda12, requirement: nvidia-nccl-cu12, folder: "{site}/nvidia/nccl/lib"}
    - {soname: 'libnccl\.so\.2', environments: cuda13, requirement: nvidia-nccl-cu13, folder: "{site}/nvidia/nccl/lib"}
    - {soname: 'libcusparseLt\.so\.0', environments: cuda12, requirement: nvidia-cusparselt-cu12, folder: "{site}/nvidia/cusparselt/lib"}
    - {soname: 'libcusparseLt\.so\.0', environments: cuda13, requirement: nvidia-cusparselt-cu13, folder: "{site}/nvidia/cusparselt/lib"}
    - {soname: 'libnvshmem_host\.so\.3', environments: cuda12, requirement: nvidia-nvshmem-cu12, folder: "{site}/nvidia/nvshmem/lib"}
    - {soname: 'libnvshmem_host\.so\.3', environments: cuda13, requirement: nvidia-nvshmem-cu13, folder: "{site}/nvidia/nvshmem/lib"}
    - {soname: 'libcufile\.so\.0', environments: cuda12, requirement: nvidia-cufile-cu12, folder: "{site}/nvidia/cufile/lib"}
    - {soname: 'libcufile\.so\.0', environments: cuda13, requirement: nvidia-cufile, folder: *cu13}

pinned:
  torch-xpu-ops:
    path: third_party/xpu.txt
    repo: https://github.com/intel/torch-xpu-ops.git

# In --good NAME=REF, these names may be a submodule's, past or present. Any other is a package's, unless --repo has it.
submodules: [aiter, benchmark, composable_kernel, cpp-httplib, cpuinfo, cub, cudnn-frontend, cudnn_frontend, cutlass,
             eigen, fbgemm, fbjni, flash-attention, flatbuffers, fmt, foxi, fp16, fxdiv, gemmlowp, gloo, googletest,
             ideep, ittapi, json, kineto, kleidiai, mimalloc, mslk, nccl, nlohmann, nnpack, nvtx, onnx,
             opentelemetry-cpp, peachpy, pocketfft, protobuf, psimd, pthreadpool, pybind11, python-peachpy, qnnpack,
             sleef, tbb, tensorpipe, vulkanmemoryallocator, xnnpack, zstd]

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
  torchao:
    repo: https://github.com/pytorch/ao.git
  torchbench:
    repo: https://github.com/pytorch/benchmark.git
    pins: [.ci/docker/ci_commit_pins/torchbench.txt, .github/ci_commit_pins/torchbench.txt]

# What comes with torch although its wheel does not name it: newer ones ask for these through cuda-toolkit.
followers: [nvidia-cuda-*, nvidia-cublas*, nvidia-cufft*, nvidia-cufile*, nvidia-curand*, nvidia-cusolver*,
            nvidia-cusparse*, nvidia-nvjitlink*, nvidia-nvtx*]

# What --test gets, if it can be had: these, and what the test imports, at the versions in the last list that has them.
tests:
  helpers: [pytest, expecttest, hypothesis, psutil, pyyaml, parameterized]
  requirement_files: [requirements.txt, .ci/docker/requirements-ci.txt]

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
    config: {split_reductions: "False"}  # the runner overrides the variable
  - name: no CUDA graphs
    devices: [cuda, rocm]
    config: {triton.cudagraphs: "False"}
  - name: the operator on the CPU
    devices: [xpu]
    inductor: false
    env: {PYTORCH_XPU_FALLBACK_OP: "{operator}"}
