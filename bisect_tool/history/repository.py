"""A repository to read from, plus a bare repository in the cache (the store) for any objects that are written."""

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
from bisect_tool.history.git import Git, GitError, keeping_the_password
from bisect_tool.model import Commit, digest
from bisect_tool.redaction import without_password

# `https://`, or ssh's short form `git@github.com:`
_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
_FULL_HASH = re.compile("[0-9a-fA-F]{40}")
# The fields of a `Commit`, in order, separated by NUL bytes and terminated by the byte 0x01.
_COMMIT_FORMAT = "--format=%H%x00%s%x00%an%x00%cs%x00%ct%x00%b%x01"
# The names that the default branch may have, likeliest first.
_DEFAULT_TIPS = ("origin/HEAD", "main", "origin/main", "master", "develop", "HEAD")
# The project's own branches and tags, for `git rev-list`. An --exclude applies to the next selection only.
_PUBLISHED_REFS = (
    "--branches",
    "--exclude=ciflow/*",
    "--tags",
    "--exclude=*/pr/*",
    "--exclude=*/pull/*",
    "--remotes=origin",
)


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def time_of_checkout(folder: Path) -> int | None:
    """Returns the commit time of the folder's HEAD, or None if the folder is not the root of a checkout."""
    if not (folder / ".git").exists():
        return None
    row = Git(folder).maybe("rev-list", "--timestamp", "-1", "HEAD")
    if not row:
        return None
    return int(row.split()[0])


@dataclass(frozen=True)
class Repository:
    """`refs` may be the user's checkout, and is read-only. `git` is the writable store, which shares its objects."""

    location: str
    refs: Git
    git: Git
    origin: str

    @classmethod
    @contextmanager
    def open(cls, location: str, cache: Cache, *, update: bool = True, hint: str = "--repo") -> Iterator["Repository"]:
        """Opens a URL or a local path. `hint` is the flag that error messages suggest for giving a local clone."""
        if is_url(location):
            with _cloned(location, cache, update, hint) as repository:
                yield repository
        else:
            with _borrowed(location, cache) as repository:
                yield repository

    def find(self, name: str) -> str | None:
        """The commit that a name or hash stands for."""
        # Look up full hashes in the store, since in the user's partial clone a lookup could fetch and so modify it.
        git = self.git if _FULL_HASH.fullmatch(name) else self.refs
        return git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

    def find_all(self, *names: str) -> list[str]:
        """Returns the commits for `names` in order, skipping names that do not exist."""
        found = [self.find(name) for name in names]
        return [sha for sha in found if sha]

    def commits(self, shas: Sequence[str]) -> list[Commit]:
        text = self.git("rev-list", "--no-walk=unsorted", "--stdin", _COMMIT_FORMAT, stdin="\n".join(shas).encode())
        commits = []
        for record in text.split("\x01"):
            if not record.strip():
                continue
            # rev-list prints a `commit HASH` line before each record.
            sha, subject, author, date, time, body, *_ = record.strip().partition("\n")[2].split("\0")
            commits.append(Commit(sha, subject, author, date, body, int(time)))
        return commits

    def commit(self, sha: str) -> Commit:
        return self.commits([sha])[0]

    def time(self, sha: str) -> int:
        return int(self.git("rev-list", "--timestamp", "-1", sha).split()[0])

    def parent(self, sha: str) -> str:
        return self.git("rev-parse", f"{sha}^")

    def parents(self, sha: str) -> list[str]:
        return self.git("rev-parse", f"{sha}^@").split()

    def read(self, tree: str, *paths: str) -> str | None:
        """The text of the first of these files that the tree has."""
        for path in paths:
            if text := self.git.maybe("cat-file", "blob", f"{tree}:{path}"):
                return text
        return None

    def files(self, tree: str, *paths: str) -> list[str]:
        listing = self.git("ls-tree", "-r", "-z", "--name-only", tree, "--", *paths)
        return [name for name in listing.split("\0") if name]

    def blobs(self, ids: Sequence[str]) -> Iterator[bytes]:
        feed = "".join(f"{blob}\n" for blob in ids).encode()
        stream = io.BytesIO(self.git.raw("cat-file", "--batch", stdin=feed))
        # Each blob is printed as a line `ID blob SIZE`, then its content and a newline.
        for _ in ids:
            size = int(stream.readline().split()[2])
            yield stream.read(size)
            stream.read(1)

    def export(self, tree: str, folder: str, destination: Path) -> bool:
        """Write out the regular files of a folder. False if the tree has no such folder."""
        try:
            archive = self.git.raw("archive", "--format=tar", f"{tree}:{folder}")
        except GitError:
            return False
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            for member in tar:
                if not member.isfile():
                    continue
                content = tar.extractfile(member)
                assert content is not None
                path = destination / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
                path.chmod(member.mode & 0o755)  # models' installers run shell scripts
        return True

    def default_tip(self) -> str:
        """The newest commit of the default branch."""
        tips = self.find_all(*_DEFAULT_TIPS)
        if not tips:
            raise InputError(f"{self.location} has no commits")
        # A local main may be ahead of the remote's, as well as behind it.
        if len(tips) > 1 and self.is_ancestor(tips[0], tips[1]) and self.find("main") == tips[1]:
            return tips[1]
        return tips[0]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def is_published(self, sha: str) -> bool:
        """Returns whether one of the project's own branches or tags contains the commit.

        Existing is not enough: GitHub also serves commits from forks, and PyTorch's CI tags those under ciflow/.
        """
        return not self.refs("rev-list", "-1", sha, "--not", *_PUBLISHED_REFS)

    def is_partial_clone(self) -> bool:
        return _is_partial_clone(self.git)

    def share_objects(self, git_dir: Path) -> None:
        """Let another repository read the store's objects."""
        _borrow(self.git.folder / "objects", git_dir, self.git)


def _is_partial_clone(git: Git) -> bool:
    return git.maybe("config", "remote.origin.promisor") == "true"


def _borrow(objects: Path, git_dir: Path, lender: Git) -> None:
    (git_dir / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
    # A partial clone lacks some blobs. Copy its remote's settings, so that `git_dir` can fetch them itself.
    if _is_partial_clone(lender):
        for key in ("url", "promisor", "partialclonefilter"):
            value = lender.maybe("config", f"remote.origin.{key}") or ""
            Git(git_dir)("config", f"remote.origin.{key}", keeping_the_password(value))


def require_repository(location: str, flag: str = "--repo ") -> None:
    """Raise InputError unless a local folder is a repository. A URL is tried only when it is needed."""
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
    """Opens the user's local repository, with a store in the cache that reads its objects through git alternates."""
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


def _fetch(store: Git, url: str, hint: str) -> None:
    """Updates a cached clone. The caller holds the fetch lock, so any git lock file is left from a killed run."""
    for stale in store.folder.glob("refs/**/*.lock"):
        stale.unlink()
    options = ("--quiet", "--prune", "--force", "--tags")
    try:
        store.download(url, "-c", "gc.auto=0", "fetch", *options, "origin", "+refs/heads/*:refs/heads/*")
    except GitError as error:
        advice = f"to work offline, name {store.folder} with {hint}"
        raise InputError(f"cannot update the clone of {without_password(url)}; {advice}. git said: {error}") from error


@contextmanager
def _cloned(url: str, cache: Cache, update: bool, hint: str) -> Iterator[Repository]:
    """Opens a URL as a bare clone in the cache. The clone serves as both `refs` and the store."""
    shown = keeping_the_password(url)
    just_cloned = False

    def make(path: Path) -> dict[str, Any]:
        nonlocal just_cloned
        try:
            Git(path).download(url, "clone", "--quiet", "--bare", "--", shown, "git")
        except GitError as error:
            raise InputError(f"cannot clone {shown}; give a local clone with {hint}. git said: {error}") from error
        just_cloned = True
        return {"label": f"clone of {shown}", "rank": COSTLY}

    with cache.using("repositories", digest(url), make) as entry:
        store = Git(entry.path / "git")
        if shown != url and store.maybe("config", "remote.origin.url") == url:  # older releases saved the password
            store("config", "remote.origin.url", shown)
        if update and not just_cloned:
            with flock(cache.lock_file(entry.path.name, "fetch")):
                _fetch(store, url, hint)
        yield Repository(url, store, store, url)
