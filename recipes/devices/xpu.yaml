kind: device
name: xpu
torch_device: xpu
variant: xpu
indexes:
  - https://download.pytorch.org/whl/nightly/xpu
  - https://download.pytorch.org/whl/xpu
proof: (torch.ones(8, device="xpu") * 2).sum().item() == 16
cards: for card in /sys/class/drm/renderD*/device; do grep -qx 0x8086 "$card/vendor" && echo "Intel $(cat "$card/device")"; done
driver: uname -r
visible_env: ZE_AFFINITY_MASK
compiler: icpx --version
gigabytes_per_job: {MAX_JOBS: 4}
build_env: {USE_XPU: "1", USE_CUDA: "0", USE_ROCM: "0"}
# A build, and a check on one, need oneAPI. A wheel brings its own runtime, which oneAPI's would shadow.
build_setup: &oneapi . "${ONEAPI_ROOT:-/opt/intel/oneapi}/setvars.sh" --force >/dev/null
run_build_setup: *oneapi
# XPU's CI copies its own model lists and tolerances over the runner's.
runner_files: {pinned: torch-xpu-ops, folder: .ci/benchmarks}
triton:
  repo: https://github.com/intel/intel-xpu-backend-for-triton.git
  pins: [.ci/docker/ci_commit_pins/triton-xpu.txt]
  source_folders: [".", python]
