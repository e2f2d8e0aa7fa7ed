# What the words of a report mean.
#
# Unless a section says otherwise, an entry is a regular expression, or a list of them, for whole words, in text that
# is in lower case and has spaces for its punctuation: `Ratio (New/Old)` is `ratio new old`, and `doesn't` is `doesn t`.
# Where two entries match at one place, the first wins.

settings:
  suite:
    torchbench: torch ?bench
    huggingface: hugging ?face
    timm_models: timm
  mode:
    inference: inference|infer|eval
    training: training|train
  dtype:
    amp_bf16: (amp|autocast) (bf16|bfloat16)|(bf16|bfloat16) (amp|autocast)
    amp_fp16: (amp|autocast) (fp16|float16)|(fp16|float16) (amp|autocast)
    amp: amp
    float32: fp32|float32
    bfloat16: bf16|bfloat16
    float16: fp16|float16|half precision
    # The tool cannot run these: see `unsupported`.
    qat: (int8 )?qat|quanti[sz]ation aware( training)?
    dynamic_int8: dynamic quant\w*
    fp8: fp8|float8
    int4: int4
    int8: int8|ptq|pt2e|(static|post training) quant\w*
  device:
    none: host( (cpu|is|intel|xeon))+|(align\w*|consistent|in line|parity) with (cuda|cpu)
    cpu: cpus?|xeon
    cuda: cuda|nvidia|g?[abhv][12]00|a10g?|l40s?|rtx|a[456]000|h20|t4|tesla|geforce
    xpu: xpu|pvc|bmg|lnl|ptl|arl|[ab][57][578]0|b[567]0|max 1[15][05]0|arc|intel gpus?
    rocm: rocm|mi[23]\d\dx?|amd gpus?
    mps: mps
  threads:
    single: single thread(s|ed)?|single core
    multiple: multi(ple)? ?thread(s|ed)?
  shape:
    static: static
    dynamic: dynamic
  wrapper:
    cpp: (cpp|c) ?wrapper
    default: (default|python)( wrapper|(?= cpp wrapper))
  backend:
    aot_inductor: aot ?inductor|aoti
    inductor: inductor
  max_autotune:
    "true": max ?autotun(e|ing)
  channels_last:
    "true": channels last

# What a cell may say for a setting, beside the words above.
abbreviations: {inf: inference, hf: huggingface, tb: torchbench, st: single, mt: multiple}
# A report that speaks of the first and never of the second is about uncompiled runs.
execution:
  none: (than|vs|versus|match\w*|from|with|to|against) (the )?eager
  eager: eager(?= (mode|eval|inference|train|perf|latency))
  compiled: \w*inductor|compil\w+|aoti?|export\w*|triton
# A value that is a form of another, which it then replaces.
forms: {aot_inductor: inductor, amp_bf16: amp, amp_fp16: amp, rocm: cuda, qat: int8, dynamic_int8: int8}
# Values that no case can have, by their names in a message.
unsupported:
  dtype: {qat: QAT, dynamic_int8: dynamic quantization, fp8: fp8, int4: int4}
  backend: {jit: TorchScript}
# Hints that settle nothing by themselves.
signs:
  accelerator:
    none: (is )?cuda (available|runtime version|used to build|module loading|none)|rocm used to build|gpu models and|cudnn version|no cuda
    any: gpus?|cuda|xpu|rocm|mps|triton|cudnn|cublas|nccl|sycl|l4|fp16|float16
  quantization: quant(i[sz]\w+)?
  # A model that is named beside one of these is a suite's.
  suites: dashboard|hud
  crash:
    - \w+errors?|\w*exceptions?|traceback|crash\w*|seg ?faults?|segmentation|abort\w*|raise[sd]|throws|hangs?|assert\w*
    - fails? to|following error|errors? (out|message)
  # A crash, unless the report also speaks of a wrong result.
  error:
    none: error logs?|(relative|absolute|max|numerical) error
    any: errors?
  wrong_result: wrong|incorrect\w*|differs?|different (results?|outputs?|values?|numbers)|mismatch\w*|nans?
  # In a title: what is wrong is that the program gets through.
  missing_error: (fails? to|not|t|no longer|never|should) (raise|throw|trigger|fire|error)s?|(no|missing) (error|exception)
# A title with one of the first, and none of the second, is about a run that breaks and not about its figure.
outcomes:
  breakage: fail\w*|crash\w*|\w*errors?|broken?|out of memory|oom
  worsening: regress\w*|drop\w*|degrad\w*
# As in a wheel's version, after the plus.
wheel_devices:
  cpu: cpu
  cuda: cu\d+|cuda
  xpu: xpu
  rocm: rocm\d*

# What can regress. The first entry holds phrases that only look like the others.
measures:
  none:
    - (out of|shared|illegal|invalid|pinned) memory
    - memory (access|format|layout|corruption)
    - (at|during) compile time
    - (each|every|this|first|same|second) time
    - run ?time error
    - perf(ormance)? (nightly|dashboard|test nightly)
  compile_time:
    - compil(e|ation|ing) (times?|latency)
    - slow(er)? (to compile|compil(e|ation))
    - (compil(ation|ing)|compiles) (\w+ ){0,3}(slow|slower|longer)
    - longer to compile
    - cold start
  memory: (peak )?mem(ory)?|compression( ratio)?|vram
  graph_breaks: graph ?breaks?
  recompiles: recompil\w+|unique graphs
  latency: latency|throughput|speed ?ups?|speed(?= (regress|drop))|slow(er|s|ed|ness| ?downs?)?|tokens (per )?s(ec|econd)?
  # These leave open which figure it is.
  performance: perf(ormance)?
  accuracy: acc(uracy)?|mismatch\w*|(wrong|incorrect|different) (results?|outputs?|values?|numbers)|rmse

# Which way a figure is better, by the words of its heading.
better:
  higher: speed ?ups?|throughput|compression|qps|fps|speed|(samples|tokens|images|img|it) (per )?s(ec|econd)?
  lower: latency|latencies|times?|ms|us|s|sec(ond)?s?|mem(ory)?|[gm]i?b|graph ?breaks?|recompil\w+|unique graphs

# Words that put a ref, a setting or a model on one side. A verdict says how it fares, and a role which run it was.
marks:
  none:
    - (forward|backward|compiler|fx|graph|fusion|this|the|a) pass
    - (last|this) (week|night|month)
    - (bug|issue) (report|tracker)
    - describe the bug
    - error logs?
  good_verdict:
    - work(s|ed|ing)?|r[au]ns? through
    - pass(es|ed|ing)?
    - succe(ss|eds?|eded|ssful|ssfully)
    - ((failure|error|issue|problem|bug|crash|regression)s? )?((go|goes|went) away|(is|are|was|were) gone|disappear(s|ed)?)
    - (fixes|resolves|solves|restores|avoids)( \w+)?( (issue|problem|error|bug|regression))?
    - good|fine|all ?right|ok|okay|green|healthy|correct|correctly|clean|cleanly|unaffected|unchanged|fast|faster|as expected
    - (get|gets|got) through|(used to|still) (runs?|compiles?|builds?)|same as before|no change
    - r[au]ns? to (the end|completion)|completes|finishes|(is|was) well
    - match(es|ed)?|agree[sd]?|accurate|(is|are|was|were) right|right (answer|result|output|number)s?
    - "[√✓✔✅]"
  bad_verdict:
    - fail\w*|broke|broken|breaks?|crash\w*|regress\w*|degrad\w*|drop(s|ped)?|fell|worse|slow(er|s|ed| ?downs?)?
    - bad|red|wrong|incorrect\w*|affected|mismatch\w*|nans?|oom|hangs?|seg ?faults?|segmentation fault
    - \w*errors?|errored|exceptions?|raise[sd]|throws|bugs?|issues?|problems?|trouble|garbage
    - reproduc(es|ed|ible)|occur(s|red)?|happen(s|ed)?|present|observed|seen|appear(s|ed)?|persists|exists?
    - (no longer|not|t) (runs?|compiles?)(?! +(it|the|this|that|them|any)\b)|differ(s|ed)?|diverg\w+|disagree\w*|inaccurate|dies|died|aborts
    - (shows?|showed|turns?|turned) up|(falls?|fell) over|(blows?|blew) up|(?<=yet\s)there|ko|(is|was) missed
    - miss(es|ed)? the (\w+ )?(check|tolerance)
    - (result|outcome|behaviou?r) is the same|same (result|outcome|behaviou?r|thing|story|goes)
    - "[✗✘❌]"
  bad_role:
    - new baseline|end(?= commit)
    - (upgrad|updat|mov|switch|bump)\w* (\w+ )?to
    - target|new|newer|current|cur|latest|now|after|since|starting|onwards?|treatment|sha1|actual|this run
  good_role:
    - (downgrad|revert|pin|roll\w* back|go\w* back)\w* (\w+ )?to
    - refer|reference|ref|base|baseline|old|older|prev|previous|previously|prior(?! to)|preceding|earlier|last|before|control|parent
    - (begin|start)(?= commit)
# These tell runs apart only in a label or a heading. In a sentence, "last week" may be when the failure began.
label_roles:
  good: (last (week|night|month)|yesterday)( s)?|compared (to|with|against)|^(was|then|from)$
  bad: (this (week|night|month)|today|tonight)( s)?|^(is|to)$
# These turn a verdict that follows within three words.
negations: (not|t)( yet)?|no|never|without|cannot|stop(s|ped)?|unable
# What divides a sentence into clauses, beside a comma. After `unlike`, the verdict is the opposite one.
joints:
  unlike:
    - than|compared? (to|with)|relative to|against|vs|versus|unlike
    - (but )?(not|never)(?= (on|in|with|for|under|(py)?torch|0+)\b)
    # "an error that A does not"
    - (that|which|but|while|whereas|and)(?= (\w+ ){0,2}0+ (does|did|is|was)( not|n t)\b)
  but: but|while|whereas|however|though|although|(?<!not\s)yet
  and: and|or
# Where all of them fail, the default one does, and those that the line goes on to list say nothing.
all_configs: (all|every|each)( \w+){0,2} config(uration)?s?
# A test that is named with these, and with no ref, is no failure.
unharmed: still (pass|work)\w*|(is|are) (fine|ok|unaffected|not affected)
# Right after a ref, these make it good whatever led to it: "after moving to A, the crash is gone".
cures: (and )?((the|this|that|all) )?(\w+ ){1,3}((is|are|was|were) (gone|fixed|resolved)|(go|goes|went) away|disappear(s|ed)?|work(s|ed)? again)
# A command in a sentence that ends with just these is no failure.
passing_command: (still )?(passes|works( fine)?|is (still )?(fine|ok|unaffected|not affected))
# Words that add a value to those that fail.
additions: also|too|as well|same|both|likewise

# Whose refs a report can give. `other` has software whose versions are of no use.
projects:
  torch-xpu-ops: (intel )?(torch )?xpu ops
  triton: (pytorch )?triton( (xpu|rocm))?|intel xpu backend for triton
  transformers: transformers
  timm: timm|pytorch image models
  torchvision: (torch ?)?vision
  torchaudio: (torch ?)?audio
  torchbench: torch ?bench|pytorch benchmark|^benchmark(?= (commit|branch))
  torchao: torch ?ao
  numpy: numpy
  other:
    - torch ?(text|data|rec|metrics|tune|titan|codec|xla|npu|tensorrt)|pytorch lightning|dynamo benchmarks
    - ^(text|data)(?= (commit|branch))
    - (our|my) (own )?(repo|repository|project|library|code|fork)
    - python|cuda|cudnn|nccl|rocm|hip|driver|bundle|oneapi|onednn|mkl|ipex|intel extension for pytorch
    - gcc|clang|cmake|g?libc|ubuntu|macos|os|kernel|docker|vllm|sglang|diffusers|deepspeed|executorch|onnx\w*
  pytorch: (py|lib)?torch|pt
# These move with PyTorch, so they have ends of their own only where it stands still.
followers: [torchvision, torchaudio, torchbench]
# Repositories that PyTorch pins, and the device that each is for.
pinned: {torch-xpu-ops: xpu}
# A report that links to one of these, as they are written, is about its device.
device_repositories: {torch-xpu-ops: xpu, intel-xpu-backend: xpu, github.com/ROCm/: rocm}
# Words that can stand between a project's name and its ref.
ref_words:
  - commits?|versions?|ver|v|sha|hash|id|git|rev(ision)?|tag|branch|head|pin(ned)?|nightly|nightlies|main|master
  - releases?|stable|builds?|wheels?|bump|update|upgrade|info|sw|is|was|at|from|to|used|installed|stays?|remains?|kept
# Between a project's name and its ref, these say that it did not move: "PyTorch is the same in both runs (1a2b3c4)".
constancy: (the )?same|(in|for|on) both( runs| cases| builds)?|throughout|unchanged|identical|fixed|held|stayed|(did|was|is) not (change|touch|move)\w*
# Words before a ref that are no project's name.
lead_words:
  - the|a|an|in|on|with|of|for|and|or|but|vs|than|between|until|till|through|up|under|as|by|both|also|only|not|even
  - us(e|es|ing)|tr(y|ied|ying)|test(ed|ing)?|r[au]n|running|install(ing)?|while|whereas|however|against|like|e g
  - i|we|then|ha(s|ve|d)|got|[a-z]{3,}ed
  - first|known|still|env|environment|image|set ?up|results?|it|this|that|where|when|date|range|window
# A ref beside these is a guess at the cause, or a fix, and no end.
suspicions: suspect\w*|suspicio\w+|guilty|culprit|caus(e|ed|es|ing)|introduc\w+|bisect\w*|revert\w*|related|cherry|due to|blame\w*
fixes: fix(ed)? (in|by|on|with)
# A date is an end only beside one of these, or in a labelled field. Any other may be the day of a post.
builds: nightl(y|ies)|wheels?|builds?|(py)?torch|dev|commits?
# A day as people write it. At the start of a row, it is no project's name.
days: (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]* \d\d?( 20\d\d)?
# A number before one of these is a figure, and no version.
units: x|s|ms|us|sec\w*|min\w*|h|hours?|times|[kmgt]i?b|it|tokens?|samples?|images?|percent|tflops

# The roles of a table's columns, by their whole heading. These are also the labels of lines such as `Device: XPU`.
columns:
  model: (failed |failing |affected )?(model|benchmark|test|workload|network)s?( names?)?|name
  suite: (benchmark |test |model )?suites?
  threads: threads?( mode)?
  dtype: dtypes?|dt|precisions?|data ?types?
  mode: modes?|phase
  device: dev|devices?|platforms?|hardware|card|gpu|accelerator|(runs?|ran|running) on
  shape: shapes?
  wrapper: wrapper
  backend: backend|compiler
  batch_size: ((input|mini|global|eval|train) ?)?(batch( ?sizes?)?|bsz?)( new)?
  freezing: freezing
  measure: measure
  category: category|config(uration)?|scenario|job|settings?|set ?up
  reason: (\w+ )?(reason|failure|error|message|log|comment|note)s?( \w+)*
  status: (\w+ )?(result|status|outcome)( \w+)?|accuracy|acc|perf|performance
# Words in the heading of a figure.
headings:
  ratio: ratio|relative|vs|versus|(?<=\s)x
  loss: drop|regression|slow ?down|degradation|loss
  change: change|delta|diff(erence)?|gap
  speedup: speed ?up
  expected: expected
  eager: eager|eag
  compiled: inductor|ind|compiled?|comp
# A sentence with one of these may say which way a table's ratios are better.
ratio_definitions: ratios?|divided by|values?|numbers|figures

# These are matched in the text as it stands, in either case.
statuses:
  passing: (new_)?pass(ed|es)?|pass_due_to_skip|ok|success|green|good|works|[√✓✔✅]\ufe0f?( pass(ed)?)?
  excused: xfail|improved|\w+_but_flaky|(known|expected)[_ ]fail\w*|skip(ped)?
  failing: '[x×✗✘✕❌]\ufe0f?( fail(ed)?)?|(new[_ ])?fail(ed|s|ure)?|regress\w*|red|bad|broken'
kinds:
  accuracy: fail_accuracy|rmse|accuracy fail|similarity score|eager_two_runs_differ|not_bitwise
  crash:
    - fail_to_(run|load)|run_(fail|oom)|warmup_failed|\boom\b|timeout
    - \w(error|exception)\b|segmentation|segfault|core dump|traceback|\bcrash

# The variables and runner flags that a report's commands carry, as they are written. Any other may matter.
variables:
  # With the value 1, each stands for a setting.
  settings:
    TORCHINDUCTOR_CPP_WRAPPER: {wrapper: cpp}
    TORCHINDUCTOR_MAX_AUTOTUNE: {max_autotune: "true"}
    PYTORCH_TEST_WITH_ROCM: {device: rocm}
  # These choose a card, a folder or what is logged, or are the tool's own business.
  idle:
    - \w+_VISIBLE_DEVICES|ZE_AFFINITY_MASK|\w*(CACHE|CACHES|CACHE_DIR|HOME|TOKEN)|(PYTHON)?PATH|HF_HUB_\w+|\w+_(PROXY|proxy)
    - TORCH_LOGS\w*|TORCH_TRACE|TORCH_COMPILE_DEBUG|TORCHDYNAMO_VERBOSE|TORCH_SHOW_CPP_STACKTRACES|CUDA_LAUNCH_BLOCKING
    - OMP_NUM_THREADS|KMP_\w+|MALLOC_CONF|CORES|PYTORCH_OPINFO_SAMPLE_INPUT_INDEX|PYTORCH_TEST_WITH_SLOW|RUN_SLOW
    - TORCHINDUCTOR_FREEZING|\w+_COMMIT(_ID)?
  # These change what PyTorch does, so they may matter even outside a command.
  weighty: (PY)?TORCH\w*_\w+|(TRITON|AOTI?|ATEN|ONEDNN|DNNL|MKL|SYCL|IGC|CUBLAS|CUDNN|NVIDIA)_\w+
runner_flags:
  # These name no file and run no code, so they are passed on.
  harmless:
    - --(no-skip|dashboard|ci|cosine|timing|explain|disable-cudagraphs|cold[-_]start[-_]latency|dynamic-shapes)
    - --(use-eval-mode|skip-fp64-check|deterministic|no-translation-validation)
    - (-n|--(timeout|repeat|iterations)=)\d+
  # These only print more.
  idle: '--(verbose|quiet|progress|stats|print-\S+|log-\S+|export-profiler-trace|profiler.trace.name\S*)|-[vq]'
# Backends that can end a legacy line within a sentence.
backends: [inductor, aot_inductor, inductor_max_autotune, eager, aot_eager]

# Names by which a model is known outside a table or a command, as they are written.
model_patterns:
  - hf_[A-Za-z]\w+|timm_(?!models)\w+|(detectron2|doctr|basic_gnn|functorch|pyhpc)_\w+
  - \w+For(CausalLM|MaskedLM|QuestionAnswering|ConditionalGeneration|SequenceClassification)|\w+LMHeadModel
  - (res(net|next|nest|2net|2next)|densenet|vgg|dla|selecsls)\d+\w*|(squeezenet|mnasnet)\d\w*
  - (beit|cait|coat|convit|convnext|convnextv2|crossvit|deit|gmixer|gmlp|levit|mixer|mobilevit|nfnet|pit)_\w+
  - (poolformer|resmlp|swin|tnt|twins|visformer|vit|volo|hrnet|gernet|ghostnet|lcnet|mixnet|mnasnet|regnety)_\w+
  - (repvgg|rexnet|spnasnet|tinynet|fbnetc|fbnetv3|shufflenet|inception|convmixer|phlippe)_\w+|mobilenet(v\d)?_\w+
  - (adv|gluon)_inception_v3|tf_(efficientnet|mixnet)_\w+|(eca_|se)?(bot|halo)nex?t\d\d\w+|xcit_\w+|dm_nfnet_f0
models: >-
  AllenaiLongformerBase Background_Matting BERT_pytorch CamemBert DistillGPT2 GoogleFnet LearningToPaint Super_SloMo
  T5Small YituTechConvBert alexnet cm3leon_generate cspdarknet53 dcgan demucs dlrm dpn107 drq ese_vovnet19b_dw
  fastNLP_Bert gluon_xception65 jx_nest_base lennard_jones llama_v2_7b_16h maml maml_omniglot moco moondream nanogpt
  nvidia_deeprecommender opacus_cifar10 pnasnet5large pytorch_CycleGAN_and_pix2pix pytorch_stargan pytorch_unet sam_fast
  soft_actor_critic speech_transformer stable_diffusion_text_encoder stable_diffusion_unet swsl_resnext101_32x16d
  tacotron2 torch_multimodal_clip tts_angular vision_maskrcnn yolov3
# These are a suite's models only in a line that names TorchBench.
common_names: [llama, llava, sam, phi_1_5, simple_gpt, lit_llama]

# What people say to the bot.
mentions:
  requests: bisect\w*|triage|find|run|start|go|retry|try|look|investigate|check|track down|figure out|continue|resume
  recheck: re ?check
  confirmations: yes|yep|confirm(ed)?
  courtesies:
    - hi|hey|hello|ok|okay|so|now|cc|ping|please|pls|plz|kindly|can|could|would|will|you|u|let s|help|me|us|for|with
    - this|that|it|the|a|one|issue|report|regression|failure|take|have|at|into|ahead|again|on|and|out
  thanks: thanks?|thx|ty
  refusals: not|no|t|stop|cancel|abort|only|except|but|later
  help: (please )?help( me)?|usage
