from typing import Any

import click

from bisect_tool.cli import options


@click.command("triage", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("sources", metavar="FILE|DIR|-|ISSUE-URL", nargs=-1, required=True)
@click.option("--plan", "only_plan", is_flag=True, help="Run nothing; print a plan that can be edited and given back.")
@options.yes
@options.dry_run
@click.option(
    "--without",
    metavar="NAME",
    multiple=True,
    help="Go on without what a question names, such as the report's variable, runner flag, ref or package.",
)
@options.ends
@options.case
@options.places
@options.search
@options.output
def command(
    sources: tuple[str, ...], only_plan: bool, yes: bool, dry_run: bool, without: tuple[str, ...], **given: Any
) -> int:
    """Bisect every failing case of a regression report, sharing the builds. Flags override the report."""
    from bisect_tool.cli import confirm, flags
    from bisect_tool.commands import triage

    as_json = bool(given["as_json"])
    request = flags.request_of(given).checked(complete=False)
    settings = flags.case_settings(given)
    report = triage.read_plan(sources)
    if only_plan:
        plan = triage.drafted(report, request, settings, without)
        click.echo(plan.as_text(as_json=as_json), nl=False)
        triage.refuse_questions(plan)
        confirm.show_what_is_unsure(plan)
        return 0
    plan = confirm.confirmed(triage.settled(report, request, settings, without), yes=yes or dry_run)

    # These are slow to import, and a bad file is refused without them.
    from bisect_tool import api
    from bisect_tool.cli.show import show_all, show_forecasts

    request, cases = triage.request_for(plan, request), triage.cases_of(plan)
    if dry_run:
        show_forecasts(request, cases, as_json=as_json, is_batch=True)
        return 0
    with api.Progress() as progress:
        try:
            results = api.bisect_all(request, cases, on_progress=progress)
        except api.SearchCancelledError as error:
            triage.write_summary_so_far(plan, error.results)
            raise
    triage.write_summary(plan, results)
    return show_all(results, as_json=as_json)
