from typing import Any

import click

from bisect_tool import __version__
from bisect_tool.cli import options

EPILOG = """\b
Other commands (see bisect-acc COMMAND --help):
  demo     Find a bug planted in the installed torch.
  check    Run one case at one ref.
  triage   Bisect every case of a regression report.
  explain  Go on from a finished run's commit to the cause.
  bot      Answer a GitHub issue or comment.
  doctor   Say what this machine lacks for a case.
  cache    List or prune the cache.
"""


@click.command("bisect-acc", cls=options.Command, context_settings=options.SETTINGS, epilog=EPILOG)
@options.ends
@options.case
@options.places
@options.search
@options.output
@click.option("--dry-run", is_flag=True, help="Show the commits, wheels, commands and cost to expect.")
@click.version_option(__version__)
def command(as_json: bool, dry_run: bool, **given: Any) -> int:
    """Find the PyTorch commit that broke a model, with as few builds as possible.

    \b
      bisect-acc --model resnet18 --good 2026-01-05 --bad 2026-01-12
      bisect-acc --run "python repro.py" --good 2.7.1 --bad 2.8.0

    The same command, run again, resumes.
    """
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json, show
    from bisect_tool.commands.bisect import bisect
    from bisect_tool.commands.forecast import forecast, forecast_text
    from bisect_tool.report.progress import Progress

    request = flags.request_of(given)
    case = flags.case_of(given, request)
    if dry_run:
        with Progress() as progress:
            plan = forecast(request, case, progress)
        print_json(plan) if as_json else click.echo(forecast_text(plan))
        return 0
    with Progress() as progress:
        result = bisect(request, case, progress)
    return show([result], batch=False, as_json=as_json)
