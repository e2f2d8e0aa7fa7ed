# What differed in the third edition. A run that began under it goes on under it: see docs/formats.md.
kind: suite
name: torchbench
extends: torchbench

pinned_over: []
