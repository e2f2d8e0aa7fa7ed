kind: suite
name: huggingface
script: huggingface.py
lists: [huggingface_models_list.txt, ci_expected_accuracy/*huggingface*.csv]
requirements: [pandas, scipy, psutil, tqdm, pyyaml]
companions: [transformers]
tolerance: 0.001
