kind: check
name: migraphx
command: ["{driver}", verify, "--{target}", --onnx, "{model}"]
options:
  driver: build/bin/migraphx-driver
  target: gpu
  rms_tol: null
  atol: null
  rtol: null
arguments:
  rms_tol: [--rms-tol, "{rms_tol}"]
  atol: [--atol, "{atol}"]
  rtol: [--rtol, "{rtol}"]
  batch_size: [--batch, "{batch_size}"]
# There is no int8: `verify` accepts --int8, but runs the model in float32 all the same.
dtypes:
  float32: []
  float16: [--fp16]
  bfloat16: [--bf16]
# By the precision that the model computes in. Older drivers chose by the output's type, which stays float32.
tolerances:
  float32: {rms_tol: "0.001", atol: "0.001", rtol: "0.001"}
  float16: &half {rms_tol: "0.08", atol: "0.04", rtol: "0.04"}
  bfloat16: *half
threshold: rms_tol
# A mismatch exits 0, and may be followed by the line of success.
fails: 'FAILED:'
passes: verification passed successfully
# It exits 0 on a flag that it lacks, too.
unsupported: "Invalid input to|wasn't expected"
figures:
  error: '(?:RMS Error|\berror): (\S+)'
  max_diff: 'Max diff: (\S+)'
with_data:
  command: [env, PYTHONPATH=build/lib, python3, tools/test_runner.py, "{inputs}", --target, "{target}", --atol, "{atol}", --rtol, "{rtol}"]
  fails: '(?m)FAILED|Failed: [1-9]'
  passes: '(?m)Failed: 0'
