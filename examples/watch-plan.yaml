# A plan for `bisect-acc watch`. docs/watch.md describes it.
cases:
  - {suite: timm_models}
  - {suite: torchbench, model: [resnet18, hf_T5], mode: [inference, training]}
  - {model: "hf:distilbert/distilgpt2", measure: [latency, compile_time]}
matrix:
  dtype: [float32, amp]
