# What differed in the third edition. A run that began under it goes on under it: see docs/formats.md.
kind: device
name: rocm
extends: rocm

builtin_check: null
