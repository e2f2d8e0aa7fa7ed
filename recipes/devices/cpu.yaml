kind: device
name: cpu
torch_device: cpu
variant: cpu
indexes:
  - https://download.pytorch.org/whl/nightly/cpu
  - https://download.pytorch.org/whl/cpu
gigabytes_per_job: {MAX_JOBS: 2}
build_env: {USE_CUDA: "0", USE_XPU: "0", USE_ROCM: "0"}
