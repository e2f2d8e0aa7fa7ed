from typing import TYPE_CHECKING, Any

import click

from bisect_tool.cli import options

if TYPE_CHECKING:
    from bisect_tool.triage.plan import Plan


@click.command("triage", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("sources", metavar="FILE|DIR|-|ISSUE-URL", nargs=-1, required=True)
@click.option("--plan", "only_plan", is_flag=True, help="Run nothing; print a plan that can be edited and given back.")
@click.option(
    "--without",
    metavar="NAME",
    multiple=True,
    help="Go on without what a question names, such as the report's variable, runner flag, ref, package or model.",
)
@options.ends
@options.case
@options.places
@options.search
@options.output
def command(sources: tuple[str, ...], only_plan: bool, without: tuple[str, ...], as_json: bool, **given: Any) -> int:
    """Bisect every failing case of a regression report, sharing the builds. Flags override the report."""
    from bisect_tool.cli import flags
    from bisect_tool.commands import triage
    from bisect_tool.triage.settle import understood

    request = flags.request_of(given).checked(complete=False)
    settings = flags.case_settings(given)
    report = triage.read_plan(sources)
    if only_plan:
        plan = triage.drafted(report, request, settings, without)
        click.echo(plan.as_text(as_json=as_json), nl=False)
        triage.refuse_questions(plan)
        _tell_what_is_left_out(plan)
        return 0
    plan = triage.settled(report, request, settings, without)
    _tell_what_is_left_out(plan)

    # These are slow to import, and a bad file is refused without them.
    from bisect_tool import api
    from bisect_tool.cli.show import show_all

    with api.Progress() as progress:
        progress.line(f"Understood: {understood(plan)}")
        try:
            results = api.bisect_all(triage.request_for(plan, request), triage.cases_of(plan), on_progress=progress)
        except api.SearchCancelledError as error:
            triage.write_summary_so_far(plan, error.results)
            raise
    triage.write_summary(plan, results)
    return show_all(results, as_json=as_json)


def _tell_what_is_left_out(plan: "Plan") -> None:
    from bisect_tool.report.words import printable

    for line in [*(f"Not read: {entry}" for entry in plan.unread), *plan.notes]:
        click.echo(printable(line), err=True)
