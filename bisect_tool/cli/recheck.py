from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bisect_tool.cli import options

if TYPE_CHECKING:
    from bisect_tool.api import Case, Request


@click.command("recheck", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("source", metavar="RUN|PLAN", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--at", metavar="REF", help="The commit to check. Default: the tip of the default branch.")
@click.option("--revert", metavar="REF", help="Check without and with this commit reverted.")
@click.option(
    "--patch", "tried", type=options.FILE, metavar="FILE", multiple=True, help="Check without and with this patch."
)
@click.option("--over", metavar="REF", help="Lay the Python files over this commit's binaries: quick, but a hint.")
@options.package
@options.yes
@options.ends.only("--good")
@options.case
@options.places.without("--patch")
@options.search.only("--max-builds", "--max-time", "--jobs", "--cluster")
@options.output
def command(
    source: Path, at: str | None, revert: str | None, tried: tuple[Path, ...], over: str | None, **given: Any
) -> int:
    """Say whether the cases of a run or a plan pass now, with a patch, or with a commit reverted.

    It takes the run's flags, and any given here override them. Exits 0 if every case passes, 1 if one fails, and
    otherwise 125.
    """
    from bisect_tool import api
    from bisect_tool.cli.show import print_json
    from bisect_tool.report.recheck import show_recheck

    flags = {**given, "bad": given["package"]}
    run = source if source.is_dir() else None
    request, cases = _of_a_run(source, flags) if run else _of_a_plan(source, flags)
    with api.Progress() as progress:
        result = api.recheck(
            request, cases, at=at, over=over, revert=revert, patches=tried, run=run, on_progress=progress
        )
    show_recheck(result, stderr=bool(given["as_json"]))
    if given["as_json"]:
        print_json(api.recheck_json(result))
    return result.exit_code


def _of_a_run(folder: Path, given: dict[str, Any]) -> tuple["Request", list["Case"]]:
    from dataclasses import replace

    from bisect_tool import api
    from bisect_tool.cli import flags
    from bisect_tool.model.case import overridden

    stored, cases = api.read_run(folder)
    # Relative paths among these flags start from here, and the run's own from where it was started.
    request = flags.request_of(flags.with_absolute_places(given), over=replace(stored, out=folder / "recheck"))
    settings = flags.case_settings(given)
    return request, [api.Case.parse(overridden(case.as_dict(), settings)) for case in cases]


def _of_a_plan(path: Path, given: dict[str, Any]) -> tuple["Request", list["Case"]]:
    from bisect_tool.cli import confirm, flags
    from bisect_tool.commands import triage

    request = flags.request_of(given).checked(complete=False)
    plan = triage.to_recheck(triage.read_plan([str(path)]), request, flags.case_settings(given))
    if plan.inferred:
        confirm.confirmed(plan, yes=given["yes"])
    return triage.request_for(plan, request), triage.cases_of(plan)
