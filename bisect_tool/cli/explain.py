from pathlib import Path

import click

from bisect_tool.cli import options


@click.command("explain", cls=options.Command, context_settings=options.SETTINGS)
@click.argument("run", type=options.FOLDER)
@click.option("--explain-time", "--max-time", type=options.seconds, metavar="TIME", help="The limit. Default: 1h.")
@click.option("--max-builds", type=click.IntRange(0), metavar="N", help="Builds that it may add. Default: none.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
def command(run: Path, explain_time: float | None, max_builds: int | None, as_json: bool) -> int:
    """Go on from a finished run's commit to the cause. RUN is that run's folder."""
    from bisect_tool.cli.show import show
    from bisect_tool.commands.explain import explain_run
    from bisect_tool.report.progress import Progress

    with Progress() as progress:
        results, batch = explain_run(run, progress, seconds=explain_time, builds=max_builds)
    return show(results, batch=batch, as_json=as_json)
