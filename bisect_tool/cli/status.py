from pathlib import Path

import click

from bisect_tool.cli import options


@click.command("status", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("run", type=options.FOLDER)
@click.option("--json", "as_json", is_flag=True, help="Print it as one JSON object.")
def command(run: Path, as_json: bool) -> int:
    """Show what a run is doing, has found and has cost, while it runs or after. RUN is that run's folder."""
    from bisect_tool import api
    from bisect_tool.cli.show import print_json
    from bisect_tool.report.status import status_text

    status = api.status(run)
    if as_json:
        print_json(api.status_json(status))
    else:
        click.echo(status_text(status))
    return 0
