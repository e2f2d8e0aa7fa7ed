from typing import Any

import click

from bisect_tool.cli import options

COLOURS = {"ok": "green", "advised": "yellow", "missing": "red"}


@click.command("doctor", cls=options.Subcommand, context_settings=options.SETTINGS)
@options.ends
@options.case
@options.places
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool, **given: Any) -> int:
    """Find what would stop a run with these flags. Exits 1 if something that it needs is missing."""
    from bisect_tool.api import Case, Progress
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json
    from bisect_tool.commands.doctor import examine
    from bisect_tool.report.words import printable

    request = flags.request_of(given)
    settings = flags.case_settings(given)
    if settings.keys() & {"model", "run", "test", "script"}:
        case = flags.case_of(given, request)
    else:  # with nothing to check, only the device matters
        case = Case.parse({"run": ":", "device": settings.get("device")})
    with Progress() as progress:
        findings = examine(request, case, progress)

    healthy = all(finding.state != "missing" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": [vars(finding) for finding in findings]})
    else:
        for finding in findings:
            state = click.style(f"{finding.state:9}", fg=COLOURS[finding.state])
            click.echo(f"{state}{finding.name:11} {printable(finding.detail)}")
    return 0 if healthy else 1
