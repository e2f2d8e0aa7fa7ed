"""A program with its settings, written as a script that imports only torch."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .program import DYNAMIC_SIZE, NOTHING, Program, with_names
from .random_tensors import with_steps
from .source import literal

TENSORS = "repro.pt"
_DRAWS_RANDOM_NUMBERS = re.compile(r"rand|dropout(?!.*training=False)|bernoulli|normal_|uniform_|multinomial|rrelu")
_NARROW_FLOATS = re.compile(r"torch\.(float32|float16|bfloat16)\b")
_NARROWING_METHODS = re.compile(r"\.(float|half|bfloat16)\(\)")
_INDENT = "    "


class Setting(NamedTuple):
    """`scope` is `environ`, `backends`, `inductor`, `compile` for its keywords, `threads`, `autocast` or `aot`."""

    scope: str
    name: str = ""
    value: Any = None


class Comparison(NamedTuple):
    result: str
    tolerance: float
    allows_nan: bool


@dataclass(frozen=True)
class Draft:
    program: Program
    settings: tuple[Setting, ...]
    # Expressions for the inputs that are drawn at random. The rest are loaded.
    random: dict[str, str] = field(default_factory=dict)

    def settings_in(self, scope: str) -> dict[str, Any]:
        return {setting.name: setting.value for setting in self.settings if setting.scope == scope}

    @property
    def process_settings(self) -> list[Setting]:
        """The settings that outlast a script's run, so that a draft with other ones needs a new process."""
        return [setting for setting in self.settings if setting.scope in ("environ", "backends", "inductor", "threads")]


class Script:
    """The source of a draft's script, whose `run` returns the outputs and gradients.

    With `in_float64`, the script computes the float64 reference for the same draft.
    """

    def __init__(self, draft: Draft, *, in_float64: bool = False) -> None:
        self._draft = draft
        self._program = program = draft.program
        self._in_float64 = in_float64
        self._written = {name for call in program.calls for name in call.writes}
        self._trains = program.has_gradients and not program.differentiable.isdisjoint(program.outputs)
        # A parameter cannot be changed in place, so a weight that the program changes becomes an argument.
        self._weights = [name for name in program.inputs if name in program.weights and not self._needs_clone(name)]
        self._arguments = [name for name in program.inputs if name not in self._weights]
        self._is_module = bool(self._weights or draft.settings_in("aot"))
        results = [name for call in program.calls for name in call.results if name != NOTHING]
        stems = {name: program.weights[name] for name in self._weights}
        stems.update(dict.fromkeys(self._arguments, "x"), **dict.fromkeys(results, "y"))
        self._names = {**_numbered(stems), NOTHING: "_"}

    @property
    def tensors(self) -> dict[str, Any]:
        """The tensors that the script loads from its file, by name."""
        loaded = [name for name in self._program.inputs if name not in self._draft.random]
        return {self._names[name]: self._program.inputs[name].detach() for name in loaded}

    @property
    def results(self) -> list[str]:
        """The expressions that `run` can return."""
        if len(self._program.outputs) == 1:
            results = ["output"]
        else:
            results = [f"outputs[{index}]" for index in range(len(self._program.outputs))]
        for name in filter(self._has_gradient, self._program.inputs):
            owner = "model." if name in self._weights else ""
            results.append(f"{owner}{self._names[name]}.grad")
        return results

    @property
    def needs_warm_up(self) -> bool:
        """A CUDA graph is replayed only from the second call on."""
        return bool(self._draft.settings_in("inductor").get("triton.cudagraphs"))

    def _after_warm_up(self, line: str) -> str:
        return f"run(compiled=True)  # warms up CUDA graphs\n{line}" if self.needs_warm_up else line

    def for_trial(self) -> str:
        """Returns a script that only defines the model and `run`, where `run` returns every output and gradient."""
        return self._text(f"[{', '.join(self.results)}]", "")

    def for_wrong_result(self, comparison: Comparison) -> str:
        options = f"atol={comparison.tolerance:g}, rtol=0"
        if comparison.allows_nan:
            options += ", equal_nan=True"
        check = f"torch.testing.assert_close(run(compiled=True), run(compiled=False), {options})"
        return self._text(comparison.result, self._after_warm_up(check))

    def for_crash(self, *, in_eager: bool) -> str:
        last_line = "run(compiled=False)" if in_eager else self._after_warm_up("run(compiled=True)")
        return self._text(self.results[0], last_line)

    def _text(self, returned: str, last_line: str) -> str:
        definitions = "\n\n\n".join(["\n".join(self._model()), "\n".join(self._run(returned)), last_line])
        if self._in_float64:
            definitions = _NARROWING_METHODS.sub(".double()", _NARROW_FLOATS.sub("torch.float64", definitions))
        return f"{self._head(definitions)}\n\n\n{definitions.rstrip()}\n"

    def _torch_settings(self) -> list[str]:
        inductor = self._draft.settings_in("inductor")
        if any(_DRAWS_RANDOM_NUMBERS.search(call.source) for call in self._program.calls):
            inductor["fallback_random"] = True  # so that compiled code draws the same numbers as eager
        lines = [f"torch.backends.{name} = {value}" for name, value in self._draft.settings_in("backends").items()]
        lines += [f"torch._inductor.config.{name} = {literal(value)}" for name, value in inductor.items()]
        return lines + [f"torch.set_num_threads({count})" for count in self._draft.settings_in("threads").values()]

    def _head(self, definitions: str) -> str:
        environ = self._draft.settings_in("environ")
        variables = [f"os.environ[{name!r}] = {value!r}".replace("'", '"') for name, value in environ.items()]
        settings = self._torch_settings()
        standard = ["import os"] * bool(variables) + ["from pathlib import Path"] * bool(self.tensors)
        imports = ["import torch"]
        if any("_inductor" in line for line in [*settings, definitions]):
            imports.append("import torch._inductor.config")
        if "quantized_decomposed" in definitions:
            imports.append("import torch.ao.quantization.fx._decomposed")
        if re.search(r"\bF\.", definitions):
            imports.append("import torch.nn.functional as F")
        # The environment variables come before the imports, since torch reads them at import time.
        return "\n\n".join("\n".join(lines) for lines in (standard, variables, imports, settings) if lines)

    def _model(self) -> list[str]:
        arguments = [self._names[name] for name in self._arguments]
        if not self._is_module:
            return [f"def model({', '.join(arguments)}):", *_indented(self._forward())]
        methods = [f"def forward({', '.join(['self', *arguments])}):", *_indented(self._forward())]
        if self._weights:
            weights = ["super().__init__()", *map(self._weight, self._weights)]
            parameters = "self, tensors" if self._loads_weights else "self"
            methods = [f"def __init__({parameters}):", *_indented(weights), "", *methods]
        return ["class Model(torch.nn.Module):", *_indented(methods)]

    @property
    def _loads_weights(self) -> bool:
        return any(name not in self._draft.random for name in self._weights)

    def _weight(self, name: str) -> str:
        if self._program.inputs[name].requires_grad:
            return f"self.{self._names[name]} = torch.nn.Parameter({self._value(name)})"
        return f'self.register_buffer("{self._names[name]}", {self._value(name)})'

    def _value(self, name: str) -> str:
        value = self._draft.random.get(name, f'tensors["{self._names[name]}"]')
        if self._in_float64 and self._program.inputs[name].is_floating_point():
            return with_steps(value, ".double()")
        return value

    def _forward(self) -> list[str]:
        names = {**self._names, **{name: f"self.{self._names[name]}" for name in self._weights}}
        *earlier, last = self._program.calls
        outputs = self._program.outputs
        lines = [call.statement for call in earlier]
        if list(last.results) == outputs and not last.unpacks:
            lines.append(f"return {last.source}")
        else:
            lines += [last.statement, "return " + ", ".join(f"{{{name}}}" for name in outputs)]
        return [DYNAMIC_SIZE.sub(self._size, with_names(line, names)) for line in lines]

    def _size(self, found: re.Match[str]) -> str:
        """Returns source that reads a dynamic size from an argument, since a literal would make the size static."""
        if self._draft.settings_in("compile").get("dynamic"):
            for name in self._arguments:
                shape = list(self._program.inputs[name].shape)
                if int(found[1]) in shape:
                    return f"{self._names[name]}.size({shape.index(int(found[1]))})"
        return found[1]

    def _run(self, returned: str) -> list[str]:
        lines = ["torch.manual_seed(0)"]
        if self.tensors:
            lines.append(f'tensors = torch.load(Path(__file__).with_name("{TENSORS}"), weights_only=True)')
        if self._is_module:
            lines.append("model = Model(tensors)" if self._loads_weights else "model = Model()")
        for name in self._arguments:
            steps = ".requires_grad_()" if self._has_gradient(name) else ""
            lines.append(f"{self._names[name]} = {with_steps(self._value(name), steps)}")
        lines += [*self._call(), *self._backward(), f"return {returned}"]
        return ["def run(compiled):", *_indented(lines)]

    def _call(self) -> list[str]:
        passed = [self._names[name] + ".clone()" * self._needs_clone(name) for name in self._arguments]
        target = "output" if len(self._program.outputs) == 1 else "outputs"
        lines = [*self._compilation(passed), f"{target} = forward({', '.join(passed)})"]
        contexts = [] if self._trains else ["torch.no_grad()"]
        if not self._in_float64:
            dtypes = self._draft.settings_in("autocast").values()
            contexts += [f'torch.autocast("{self._program.device}", torch.{dtype})' for dtype in dtypes]
        if not contexts:
            return lines
        return [f"with {', '.join(contexts)}:", *_indented(lines)]

    def _compilation(self, passed: list[str]) -> list[str]:
        if self._draft.settings_in("aot"):
            ahead_of_time = [
                f"program = torch.export.export(model, ({''.join(name + ', ' for name in passed).strip()}))",
                "forward = torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program))",
            ]
            return ["forward = model", "if compiled:", *_indented(ahead_of_time)]
        keywords = [f"{name}={literal(value)}" for name, value in self._draft.settings_in("compile").items()]
        return [f"forward = torch.compile({', '.join(['model', *keywords])}) if compiled else model"]

    def _backward(self) -> list[str]:
        if not self._trains:
            return []
        # Not randn_like, which would give other numbers for another layout.
        if len(self._program.outputs) == 1:
            return ["output.backward(torch.randn(output.shape).to(output))"]
        return ["sum((y * torch.randn(y.shape).to(y)).sum() for y in outputs if y.requires_grad).backward()"]

    def _has_gradient(self, name: str) -> bool:
        return self._trains and bool(self._program.inputs[name].requires_grad)

    def _needs_clone(self, name: str) -> bool:
        """Returns whether an input needs a clone: autograd forbids changing a leaf in place, even through a view."""
        may_change = name in self._written if name in self._program.weights else bool(self._written)
        return may_change and self._has_gradient(name)


def _numbered(stems: dict[str, str]) -> dict[str, str]:
    """Returns a variable name for each tensor: `x` if it is the only one with that stem, or else `x1`, `x2`..."""
    totals = Counter(stems.values())
    so_far: Counter[str] = Counter()
    names = {}
    for name, stem in stems.items():
        so_far[stem] += 1
        names[name] = stem if totals[stem] == 1 else f"{stem}{so_far[stem]}"
    return names


def _indented(lines: list[str]) -> list[str]:
    return [_INDENT + line if line else "" for line in lines]
