kind: device
name: rocm
torch_device: cuda
variant: rocm[\d.]+
indexes:
  - https://download.pytorch.org/whl/nightly/rocm7.1
  - https://download.pytorch.org/whl/nightly/rocm7.0
  - https://download.pytorch.org/whl/nightly/rocm6.4
  - https://download.pytorch.org/whl/rocm7.1
  - https://download.pytorch.org/whl/rocm7.0
  - https://download.pytorch.org/whl/rocm6.4
  - https://download.pytorch.org/whl/rocm6.2
proof: torch.cuda.is_available() and torch.version.hip
cards: rocm_agent_enumerator | grep -v gfx000
driver: cat /sys/module/amdgpu/version
visible_env: HIP_VISIBLE_DEVICES
compiler: hipcc --version
build_env: {USE_ROCM: "1", USE_CUDA: "0", USE_XPU: "0"}
before_build: python tools/amd_build/build_amd.py
# build_amd.py reads or rewrites these, so a commit's own copy cannot be laid over ROCm binaries.
native_paths:
  - torch/utils/hipify/*
  - torch/_inductor/codegen/wrapper.py
  - torch/_inductor/codegen/cpp_wrapper_*.py
triton:
  repo: https://github.com/triton-lang/triton.git
  pins: [.ci/docker/ci_commit_pins/triton-rocm.txt, .ci/docker/ci_commit_pins/triton.txt]
