from pathlib import Path
from typing import Any

import click

from bisect_tool.cli import options


@click.command("bot", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.option(
    "--event", type=options.FILE, envvar="GITHUB_EVENT_PATH", required=True, help="Default: GITHUB_EVENT_PATH."
)
@click.option(
    "--out", type=click.Path(path_type=Path, resolve_path=True), help="Where runs are kept. Default: in the cache."
)
@click.option("--stopped", is_flag=True, help="Only say in the comment that the job for this event was killed.")
@options.case
@options.places
@options.search
def command(event: Path, stopped: bool, **given: Any) -> int:
    """Answer a GitHub issue_comment or issues event. It needs GITHUB_TOKEN, and honours GITHUB_API_URL."""
    from bisect_tool.bot.secrets import take_token

    # `take_token` restarts the program, so it comes before the slow imports.
    token = take_token()

    from bisect_tool.bot.event import read_event
    from bisect_tool.bot.handler import Bot
    from bisect_tool.cli import flags
    from bisect_tool.github import own_client, use_token

    use_token(token)
    bot = Bot(own_client(), flags.request_of(given).checked(), flags.case_settings(given))
    call = read_event(event)
    if call and stopped:
        click.echo(bot.report_stop(call))
    elif call:
        click.echo(bot.handle(call))
    else:
        click.echo("ignored: nobody asked")
    return 0
