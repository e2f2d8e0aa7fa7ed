from typing import Any

import click

from bisect_tool import __version__
from bisect_tool.cli import options

EPILOG = """\b
Other commands (see bisect-acc COMMAND --help):
  demo     Find a bug planted in the installed torch.
  check    Run one case at one ref.
  triage   Bisect every case of a regression report.
  watch    Run cases on the newest nightly, and bisect and file what is new.
  recheck  Say whether a run's cases pass now, or with a patch or a revert.
  explain  Go on from a finished run's commit to the cause.
  status   Show what a run is doing, has found and has cost.
  mark     Tell a run that a commit is good, bad or to be skipped.
  bot      Answer a GitHub issue or comment.
  doctor   Say what this machine lacks for a case.
  cache    List or prune the cache.
"""


@click.command("bisect-acc", cls=options.Subcommand, context_settings=options.SETTINGS, epilog=EPILOG)
@options.ends
@options.case
@options.places
@options.search
@options.output
@options.dry_run
@click.version_option(__version__)
def command(as_json: bool, dry_run: bool, **given: Any) -> int:
    """Find the PyTorch commit that broke a model, with as few builds as possible.

    \b
      bisect-acc --model resnet18 --good 2.13.0 --bad 2.14.1
      bisect-acc --run "python repro.py" --good 2.7.1 --bad 2.8.0

    The same command, run again, resumes.
    """
    from bisect_tool import api
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import show_forecasts, show_one

    request = flags.request_of(given)
    case = flags.case_of(given, request)
    if dry_run:
        show_forecasts(request, [case], as_json=as_json, is_batch=False)
        return 0
    with api.Progress() as progress:
        result = api.bisect(request, case, on_progress=progress)
    return show_one(result, as_json=as_json)
