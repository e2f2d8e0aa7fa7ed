# What differed in the second edition. A run that began under it goes on under it: see docs/formats.md.
kind: project
name: pytorch
extends: pytorch

device_paths: []
