from pathlib import Path

import click

from bisect_tool.cli import options


@click.command("demo", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.option("--python", metavar="PATH", help="An interpreter that has torch. Default: this one.")
@click.option("--own-packages", is_flag=True, help="Take the other packages from its environment too: no index.")
@click.option("--device", metavar="NAME", default="cpu", help="cpu (default), cuda, xpu or rocm.")
@click.option("--explain", is_flag=True, help="Go on from the commit to its cause, and a short script that shows it.")
@options.output
def command(python: str | None, own_packages: bool, device: str, explain: bool, out: Path | None, as_json: bool) -> int:
    """Make a small history from the installed torch's sources, plant a wrong result in it, and find that."""
    from bisect_tool.cli.show import print_json
    from bisect_tool.demo import demo
    from bisect_tool.report.progress import Progress
    from bisect_tool.report.serialise import result_json
    from bisect_tool.report.terminal import show_result

    with Progress() as progress:
        result, planted = demo(python, out, progress, explain=explain, own_packages=own_packages, device=device)
    is_right = result.guilty == planted
    verdict = "and was found" if is_right else "and was missed"
    click.echo(f"\nThe bug was planted in {planted[:12]}, {verdict}.", err=True)
    show_result(result, stderr=bool(as_json))
    if as_json:
        print_json({**result_json(result), "planted": planted})
    if is_right:
        return 0
    return result.exit_code or 1  # naming another commit is a failure too
