"""Making a history from files in memory."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bisect_tool.history.git import Git

HOUR = 3600


def write_history(folder: Path, commits: Iterable[tuple[str, Mapping[str, bytes]]], tag: str, start: int) -> list[str]:
    """A bare repository with each commit's message and changed files, an hour apart. The first gets the tag."""
    stream = []
    for number, (message, files) in enumerate(commits):
        who = f"bisect-acc demo <demo@example.com> {start + number * HOUR} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {who}\ndata {len(message.encode())}\n{message}\n".encode())
        stream += [f"M 644 inline {path}\ndata {len(data)}\n".encode() + data + b"\n" for path, data in files.items()]
    folder.mkdir(parents=True)
    git = Git(folder)
    git("init", "--quiet", "--bare", "--initial-branch=main")
    git("-c", "core.compression=1", "fast-import", "--quiet", stdin=b"".join(stream))
    shas = git("rev-list", "--reverse", "main").split()
    git("update-ref", f"refs/tags/{tag}", shas[0])
    return shas
