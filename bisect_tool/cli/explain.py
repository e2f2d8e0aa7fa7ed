from pathlib import Path

import click

from bisect_tool.cli import options


@click.command("explain", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("run", type=options.FOLDER)
@click.option("--explain-time", "--max-time", type=options.seconds, metavar="TIME", help="The limit. Default: 1h.")
@click.option("--max-builds", type=click.IntRange(0), metavar="N", help="Builds that it may add. Default: none.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(run: Path, explain_time: float | None, max_builds: int | None, as_json: bool) -> int:
    """Go on from a finished run's commit to the cause. RUN is that run's folder."""
    from bisect_tool import api
    from bisect_tool.cli.show import show_all, show_one
    from bisect_tool.request.stored import StoredSearch

    with api.Progress() as progress:
        results = api.explain(run, max_time=explain_time, max_builds=max_builds, on_progress=progress)
    # Print in the same format as the run did. The number of results cannot tell, since a batch may have one case.
    if StoredSearch.read(run).is_batch:
        return show_all(results, as_json=as_json)
    return show_one(results[0], as_json=as_json)
