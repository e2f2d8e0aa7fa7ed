# What differed in the third edition. A run that began under it goes on under it: see docs/formats.md.
kind: project
name: pytorch
extends: pytorch

paths:
  never_built: []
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

device_paths:
  - devices: [cpu, cuda, rocm, xpu]
    never_compiled: ["*.mm", "*.metal", "*.glsl"]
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
  optional_submodules: []
  kept: []
  ccache_env: [CMAKE_C_COMPILER_LAUNCHER, CMAKE_CXX_COMPILER_LAUNCHER, CMAKE_CUDA_COMPILER_LAUNCHER]
  refetched:
    - pins: [.ci/docker/ci_commit_pins/nccl*]
      paths: [third_party/nccl, build/nccl*, build/CMakeCache.txt]
    - pins: [third_party/nccl_ep/pin.txt]
      paths: [third_party/nccl-extensions, build/nccl_ep*, build/CMakeCache.txt]
    - pins: [third_party/eigen_pin.txt]
      paths: [third_party/eigen, build/CMakeCache.txt]
    - pins: [.ci/docker/aotriton_version.txt, .ci/docker/ci_commit_pins/aotriton.txt, cmake/External/aotriton.cmake]
      paths: [build/aotriton*, build/caffe2/aotriton*, torch/lib/aotriton.images, build/CMakeCache.txt]
