from pathlib import Path
from typing import Any

import click

from bisect_tool.cli import options


@click.command("watch", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("plan", type=options.FILE)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the state is kept.")
@click.option("--github", metavar="OWNER/REPO", help="Keep an issue there for each regression. It needs GITHUB_TOKEN.")
@click.option("--explain/--no-explain", default=True, help="Explain one case of each regression. Default: yes.")
@options.case.without("--model", "--run", "--test", "--repro", "--case", "--compare-output")
@options.places.without("--build", "--no-wheels")
@options.search.without("--suspect", "--lookback", "--explain", "--fresh")
@options.output.only("--json")
def command(plan: Path, github: str | None, explain: bool, as_json: bool, **given: Any) -> int:
    """Run PLAN's cases on the newest nightly, bisect what is new, and find the fix of what passes again.

    It makes one pass, for cron or a scheduled workflow, and exits 0 whatever it finds. Flags override the plan.
    """
    if github:
        from bisect_tool.bot.secrets import take_token

        # `take_token` restarts the program, so it comes before the slow imports.
        token = take_token()
        from bisect_tool.github import use_token

        use_token(token)

    from bisect_tool import api
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json
    from bisect_tool.report.watch import show_watch

    request = flags.request_of(given)
    cases = api.WatchPlan.read(plan).with_flags(flags.case_settings(given))
    with api.Progress() as progress:
        result = api.watch(request, cases, github=github, explain=explain, on_progress=progress)
    show_watch(result, stderr=bool(as_json))
    if as_json:
        print_json(api.watch_json(result))
    return 0
