"""The flags that commands share, in the groups that --help shows."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def seconds(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(s|m|min|h|d|)", str(text).strip().lower())
    if not found or not float(found[1]):
        raise ValueError(f"{text!r} is no length of time; write it like 90, 30m or 12h")
    return float(found[1]) * {"m": 60, "min": 60, "h": 3600, "d": 86400}.get(found[2], 1)


def probability(text: str) -> float:
    value = float(str(text).rstrip("%"))
    value = value / 100 if value >= 50 else value
    if not 0.5 <= value <= 0.99999:
        raise ValueError(f"{text} is not between 0.5 and 0.99999")
    return value


class Option(click.Option):
    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click keeps the last value of a repeated flag without a word."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in dict.fromkeys(given):
            if isinstance(option, click.Option) and not option.multiple and given.count(option) > 1:
                click.echo(f"{option.opts[0]} is given more than once, and only the last counts.", err=True)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _group(title: str, *rows: tuple[str, str, dict[str, Any]]) -> Decorator:
    """A row is `--flag [METAVAR]`, its help and click's settings."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for usage, text, settings in reversed(rows):
            flag, _, metavar = usage.partition(" ")
            shape = {"metavar": metavar} if metavar else {"is_flag": True, "default": None}
            names = [flag, *settings.get("names", [])]
            rest = {name: value for name, value in settings.items() if name != "names"}
            function = click.option(*names, cls=Option, group=title, help=text, **shape, **rest)(function)
        return function

    return decorate


MANY = {"multiple": True}
ends = _group(
    "The ends",
    (
        "--good REF",
        "Where the check passes: a hash, tag, branch, URL, version or date. Default: walk back to one.",
        MANY,
    ),
    ("--bad REF", "Where it fails. If it is the older, the fix is found. NAME=REF is for a pinned repository.", MANY),
)
case = _group(
    "The case",
    ("--model MODEL", "A suite's model; FILE.py with build(); or timm:NAME, hf:NAME or torchvision:NAME.", {}),
    ("--run CMD", "A shell command in place of a model. Exit 0 passes, 125 skips, the rest fail.", {}),
    ("--repro LINE", "A report's inductor_single_run.sh or benchmarks/dynamo line. It is read, never run.", {}),
    ("--case FILE", "A YAML file of these settings.", {"type": FILE, "names": ["case_file"]}),
    ("--check RECIPE", "Check --model with a recipe, such as migraphx.", {}),
    ("--suite NAME", "torchbench, huggingface or timm_models. Default: found from the model's name.", {}),
    ("--device NAME", "cpu (default), cuda, xpu or rocm.", {}),
    ("--dtype TYPE", "float32 (default), float16, bfloat16, amp, amp_bf16, amp_fp16 or int8.", {}),
    ("--mode MODE", "inference (default) or training.", {}),
    ("--threads N", "single, multiple or a number.", {}),
    ("--shape SHAPE", "static (default) or dynamic.", {}),
    ("--wrapper KIND", "default or cpp.", {}),
    ("--backend NAME", "inductor (default), aot_inductor or any backend of torch.compile.", {}),
    ("--freezing/--no-freezing", "Default: on for suite models in inference on the cpu.", {}),
    ("--batch-size N", "Default: the model's own.", {}),
    ("--channels-last", "Use that memory format.", {}),
    ("--env K=V", "Set for each check. Repeatable.", MANY),
    ("--runner-arg ARG", "Passed on to the runner. Repeatable.", {**MANY, "names": ["runner_args"]}),
    ("--option K=V", "A setting of the check, such as tolerance=0.01.", {**MANY, "names": ["options"]}),
    ("--inputs PATH", "Real inputs: a .pt or .npz file, or a check recipe's folder of test data.", {}),
    ("--expected FILE", "The outputs that those inputs should give.", {}),
    ("--scenario KIND", "accuracy (default) or performance.", {}),
    ("--metric REGEX", "For performance with --run: its group is the figure.", {}),
    ("--timeout TIME", "For one check. Default: ten times the slowest so far.", {"type": seconds}),
)
places = _group(
    "Where things come from",
    ("--repo PATH|URL", "Default: a cached clone of PyTorch. It is never changed. NAME=PATH gives another.", MANY),
    ("--wheels DIR|URL|pypi", "Default: PyTorch's nightly and release indexes.", {}),
    ("--wheels-only", "Stop at two neighbouring wheels. Needs no repository.", {}),
    ("--no-wheels", "Use only builds made here.", {}),
    ("--python PATH", "The interpreter of the environments. Default: one that both ends support.", {}),
    ("--with PACKAGE", "Another package that the check needs. Repeatable.", {**MANY, "names": ["requirements"]}),
    ("--own-packages", "Take everything but torch from --python's environment, and ask no index.", {}),
    ("--patch FILE", "Applied to every commit tried. Repeatable.", {**MANY, "type": FILE, "names": ["patches"]}),
    ("--build CMD", "For any other project: builds it, in the tool's worktree.", {}),
    ("--recipe FILE", "A project, device, suite or check of your own. Repeatable.", {**MANY, "type": FILE}),
    ("--runner DIR", "The folder of torchbench.py. Default: the tested commit's.", {"type": FOLDER}),
    ("--torchbench DIR", "A TorchBench checkout. Default: one at PyTorch's pin.", {"type": FOLDER}),
)
search = _group(
    "The search",
    ("--confidence P", "Name a commit only when this sure. Default: 0.99.", {"type": probability}),
    ("--exact", "Accept only exact evidence, at the price of a build.", {}),
    ("--any-failure", "Count any failure, not only the bad end's.", {}),
    ("--failure REGEX", "Count the failures whose output matches.", {}),
    ("--lookback DAYS", "How far to walk back without --good. Default: 90.", {"type": click.IntRange(1)}),
    ("--max-builds N", "Stop with the suspects so far.", {"type": click.IntRange(0)}),
    ("--max-time TIME", "The same, after this long: 90, 30m or 12h.", {"type": seconds}),
    ("--jobs N", "Checks side by side, each on a card or cores of its own.", {"type": click.IntRange(1)}),
    ("--cluster ADDRESS", "Run builds and checks on this Ray cluster.", {}),
    ("--explain", "Go on from the commit to the cause.", {}),
    ("--explain-time TIME", "The limit for that. Default: 1h.", {"type": seconds}),
    ("--fresh", "Set aside what earlier runs in --out have seen.", {}),
)
output = _group(
    "Output",
    ("--out DIR", "The run's folder. Default: one under bisect-runs/.", {"type": click.Path(path_type=Path)}),
    ("--json", "Print the result as one JSON object.", {"names": ["as_json"]}),
)
