"""The tool's own checkout, in which builds happen."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_tool.errors import CannotRunError
from bisect_tool.history.changes import SUBMODULE
from bisect_tool.history.git import Git, GitError, keeping_the_password
from bisect_tool.history.pinned import Submodule, names_of, parse_submodules
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.model import Revision

# PyTorch has dozens of submodules, and fetching them mostly waits for the network.
_PARALLEL_FETCHES = 4


def _use_given_repository(git: Git, submodule: Submodule, urls: Mapping[str, str]) -> None:
    """Take the submodule from where the user said, if they named it."""
    for name in names_of(submodule.path, submodule.url):
        if name in urls:
            url = keeping_the_password(urls[name])
            git("config", f"{submodule.section}.url", url)
            folder = git.folder / submodule.path
            if (folder / ".git").exists():
                Git(folder)("config", "remote.origin.url", url)
            return


def _update_below(git: Git, prefix: str, settings: list[str], urls: Mapping[str, str], pins: Mapping[str, str]) -> None:
    """Update the submodules of the checkout at `prefix`, and then theirs.

    Going level by level lets a submodule at any depth be moved, or taken from the user's clone.
    """
    if not (git.folder / ".gitmodules").exists():
        return
    git("submodule", "--quiet", "init")
    git("submodule", "--quiet", "sync")
    submodules = parse_submodules(git("config", "-z", "-f", ".gitmodules", "--list"))
    for submodule in submodules:
        _use_given_repository(git, submodule, urls)
        # At the top level, the tree that was checked out has the moved pins already.
        full_path = prefix + submodule.path
        if prefix and full_path in pins:
            git("update-index", "--cacheinfo", f"{SUBMODULE},{pins[full_path]},{submodule.path}")

    # The URL only tells `download` the protocol, so one stands for all of them.
    url = submodules[0].url if submodules else ""
    git.download(url, *settings, "submodule", "--quiet", "update", "--force", f"--jobs={_PARALLEL_FETCHES}")
    for submodule in submodules:
        _update_below(Git(git.folder / submodule.path), f"{prefix}{submodule.path}/", settings, urls, pins)


class Worktree:
    """A checkout that lasts from one build to the next. The caller holds a lock on it."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self.git = Git(folder)

    def switch(self, revision: Revision, tree: str, other_repos: Mapping[str, str]) -> None:
        """Check out the tree. Only files that differ are written, so the build system redoes only those."""
        self.switch_without_submodules(revision, tree)
        self._update_submodules(other_repos, dict(revision.pins))

    def switch_without_submodules(self, revision: Revision, tree: str) -> None:
        for stale in (self.folder / ".git").rglob("*.lock"):  # left by a killed run
            stale.unlink()
        if not (self.folder / ".git" / "objects" / "info" / "alternates").exists():
            self._initialise()
        try:
            self._check_out(revision.commit, tree)
        except GitError:
            # The trouble may lie with the network or with this one commit, so hours of building stay where they are.
            try:
                self._repair()
                self._check_out(revision.commit, tree)
            except GitError as error:
                raise CannotRunError(f"cannot check out {revision.commit[:12]}: {error}") from error

    def _initialise(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet")
        self.git("config", "core.autocrlf", "false")
        self.git("config", "remote.origin.url", keeping_the_password(self.repository.origin))
        self.repository.share_objects(self.folder / ".git")

    def _repair(self) -> None:
        """Remake git's own files, which a crash may have left half written."""
        head = self.git.maybe("--git-dir=.git", "rev-parse", "--verify", "HEAD")
        for name in ("HEAD", "config", "index"):
            (self.folder / ".git" / name).unlink(missing_ok=True)
        self._initialise()
        if head:  # with the index as it was, the files that are right keep their times
            self.git.maybe("update-ref", "--no-deref", "HEAD", head)
            self.git.maybe("read-tree", head)
            self.git.maybe("update-index", "-q", "--refresh")

    def _check_out(self, commit: str, tree: str) -> None:
        # The repository is named outright: if it were damaged, git would go on to any repository that holds the cache.
        own = ("--git-dir=.git", "--work-tree=.")
        self.git(*own, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        self.git(*own, "update-ref", "--no-deref", "HEAD", commit)

    def _update_submodules(self, other_repos: Mapping[str, str], pins: Mapping[str, str]) -> None:
        location = self.repository.location
        is_local = not is_url(location) or location.startswith("file:")
        settings = []
        # git takes no submodule from a local path unless it is told to.
        if is_local or other_repos:
            settings = ["-c", "protocol.file.allow=always"]
        try:
            _update_below(self.git, "", settings, other_repos, pins)
        except GitError as error:
            raise CannotRunError(f"cannot fetch the submodules: {error}") from error

    def remove_untracked(self, staging: Sequence[str]) -> None:
        """Ignored files stay, since they are the incremental build, except in the staging folders."""
        self.git("clean", "-qffd", "--exclude=/build/")
        self.remove(staging)

    def remove(self, patterns: Sequence[str]) -> None:
        """Remove whatever matches, except for tracked files."""
        matches = [path for pattern in patterns for path in self.folder.glob(pattern)]
        if not matches:
            return
        names = [str(path.relative_to(self.folder)) for path in matches]
        tracked = self.git("ls-files", "-z", "--", *names).split("\0")
        for name in names:
            path = self.folder / name
            if any(file == name or file.startswith(f"{name}/") for file in tracked):
                self.git("clean", "-qffdx", "--", name)
            elif path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)

    def scrub(self) -> None:
        """Remove all that is not tracked, in submodules too, so that the next build is a clean one."""
        self.git("clean", "-qffdx")
        self.git.maybe("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
