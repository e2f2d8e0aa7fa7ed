"""A result as one page that needs no network and no script."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from bisect_tool.files import read_tail
from bisect_tool.model import BisectResult, Observation
from bisect_tool.report import plot, story
from bisect_tool.report.words import printable, probe_words

# Each log keeps enough for its traceback, and the page stays small enough to attach.
LOG_BYTES = 20_000
ALL_LOGS_BYTES = 2_000_000


def rendered(template: Path, **values: object) -> str:
    """Fills in a page's template. Every value is escaped, so users' text stays text."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return printable(environment.from_string(template.read_text("utf-8")).render(**values).replace("\r", ""))


def html(result: BisectResult) -> str:
    return rendered(
        Path(__file__).with_name("report.html.jinja"),
        result=result,
        headline=story.headline(result),
        facts=story.main_facts(result),
        details=story.details(result),
        output=story.failure_output(result),
        reproducer=story.reproducer(result),
        story=story,
        remarks=story.remarks(result),
        plot=plot.plot(result),
        frame=plot,
        patch=story.patch(result),
        probes=[(seen.outcome.verdict, probe_words(seen), _log(result, seen)) for seen in result.probes],
    )


def _log(result: BisectResult, seen: Observation) -> str:
    path = (result.logs or result.out) / (seen.log or "")
    if not path.is_file():
        return "No output was kept."
    size = min(LOG_BYTES, ALL_LOGS_BYTES // len(result.probes))
    tail = read_tail(path, size)
    if path.stat().st_size > size:
        return f"[the last {size:,} bytes of {seen.log}]\n{tail}"
    return tail
