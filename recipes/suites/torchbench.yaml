kind: suite
name: torchbench
script: torchbench.py
lists: [torchbench_models_list.txt, all_torchbench_models_list.txt, ci_expected_accuracy/*torchbench*.csv]
requirements: [pandas, scipy, psutil, tqdm, pyyaml, pip, wheel]
# TorchBench's detectron2 imports pkg_resources, which setuptools 82 dropped.
constraints: [setuptools<82]
companions: [torchvision, torchaudio]
# PyTorch's CI installs its own pins of these over TorchBench's.
pinned_over: [timm, transformers]
tolerance: 0.0001
checkout:
  companion: torchbench
  link: torchbenchmark
  models: [torchbenchmark/models, torchbenchmark/canary_models]
  requirement_files: [requirements.txt]
  installer: install.py
  installer_flags: {torchbenchmark/canary_models: [--canary]}
  system_libraries:
    - requirement: opencv-python
      models: detectron2_.*|doctr_.*|sam(_fast)?|yolov3|Background_Matting|LearningToPaint
      sonames: [libGL.so.1, libglib-2.0.so.0]
