from typing import Any

import click

from bisect_tool.cli import options


@click.command("triage", cls=options.Command, context_settings=options.SETTINGS)
@click.argument("sources", metavar="FILE|DIR|-|ISSUE-URL", nargs=-1, required=True)
@click.option("--plan", "only_plan", is_flag=True, help="Run nothing; print a plan that can be edited and given back.")
@options.ends
@options.case
@options.places
@options.search
@options.output
def command(sources: tuple[str, ...], only_plan: bool, as_json: bool, **given: Any) -> int:
    """Bisect every failing case of a regression report, sharing the builds. Flags override the report."""
    import yaml

    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json, show
    from bisect_tool.commands.triage import read_plan, run_plan, settled
    from bisect_tool.report.progress import Progress

    request = flags.request_of(given).checked(complete=False)
    plan = settled(read_plan(sources), request, flags.case_settings(given))
    with Progress() as progress:
        for line in (*(f"Could not read: {row}" for row in plan.unread), *plan.notes):
            progress.line(line)
        results = [] if only_plan else run_plan(plan, request, progress)
    if not only_plan:
        return show(results, batch=True, as_json=as_json)
    print_json(plan.as_json()) if as_json else click.echo(yaml.safe_dump(plan.as_json(), sort_keys=False), nl=False)
    return 0
