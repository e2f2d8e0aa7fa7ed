import click

from bisect_tool.cli import options


@click.command("cache", cls=options.Command, context_settings=options.SETTINGS)
@click.argument("action", type=click.Choice(["list", "prune"]), default="list")
@click.option("--max-size", metavar="SIZE", help="Prune down to this, such as 20GB. Default: the cap.")
@click.option("--all", "everything", is_flag=True, help="Prune everything that no run is using.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(action: str, max_size: str | None, everything: bool, as_json: bool) -> int:
    """List the cache, or prune it. BISECT_ACC_CACHE moves it, and BISECT_ACC_CACHE_SIZE caps it (100GB)."""
    import json
    from datetime import date

    from bisect_tool.cache import Cache, parse_size

    if action == "list" and (max_size or everything):
        raise click.UsageError("--max-size and --all go with `cache prune`")
    cache = Cache()
    limit = 0 if everything else parse_size(max_size) if max_size else cache.cap
    removed = cache.prune(limit) if action == "prune" else []
    entries = sorted(cache.entries(), key=lambda entry: -entry.size)
    total = sum(entry.size for entry in entries)
    rows = [
        {
            "kind": e.path.parent.name,
            "label": e.facts["label"],
            "bytes": e.size,
            "used": str(date.fromtimestamp(e.used)),
        }
        for e in entries
    ]
    if as_json:
        summary = {"path": str(cache.root), "bytes": total, "cap": cache.cap, "removed": len(removed)}
        click.echo(json.dumps({**summary, "entries": rows}, indent=2))
        return 0
    for row in rows if action == "list" else []:
        click.echo(f"{row['bytes'] / 2**20:10,.1f} MB  {row['used']}  {row['kind']:13}{row['label']}")
    if action == "prune":
        click.echo(f"Removed {len(removed)} entries, {sum(entry.size for entry in removed) / 2**30:.2f} GB.")
    click.echo(f"{total / 2**30:.2f} GB of {cache.cap / 2**30:.2f} GB in {cache.root}")
    return 0
