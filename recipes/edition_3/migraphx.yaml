# What differed in the third edition. A run that began under it goes on under it: see docs/formats.md.
kind: check
name: migraphx
extends: migraphx

dtypes:
  int8: [--int8]
tolerances:
  int8: {rms_tol: "0.08", atol: "0.04", rtol: "0.04"}
