"""The tool's own checkout, in which builds happen."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_tool.errors import CannotRunError
from bisect_tool.history.git import Git, GitError
from bisect_tool.history.pinned import names_of
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.model import Revision


def _update_below(git: Git, prefix: str, settings: list[str], urls: Mapping[str, str], pins: Mapping[str, str]) -> None:
    """Level by level, so that a submodule at any depth can be moved, or taken from the user's clone."""
    if not (git.folder / ".gitmodules").exists():
        return
    git("submodule", "--quiet", "init")
    git("submodule", "--quiet", "sync")
    listed = dict(row.partition("\n")[::2] for row in git("config", "-z", "-f", ".gitmodules", "--list").split("\0"))
    paths = {key.removesuffix(".path"): path for key, path in listed.items() if key.endswith(".path")}
    for section, path in paths.items():
        if name := next((name for name in names_of(path, listed.get(f"{section}.url", "")) if name in urls), None):
            git("config", f"{section}.url", urls[name])
            if (git.folder / path / ".git").exists():
                Git(git.folder / path)("config", "remote.origin.url", urls[name])
        if prefix and prefix + path in pins:
            git("update-index", "--cacheinfo", f"160000,{pins[prefix + path]},{path}")
    url = next((listed.get(f"{section}.url", "") for section in paths), "")  # one stands for all of them
    git.download(url, *settings, "submodule", "--quiet", "update", "--force", "--jobs=4")
    for path in paths.values():
        _update_below(Git(git.folder / path), f"{prefix}{path}/", settings, urls, pins)


class Worktree:
    """The caller holds a lock on it."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository, self.folder, self.git = repository, folder, Git(folder)

    def switch(self, revision: Revision, tree: str, other_repos: Mapping[str, str]) -> None:
        """Only files that differ are written, so the build system redoes only those."""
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
        self._update_submodules(other_repos, dict(revision.pins))

    def _initialise(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet")
        self.git("config", "core.autocrlf", "false")
        self.git("config", "remote.origin.url", self.repository.origin)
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
        # Named outright: if it were damaged, git would go on to any repository that holds the cache.
        own = ("--git-dir=.git", "--work-tree=.")
        self.git(*own, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        self.git(*own, "update-ref", "--no-deref", "HEAD", commit)

    def _update_submodules(self, other_repos: Mapping[str, str], pins: Mapping[str, str]) -> None:
        local = not is_url(self.repository.location) or self.repository.location.startswith("file:")
        settings = ["-c", "protocol.file.allow=always"] * (local or bool(other_repos))
        try:
            _update_below(self.git, "", settings, other_repos, pins)
        except GitError as error:
            raise CannotRunError(f"cannot fetch the submodules: {error}") from error

    def remove_untracked(self, staging: Sequence[str]) -> None:
        """Ignored files stay, since they are the incremental build, except in the staging folders."""
        self.git("clean", "-qffd", "--exclude=/build/")
        self.remove(staging)

    def remove(self, patterns: Sequence[str]) -> None:
        """Whatever matches, but for tracked files."""
        leftovers = [str(path.relative_to(self.folder)) for pattern in patterns for path in self.folder.glob(pattern)]
        if leftovers:
            tracked = set(self.git("ls-files", "-z", "--", *leftovers).split("\0"))
            for name in leftovers:
                if any(path == name or path.startswith(f"{name}/") for path in tracked):
                    self.git("clean", "-qffdx", "--", name)
                elif (self.folder / name).is_dir() and not (self.folder / name).is_symlink():
                    shutil.rmtree(self.folder / name)
                else:
                    (self.folder / name).unlink(missing_ok=True)

    def scrub(self) -> None:
        self.git("clean", "-qffdx")
        self.git.maybe("submodule", "--quiet", "foreach", "--recursive", "git clean -qffdx")
