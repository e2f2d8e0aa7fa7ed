# What differed in the third edition. A run that began under it goes on under it: see docs/formats.md.
kind: device
name: cuda
extends: cuda

after_build: null
builtin_check: null
