from typing import Any

import click

from bisect_tool.cli import options


@click.command("doctor", cls=options.Command, context_settings=options.SETTINGS)
@options.ends
@options.case
@options.places
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool, **given: Any) -> int:
    """Find what would stop a run with these flags. Exits 1 if something that it needs is missing."""
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json
    from bisect_tool.commands.doctor import examine
    from bisect_tool.model import Case
    from bisect_tool.report.progress import Progress

    request, settings = flags.request_of(given), flags.case_settings(given)
    if settings.keys() & {"model", "run"}:
        case = flags.case_of(given, request)
    else:  # of a case, only the device then matters
        case = Case.parse({"run": ":", "device": settings.get("device")})
    with Progress() as progress:
        findings = examine(request, case, progress)
    healthy = all(finding.state != "missing" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": [vars(finding) for finding in findings]})
    for finding in [] if as_json else findings:
        colour = {"ok": "green", "advised": "yellow", "missing": "red"}[finding.state]
        click.echo(f"{click.style(f'{finding.state:9}', fg=colour)}{finding.name:11} {finding.detail}")
    return 0 if healthy else 1
