kind: device
name: cuda
torch_device: cuda
variant: cu\d+
untagged_wheels: true
indexes:
  - https://download.pytorch.org/whl/nightly
  - https://download.pytorch.org/whl
proof: not getattr(torch.version, "hip", None) and (torch.ones(8, device="cuda") * 2).sum().item() == 16
cards: nvidia-smi --query-gpu=name --format=csv,noheader
driver: nvidia-smi --query-gpu=driver_version --format=csv,noheader
visible_env: CUDA_VISIBLE_DEVICES
compiler: nvcc --version
architecture: nvidia-smi --query-gpu=compute_cap --format=csv,noheader
toolkit_version: release (\d+\.\d+)
variant_limits:
  - {architecture: '[56]\.\d', runtime: "<12.8"}
  - {architecture: '7\.[02]', runtime: "<13"}
  - {architecture: '8\.9|9\.0', runtime: ">=11.8"}
  - {architecture: '\d\d\.\d', runtime: ">=12.8"}
  - {architecture: '11\.\d', runtime: ">=13"}
  # A driver runs every runtime of its own major version, and older ones.
  - {driver: "<525", runtime: "<12"}
  - {driver: "<580", runtime: "<13"}
gigabytes_per_job: {MAX_JOBS: 4, FLASH_ATTENTION_MAX_JOBS: 16}
build_env: {USE_CUDA: "1", USE_XPU: "0", USE_ROCM: "0"}
# The second stage imports the torch that was just built, and embeds kernels in its libtorch_cuda.so.
after_build:
  if_file: tools/native_aot/build_stage2.py
  requirements: [nvidia-cutlass-dsl, apache-tvm-ffi]
  command: >-
    python -m zipfile -e dist/*.whl dist/unpacked &&
    PYTHONPATH="$PWD/dist/unpacked" python tools/native_aot/build_stage2.py --wheel dist/*.whl
# As PyTorch's benchmark runner has them, so that a model file fails as the same model does in a suite.
builtin_check:
  backends: {cudnn.allow_tf32: false, cuda.matmul.allow_tf32: false, cudnn.deterministic: true}
  inductor: {triton.cudagraphs: true}
triton:
  repo: https://github.com/triton-lang/triton.git
  pins: [.ci/docker/ci_commit_pins/triton.txt, .github/ci_commit_pins/triton.txt]
  source_folders: [".", python]
