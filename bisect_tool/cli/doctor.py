from typing import Any

import click

from bisect_tool.cli import options


@click.command("doctor", cls=options.Command, context_settings=options.SETTINGS)
@options.ends
@options.case
@options.places
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(as_json: bool, **given: Any) -> int:
    """Say what this machine lacks for a case. Exits 1 if something that it needs is missing."""
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json
    from bisect_tool.jobs.doctor import examine
    from bisect_tool.model import Case

    case = Case.parse({"run": ":"} | settings if "model" not in (settings := flags.case_settings(given)) else settings)
    findings = examine(flags.request_of(given), case)
    healthy = all(finding.state != "missing" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "findings": [vars(finding) for finding in findings]})
    for finding in [] if as_json else findings:
        colour = {"ok": "green", "advised": "yellow", "missing": "red"}[finding.state]
        click.echo(f"{click.style(f'{finding.state:9}', fg=colour)}{finding.name:12}{finding.detail}")
    return 0 if healthy else 1
