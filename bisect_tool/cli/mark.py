from pathlib import Path
from typing import TYPE_CHECKING

import click

from bisect_tool.cli import options

if TYPE_CHECKING:
    from bisect_tool.model.marks import MarkVerdict


@click.command("mark", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("run", type=options.FOLDER)
@click.argument("verdict", metavar="good|bad|skip", type=click.Choice(["good", "bad", "skip"]))
@click.argument("ref", metavar="REF[..REF]")
@click.option("--json", "as_json", is_flag=True, help="Print the mark as one JSON object.")
def command(run: Path, verdict: "MarkVerdict", ref: str, as_json: bool) -> int:
    """Tell a run what you know of a commit, while it runs or before you resume it. RUN is that run's folder.

    A mark steers the search, and is no part of a conviction. As in git, A..B leaves out A.
    """
    from bisect_tool import api
    from bisect_tool.cli.show import print_json
    from bisect_tool.report.marks import mark_words
    from bisect_tool.report.serialise import mark_json
    from bisect_tool.report.words import printable

    mark = api.mark(run, verdict, ref)
    if as_json:
        print_json(mark_json(mark))
    else:
        click.echo(printable(f"Marked: {mark_words(mark)}. The run takes that up when it next chooses a step."))
    return 0
