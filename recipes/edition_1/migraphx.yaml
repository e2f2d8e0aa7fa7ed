# What differed in the first edition. A run that began under it goes on under it: see docs/formats.md.
kind: check
name: migraphx
extends: migraphx
unsupported: '(?i)(unknown|unrecognized|invalid) (flag|option|argument)'
