"""A repository to read from, and a store of the tool's own for whatever must be written."""

import io
import os
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bisect_tool.cache import COSTLY, REPLACEABLE, Cache, flock
from bisect_tool.errors import InputError
from bisect_tool.history.git import Git, GitError
from bisect_tool.model import Commit, digest

_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def time_of_checkout(folder: Path) -> int | None:
    """When its HEAD was committed. None for a plain folder, even one inside some repository."""
    stamp = Git(folder).maybe("rev-list", "--timestamp", "-1", "HEAD") if (folder / ".git").exists() else None
    return int(stamp.split()[0]) if stamp else None


@dataclass(frozen=True)
class Repository:
    """`refs` may be the user's checkout and is only ever read. `git` is the store, which borrows its objects."""

    location: str
    refs: Git
    git: Git
    origin: str

    @classmethod
    @contextmanager
    def open(cls, location: str, cache: Cache, *, update: bool = True, hint: str = "--repo") -> Iterator["Repository"]:
        """`hint` is how the user would name a local clone of it."""
        with _cloned(location, cache, update, hint) if is_url(location) else _borrowed(location, cache) as repository:
            yield repository

    def find(self, name: str) -> str | None:
        git = self.git if re.fullmatch("[0-9a-fA-F]{40}", name) else self.refs  # a partial clone would fetch it
        return git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def commits(self, shas: Sequence[str]) -> list[Commit]:
        layout = "--format=%H%x00%s%x00%an%x00%cs%x00%b%x01"
        text = self.git("rev-list", "--no-walk=unsorted", "--stdin", layout, stdin="\n".join(shas).encode())
        records = [record.strip().partition("\n")[2].split("\0") for record in text.split("\x01") if record.strip()]
        return [Commit(*record[:5]) for record in records]

    def commit(self, sha: str) -> Commit:
        return self.commits([sha])[0]

    def time(self, sha: str) -> int:
        return int(self.git("rev-list", "--timestamp", "-1", sha).split()[0])

    def parent(self, sha: str) -> str:
        return self.git("rev-parse", f"{sha}^")

    def read(self, tree: str, *paths: str) -> str | None:
        """The first of these files that the tree has."""
        return next((text for p in paths if (text := self.git.maybe("cat-file", "blob", f"{tree}:{p}"))), None)

    def files(self, tree: str, *paths: str) -> list[str]:
        return [name for name in self.git("ls-tree", "-r", "-z", "--name-only", tree, "--", *paths).split("\0") if name]

    def blobs(self, ids: Sequence[str]) -> Iterator[bytes]:
        stream = io.BytesIO(self.git.raw("cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode()))
        for _ in ids:
            yield stream.read(int(stream.readline().split()[2]) + 1)[:-1]

    def export(self, tree: str, folder: str, destination: Path) -> bool:
        try:
            archive = self.git.raw("archive", "--format=tar", f"{tree}:{folder}")
        except GitError:
            return False
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in (member for member in tar if member.isfile()):
                (destination / member.name).parent.mkdir(parents=True, exist_ok=True)
                (destination / member.name).write_bytes(tar.extractfile(member).read())  # type: ignore[union-attr]
                (destination / member.name).chmod(member.mode & 0o755)  # models' installers run shell scripts
        return True

    def default_tip(self) -> str:
        tips = (self.find(name) for name in ("origin/HEAD", "main", "origin/main", "master", "develop", "HEAD"))
        found = [tip for tip in tips if tip]
        if not found:
            raise InputError(f"{self.location} has no commits")
        # A local main may be ahead of the remote's, as well as behind it.
        ahead = len(found) > 1 and self.is_ancestor(found[0], found[1]) and self.find("main") == found[1]
        return found[1] if ahead else found[0]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def is_published(self, sha: str) -> bool:
        """Whether a branch or tag leads to it. GitHub also serves forks' commits, and PyTorch's CI tags those."""
        own = (
            "--branches",
            "--exclude=ciflow/*",
            "--tags",
            "--exclude=*/pr/*",
            "--exclude=*/pull/*",
            "--remotes=origin",
        )
        return not self.refs("rev-list", "-1", sha, "--not", *own)

    def share_objects(self, git_dir: Path) -> None:
        _borrow(self.git.folder / "objects", git_dir, self.git)


def _borrow(objects: Path, git_dir: Path, lender: Git) -> None:
    (git_dir / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
    if lender.maybe("config", "remote.origin.promisor") == "true":  # a partial clone: missing blobs come to us
        for key in ("url", "promisor", "partialclonefilter"):
            Git(git_dir)("config", f"remote.origin.{key}", lender.maybe("config", f"remote.origin.{key}") or "")


def require_repository(location: str, flag: str = "--repo ") -> None:
    """For a local one. A URL is tried only when it is needed."""
    if is_url(location):
        return
    folder = Path(location).expanduser()
    if not folder.is_dir():
        raise InputError(f"{flag}{location}: there is no such folder")
    try:
        Git(folder)("rev-parse", "--git-common-dir")
    except GitError as error:
        raise InputError(f"{flag}{location} is not a usable git repository: {error}") from error


@contextmanager
def _borrowed(location: str, cache: Cache) -> Iterator[Repository]:
    require_repository(location)
    folder = Path(location).expanduser().resolve()
    refs = Git(folder)
    common = (folder / refs("rev-parse", "--git-common-dir")).resolve()
    if refs("rev-parse", "--is-shallow-repository") == "true":
        raise InputError(f"{location} is a shallow clone; run `git fetch --unshallow` in it")

    def make(path: Path) -> dict[str, Any]:
        Git(path)("init", "--quiet", "--bare", "git")
        _borrow(common / "objects", path / "git", refs)
        return {"label": f"patched trees of {folder}", "rank": REPLACEABLE}

    with cache.using("repositories", digest(common), make) as entry:
        origin = refs.maybe("config", "remote.origin.url") or str(folder)
        yield Repository(str(folder), refs, Git(entry.path / "git"), origin)


@contextmanager
def _cloned(url: str, cache: Cache, update: bool, hint: str) -> Iterator[Repository]:
    shown = re.sub(r"//[^/@]*@", "//", url)
    cloned_now = []

    def make(path: Path) -> dict[str, Any]:
        try:
            Git(path).download(url, "clone", "--quiet", "--bare", "--", url, "git")
        except GitError as error:
            raise InputError(f"cannot clone {shown}; give a local clone with {hint}. git said: {error}") from error
        cloned_now.append(True)
        return {"label": f"clone of {shown}", "rank": COSTLY}

    with cache.using("repositories", digest(url), make) as entry:
        store = Git(entry.path / "git")
        if update and not cloned_now:
            with flock(cache.lock_file(entry.path.name, "fetch")):
                for stale in store.folder.glob("refs/**/*.lock"):
                    stale.unlink()
                try:
                    branches = "+refs/heads/*:refs/heads/*"
                    store.download(url, "-c", "gc.auto=0", "fetch", "-qpf", "--tags", "origin", branches)
                except GitError as error:
                    advice = f"to work offline, name {store.folder} with {hint}"
                    raise InputError(f"cannot update the clone of {shown}; {advice}. git said: {error}") from error
        yield Repository(url, store, store, url)
