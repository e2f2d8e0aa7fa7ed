"""Creates a git repository from commits that are described in memory."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bisect_tool.history.git import Git

HOUR = 3600


def _data(content: bytes) -> bytes:
    return f"data {len(content)}\n".encode() + content + b"\n"


def _commit(message: str, files: Mapping[str, bytes], time: int) -> bytes:
    """Returns one commit in the input format of `git fast-import`."""
    parts = [
        b"commit refs/heads/main\n",
        f"committer bisect-acc demo <demo@example.com> {time} +0000\n".encode(),
        _data(message.encode()),
    ]
    for path, content in files.items():
        parts.append(f"M 644 inline {path}\n".encode())
        parts.append(_data(content))
    return b"".join(parts)


def write_history(folder: Path, commits: Iterable[tuple[str, Mapping[str, bytes]]], tag: str, start: int) -> list[str]:
    """Make a bare repository from each commit's message and changed files, and return the commits' hashes.

    The commits are an hour apart, and the first gets the tag.
    """
    stream = [_commit(message, files, start + number * HOUR) for number, (message, files) in enumerate(commits)]
    folder.mkdir(parents=True)
    git = Git(folder)
    git("init", "--quiet", "--bare", "--initial-branch=main")
    git("-c", "core.compression=1", "fast-import", "--quiet", stdin=b"".join(stream))
    shas = git("rev-list", "--reverse", "main").split()
    git("update-ref", f"refs/tags/{tag}", shas[0])
    return shas
