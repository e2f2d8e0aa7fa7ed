kind: suite
name: timm_models
script: timm_models.py
lists: [timm_models_list.txt]
requirements: [pandas, scipy, psutil, tqdm, pyyaml]
companions: [timm, torchvision]
tolerance: 0.001
