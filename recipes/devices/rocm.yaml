kind: device
name: rocm
torch_device: cuda
variant: rocm[\d.]+
indexes:
  - https://download.pytorch.org/whl/nightly
  - https://download.pytorch.org/whl
proof: torch.version.hip and (torch.ones(8, device="cuda") * 2).sum().item() == 16
cards: rocm_agent_enumerator | grep -v gfx000
driver: cat /sys/module/amdgpu/version
visible_env: HIP_VISIBLE_DEVICES
compiler: hipcc --version
architecture: rocm_agent_enumerator | grep -v gfx000
toolkit_version: 'HIP version: (\d+\.\d+)'
variant_limits:
  - {architecture: gfx942, runtime: ">=6.0"}
  - {architecture: 'gfx120[01]', runtime: ">=6.3"}
  - {architecture: 'gfx950|gfx115[01]', runtime: ">=7.0"}
gigabytes_per_job: {MAX_JOBS: 4}
build_env: {USE_ROCM: "1", USE_CUDA: "0", USE_XPU: "0"}
before_build: python tools/amd_build/build_amd.py
# build_amd.py reads or rewrites these, so a commit's own copy cannot be laid over ROCm binaries.
native_paths:
  - torch/utils/hipify/*
  - torch/_inductor/codegen/wrapper.py
  - torch/_inductor/codegen/cpp_wrapper_*.py
# As PyTorch's benchmark runner has them, so that a model file fails as the same model does in a suite.
builtin_check:
  backends: {cudnn.allow_tf32: false, cuda.matmul.allow_tf32: false, cudnn.deterministic: true}
  inductor: {triton.cudagraphs: true}
triton:
  repo: https://github.com/triton-lang/triton.git
  pins: [.ci/docker/ci_commit_pins/triton-rocm.txt, .ci/docker/ci_commit_pins/triton.txt]
  source_folders: [".", python]
