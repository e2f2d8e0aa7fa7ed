kind: device
name: cuda
torch_device: cuda
variant: cu\d+
untagged_wheels: true
indexes:
  - https://download.pytorch.org/whl/nightly/cu130
  - https://download.pytorch.org/whl/nightly/cu128
  - https://download.pytorch.org/whl/nightly/cu126
  - https://download.pytorch.org/whl/cu130
  - https://download.pytorch.org/whl/cu128
  - https://download.pytorch.org/whl/cu126
  - https://download.pytorch.org/whl/cu124
  - https://download.pytorch.org/whl/cu121
  - https://download.pytorch.org/whl/cu118
proof: torch.cuda.is_available() and not getattr(torch.version, "hip", None)
cards: nvidia-smi --query-gpu=name --format=csv,noheader
driver: nvidia-smi --query-gpu=driver_version --format=csv,noheader
visible_env: CUDA_VISIBLE_DEVICES
compiler: nvcc --version
build_env: {USE_CUDA: "1", USE_XPU: "0", USE_ROCM: "0"}
triton:
  repo: https://github.com/triton-lang/triton.git
  pins: [.ci/docker/ci_commit_pins/triton.txt, .github/ci_commit_pins/triton.txt]
