from typing import Any

import click

from bisect_tool.cli import options


@click.command("check", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.option("--at", metavar="REF", help="The commit to check. Default: --python's own environment.")
@click.option("--over", metavar="REF", help="Lay its Python files over this commit's binaries: quick, but a hint.")
@click.option("--good", metavar="REF", multiple=True, help="For --compare-output: the commit whose output is expected.")
@click.option("--pin", metavar="PATH=SHA", multiple=True, help="Move a pin file or a submodule first.")
@options.package
@click.option("--packages", "bad_env", metavar="ENV", help="The packages of an environment, as for --bad-env.")
@click.option("--failure", metavar="REGEX", hidden=True)
@options.case
@options.places
@options.output
def command(at: str | None, over: str | None, pin: tuple[str, ...], as_json: bool, **given: Any) -> int:
    """Run one case once. Exits 0 if it passes, 1 if it fails and 125 if it cannot be tested."""
    from bisect_tool import api
    from bisect_tool.cli import flags
    from bisect_tool.cli.show import print_json
    from bisect_tool.model.recheck import EXIT_CODES
    from bisect_tool.report.serialise import check_json
    from bisect_tool.report.terminal import check_text

    if given["good"] and not flags.case_settings(given).get("compare_output"):
        raise click.UsageError("check takes --good only with --compare-output; give the commit to check with --at")
    request = flags.request_of({**given, "bad": given["package"]})
    case = flags.case_of(given, request)
    with api.Progress() as progress:
        result = api.check(request, case, at=at, over=over, pins=pin, on_progress=progress)
    if as_json:
        print_json(check_json(result))
    else:
        click.echo(check_text(result))
    return EXIT_CODES[result.outcome.verdict]
