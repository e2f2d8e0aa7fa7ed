import json
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from bisect_tool.cli import options

if TYPE_CHECKING:
    from bisect_tool.cache import Entry

_MB = 2**20
_GB = 2**30


@click.command("cache", cls=options.Subcommand, context_settings=options.SETTINGS)
@click.argument("action", type=click.Choice(["list", "prune"]), default="list")
@click.option("--max-size", metavar="SIZE", help="Prune down to this, such as 20GB. Default: the cap.")
@click.option("--all", "everything", is_flag=True, help="Prune everything that no run is using.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(action: str, max_size: str | None, everything: bool, as_json: bool) -> int:
    """List the cache, or prune it. BISECT_ACC_CACHE moves it, and BISECT_ACC_CACHE_SIZE caps it (100GB)."""
    from bisect_tool.cache import Cache, parse_size

    if action == "list" and (max_size or everything):
        raise click.UsageError("--max-size and --all go with `cache prune`")
    cache = Cache()
    removed: list[Entry] = []
    if everything:
        removed = cache.prune(0)
    elif max_size:
        removed = cache.prune(parse_size(max_size))
    elif action == "prune":
        removed = cache.prune(cache.cap)

    entries = sorted(cache.entries(), key=lambda entry: entry.size, reverse=True)
    total = sum(entry.size for entry in entries)
    rows = [_row(entry) for entry in entries]
    if as_json:
        summary = {"path": str(cache.root), "bytes": total, "cap": cache.cap, "removed": len(removed), "entries": rows}
        click.echo(json.dumps(summary, indent=2))
        return 0

    if action == "list":
        for row in rows:
            click.echo(f"{row['bytes'] / _MB:10,.1f} MB  {row['used']}  {row['kind']:13}{row['label']}")
    else:
        freed = sum(entry.size for entry in removed)
        click.echo(f"Removed {len(removed)} entries, {freed / _GB:.2f} GB.")
    click.echo(f"{total / _GB:.2f} GB of {cache.cap / _GB:.2f} GB in {cache.root}")
    return 0


def _row(entry: "Entry") -> dict[str, Any]:
    return {
        "kind": entry.path.parent.name,
        "label": entry.facts["label"],
        "bytes": entry.size,
        "used": str(date.fromtimestamp(entry.used)),
    }
