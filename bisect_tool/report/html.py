"""A result as one page that needs no network and no script."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from bisect_tool.files import read_tail
from bisect_tool.model import Observation, Result
from bisect_tool.report import plot, story
from bisect_tool.report.words import printable, probe_words

LOG_BYTES, ALL_LOGS_BYTES = 20_000, 2_000_000


def _log(result: Result, seen: Observation) -> str:
    path = (result.logs or result.out) / (seen.log or "")
    size = min(LOG_BYTES, ALL_LOGS_BYTES // len(result.probes))
    if not path.is_file():
        return "No output was kept."
    return f"[the last {size:,} bytes of {seen.log}]\n" * (path.stat().st_size > size) + read_tail(path, size)


def html(result: Result) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("report.html.jinja").read_text("utf-8"))
    page = template.render(
        result=result,
        headline=story.headline(result),
        facts=story.facts(result),
        remarks=story.remarks(result),
        plot=plot.plot(result),
        frame=plot,
        patch=((result.explanation or {}).get("patch") or "").splitlines(),
        probes=[(seen.outcome.verdict, probe_words(seen), _log(result, seen)) for seen in result.probes],
    )
    return printable(page.replace("\r", ""))
