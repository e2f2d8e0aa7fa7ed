"""The flags that commands share, in the groups that --help shows."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}

# `90`, `30m` or `1.5 h`.
_DURATION = re.compile(r"(?P<number>\d+\.?\d*|\.\d+)\s*(?P<unit>s|m|min|h|d|)")
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
# Below 0.5, two commits could both reach the confidence. No number of runs reaches a confidence of 1.
_LEAST_CONFIDENCE = 0.5
_MOST_CONFIDENCE = 0.99999


def seconds(text: str) -> float:
    found = _DURATION.fullmatch(str(text).strip().lower())
    if not found or float(found["number"]) == 0:
        raise ValueError(f"{text!r} is no length of time; write it like 90, 30m or 12h")
    return float(found["number"]) * _SECONDS_IN[found["unit"]]


def probability(text: str) -> float:
    """Reads `0.95`, `95` or `95%`."""
    value = float(str(text).rstrip("%"))
    if value >= 100 * _LEAST_CONFIDENCE:
        value /= 100
    if not _LEAST_CONFIDENCE <= value <= _MOST_CONFIDENCE:
        raise ValueError(f"{text} is not between {_LEAST_CONFIDENCE} and {_MOST_CONFIDENCE}")
    return value


class Option(click.Option):
    """An option that --help lists under the title `group`."""

    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class Subcommand(click.Command):
    """A command that warns of repeated flags, and lists its flags in groups."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click silently keeps the last value of a repeated flag.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, click.Option) and not option.multiple:
                click.echo(f"{option.opts[0]} is given more than once, and only the last counts.", err=True)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = getattr(parameter, "group", "Options")
                groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


@dataclass(frozen=True)
class _Flag:
    """`usage` is `--flag METAVAR`, or `--flag` for a switch. `name` is the Python parameter's name, if that differs."""

    usage: str
    help: str
    type: Any = None
    multiple: bool = False
    name: str | None = None

    def option(self, group: str) -> Decorator:
        flag, _, metavar = self.usage.partition(" ")
        names = [flag]
        if self.name:
            names.append(self.name)
        if not metavar:
            # An absent switch is None and not False, so that it does not override a file or a report.
            return click.option(*names, cls=Option, group=group, help=self.help, is_flag=True, default=None)
        return click.option(
            *names, cls=Option, group=group, help=self.help, metavar=metavar, type=self.type, multiple=self.multiple
        )


class _Group:
    """A decorator that gives a command these flags, under a title in --help."""

    def __init__(self, title: str, *flags: _Flag) -> None:
        self._title = title
        self._flags = flags

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        # click lists options in the order of their decorators, which apply from the last to the first.
        for flag in reversed(self._flags):
            function = flag.option(self._title)(function)
        return function

    def only(self, *names: str) -> "_Group":
        return _Group(self._title, *(flag for flag in self._flags if flag.usage.split()[0] in names))

    def without(self, *names: str) -> "_Group":
        return _Group(self._title, *(flag for flag in self._flags if flag.usage.split()[0] not in names))


ends = _Group(
    "The ends",
    _Flag(
        "--good REF",
        "Where the check passes: a hash, tag, branch, URL, version or date. Default: walk back to one.",
        multiple=True,
    ),
    _Flag(
        "--bad REF",
        "Where it fails. If it is the older, the fix is found. NAME=REF is for a package or a pinned repository.",
        multiple=True,
    ),
    _Flag(
        "--good-env ENV", "In place of --good: a virtual environment, or a file of pip freeze, pip list or collect_env."
    ),
    _Flag("--bad-env ENV", "The same for --bad. The search finds the package, then its release, then its commit."),
)
case = _Group(
    "The case",
    _Flag("--model MODEL", "A suite's model; FILE.py with build(); or timm:NAME, hf:NAME or torchvision:NAME."),
    _Flag("--run CMD", "A shell command in place of a model. Exit 0 passes, 125 skips, the rest fail."),
    _Flag("--compare-output", "With --run or a script: a commit passes only if it prints what the good end prints."),
    _Flag("--test NODE", "A pytest node id in place of a model: the tested commit's own test, or else yours."),
    _Flag("--repro LINE", "A report's inductor_single_run.sh or benchmarks/dynamo line. It is read, never run."),
    _Flag("--case FILE", "A YAML file of these settings.", type=FILE, name="case_file"),
    _Flag("--check RECIPE", "Check --model with a recipe, such as migraphx."),
    _Flag("--suite NAME", "torchbench, huggingface or timm_models. Default: found from the model's name."),
    _Flag("--device NAME", "cpu (default), cuda, xpu or rocm."),
    _Flag("--dtype TYPE", "float32 (default), float16, bfloat16, amp, amp_bf16, amp_fp16 or int8."),
    _Flag("--mode MODE", "inference (default) or training."),
    _Flag("--threads N", "single, multiple or a number."),
    _Flag("--shape SHAPE", "static (default) or dynamic."),
    _Flag("--wrapper KIND", "default or cpp."),
    _Flag("--backend NAME", "inductor (default), aot_inductor or any backend of torch.compile."),
    _Flag("--freezing/--no-freezing", "Default: on for suite models in inference on the cpu."),
    _Flag("--batch-size N", "Default: the model's own."),
    _Flag("--channels-last", "Use that memory format."),
    _Flag("--max-autotune", "Compile in Inductor's mode of that name."),
    _Flag("--env K=V", "Set for each check. Repeatable.", multiple=True),
    _Flag("--runner-arg ARG", "Passed on to the runner. Repeatable.", multiple=True, name="runner_args"),
    _Flag("--option K=V", "A setting of the check, such as tolerance=0.01.", multiple=True, name="options"),
    _Flag("--inputs PATH", "Real inputs: a .pt or .npz file, or a check recipe's folder of test data."),
    _Flag("--expected FILE", "The outputs that those inputs should give."),
    _Flag("--scenario KIND", "accuracy (default) or performance."),
    _Flag("--measure NAME", "What regressed: latency (default), compile_time, memory, graph_breaks or recompiles."),
    _Flag("--metric REGEX|COLUMN", "Where the figure is: a group in a command's output, or the runner's CSV column."),
    _Flag("--timeout TIME", "For one check. Default: ten times the slowest so far.", type=seconds),
)
places = _Group(
    "Where things come from",
    _Flag(
        "--repo PATH|URL",
        "Default: a cached clone of PyTorch. It is never changed. NAME=PATH gives another.",
        multiple=True,
    ),
    _Flag("--wheels DIR|URL|pypi", "Default: PyTorch's nightly and release indexes."),
    _Flag("--commit-wheels ci|TEMPLATE", "Wheels of single commits: PyTorch's CI's, or a folder or URL with {sha}."),
    _Flag("--share URL", "A team's store of builds, in a folder or on S3: read before building, written after."),
    _Flag("--wheels-only", "Stop at two neighbouring wheels or releases. Needs no repository."),
    _Flag("--no-wheels", "Use only builds made here."),
    _Flag("--python PATH", "The interpreter of the environments. Default: one that both ends support."),
    _Flag("--with PACKAGE", "Another package that the check needs. Repeatable.", multiple=True, name="requirements"),
    _Flag("--own-packages", "Take everything but torch from --python's environment, and ask no index."),
    _Flag("--patch FILE", "Applied to every commit tried. Repeatable.", multiple=True, type=FILE, name="patches"),
    _Flag("--build CMD", "For any other project: builds it, in the tool's worktree."),
    _Flag("--recipe FILE", "A project, device, suite or check of your own. Repeatable.", multiple=True, type=FILE),
    _Flag("--runner DIR", "The folder of torchbench.py. Default: the tested commit's.", type=FOLDER),
    _Flag("--torchbench DIR", "A TorchBench checkout. Default: one at PyTorch's pin.", type=FOLDER),
)
search = _Group(
    "The search",
    _Flag("--confidence P", "Name a commit only when this sure. Default: 0.99.", type=probability),
    _Flag("--steady", "The check is deterministic: believe each verdict, and repeat only the convicting pair."),
    _Flag("--suspect REF", "Try this commit first. Repeatable.", multiple=True, name="suspects"),
    _Flag("--exact", "Accept only exact evidence, at the price of a build."),
    _Flag("--any-failure", "Count any failure, not only the bad end's."),
    _Flag("--failure REGEX", "Count the failures whose output matches."),
    _Flag("--lookback DAYS", "How far to walk back without --good. Default: 90.", type=click.IntRange(1)),
    _Flag("--max-builds N", "Stop with the suspects so far.", type=click.IntRange(0)),
    _Flag("--max-time TIME", "The same, after this long: 90, 30m or 12h.", type=seconds),
    _Flag("--jobs N", "Checks side by side, each on a card or cores of its own.", type=click.IntRange(1)),
    _Flag("--serial", "Never run two checks at once. Default: they may, on cores that one leaves idle."),
    _Flag("--cluster ADDRESS", "Run builds and checks on this Ray cluster."),
    _Flag("--explain", "Go on from the commit to the cause."),
    _Flag("--explain-time TIME", "The limit for that. Default: 1h.", type=seconds),
    _Flag("--fresh", "Set aside what earlier runs in --out have seen."),
)
output = _Group(
    "Output",
    _Flag("--out DIR", "The run's folder. Default: one under bisect-runs/.", type=click.Path(path_type=Path)),
    _Flag("--json", "Print the result as one JSON object.", name="as_json"),
)


def _named_refs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    if any("=" not in one for one in given):
        raise click.UsageError("--package takes NAME=VERSION or NAME=COMMIT")
    return given


package = click.option(
    "--package", metavar="NAME=REF", multiple=True, callback=_named_refs, help="A package at that version or commit."
)
yes = click.option("--yes", "-y", is_flag=True, help="Confirm what was inferred from the report, without being asked.")
dry_run = click.option("--dry-run", is_flag=True, help="Show the commits, wheels, commands and cost to expect.")
