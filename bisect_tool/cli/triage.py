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

    from bisect_tool import api
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json, show_all
    from bisect_tool.commands.triage import cases_of, read_plan, request_for, settled, write_summary

    request = flags.request_of(given).checked(complete=False)
    plan = settled(read_plan(sources), request, flags.case_settings(given))
    progress = api.Progress()
    for row in plan.unread:
        progress.line(f"Could not read: {row}")
    for note in plan.notes:
        progress.line(note)

    if only_plan:
        if as_json:
            print_json(plan.as_json())
        else:
            click.echo(yaml.safe_dump(plan.as_json(), sort_keys=False), nl=False)
        return 0
    with progress:
        results = api.bisect_all(request_for(plan, request), cases_of(plan), on_progress=progress)
    write_summary(plan, results)
    return show_all(results, as_json=as_json)
