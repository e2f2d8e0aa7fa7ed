# What differed in the first edition. A run that began under it goes on under it: see docs/formats.md.
kind: project
name: pytorch
extends: pytorch

paths:
  pins:
    - third_party/xpu.txt
    - .ci/docker/triton*version.txt
    - "*/ci_commit_pins/triton*"
    - "*/ci_commit_pins/nccl*"
    - "*/ci_commit_pins/vision.txt"
    - "*/ci_commit_pins/audio.txt"
    - "*/ci_commit_pins/timm.txt"
    - "*/ci_commit_pins/huggingface*"
    - "*/ci_commit_pins/torchbench.txt"
    - "*/ci_commit_pins/torchao.txt"
  native:
    - torch/csrc/*
    - torch/lib/*
    - torch/_native/*
    - torch/_vendor/quack/*
    - functorch/csrc/*
  ignored:
    - test/*
    - docs/*
    - benchmarks/*
    - .ci/*
    - .circleci/*
    - .github/*
    - .devcontainer/*
    - .vscode/*
    - android/*
    - ios/*
    - functorch/benchmarks/*
    - functorch/docs/*
    - functorch/examples/*
    - functorch/notebooks/*
    - tools/linter/*
    - tools/test/*
    - tools/testing/*
    - tools/stats/*
    - "*.md"
    - CODEOWNERS
    - .lintrunner.toml
    - .flake8
    - mypy*.ini
    - pyrefly.toml
    - pytest.ini

wheel_build:
  tools:
    - {requirements: [setuptools, wheel]}
    - {if_file: CMakeLists.txt, requirements: [cmake, ninja, pyyaml, typing_extensions]}
  refetched: []
  staging:
    - dist
    - build/lib
    - build/lib.*
    - build/bdist.*
    - "*.egg-info"
    - torch/bin
    - torch/include
    - torch/share
    - torch/test
    - torch/lib/*.so*
    - torch/lib/*.a
    - torchgen/packaged
