"""The tool's own checkout, in which builds happen."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_tool.errors import CannotRunError
from bisect_tool.history.git import Git, GitError, keeping_the_password
from bisect_tool.history.repository import Repository, is_url
from bisect_tool.history.submodules import SubmoduleError, SubmoduleUpdate
from bisect_tool.model import Revision
from bisect_tool.recipe.schema import OptionalSubmodules


class Worktree:
    """A checkout that lasts from one build to the next. The caller holds a lock on it."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self.git = Git(folder)

    def switch(
        self, revision: Revision, tree: str, other_repos: Mapping[str, str], unused: Sequence[OptionalSubmodules] = ()
    ) -> list[str]:
        """Check out the tree, and return the paths of the `unused` submodules that it left out.

        Only files that differ are written, so the build system redoes only those.
        """
        self.switch_without_submodules(revision, tree)
        location = self.repository.location
        is_local = not is_url(location) or location.startswith("file:")
        # git takes no submodule from a local path unless it is told to.
        update = SubmoduleUpdate(other_repos, dict(revision.pins), unused, is_local or bool(other_repos))
        try:
            update.run(self.git)
        except GitError as error:
            raise SubmoduleError(f"cannot set up the submodules: {error}") from error
        return update.left_out

    def switch_without_submodules(self, revision: Revision, tree: str) -> None:
        for stale in (self.folder / ".git").rglob("*.lock"):  # left by a killed run
            stale.unlink()
        if not (self.folder / ".git" / "objects" / "info" / "alternates").exists():
            self._initialise()
        try:
            self._check_out(revision.commit, tree)
        except GitError:
            # Repair rather than delete: the cause may be the network or this commit, and a rebuild takes hours.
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
        """Recreates git's HEAD, config and index, which a crash may have left half written."""
        head = self.git.maybe("--git-dir=.git", "rev-parse", "--verify", "HEAD")
        for name in ("HEAD", "config", "index"):
            (self.folder / ".git" / name).unlink(missing_ok=True)
        self._initialise()
        if head:  # restore the index, so that unchanged files keep their mtimes and are not rebuilt
            self.git.maybe("update-ref", "--no-deref", "HEAD", head)
            self.git.maybe("read-tree", head)
            self.git.maybe("update-index", "-q", "--refresh")

    def _check_out(self, commit: str, tree: str) -> None:
        # Name the repository explicitly: if it were damaged, git would fall back to one that encloses the cache.
        own = ("--git-dir=.git", "--work-tree=.")
        self.git(*own, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        self.git(*own, "update-ref", "--no-deref", "HEAD", commit)

    def disregard_ctimes(self) -> None:
        """Resetting a file's time of access changes its ctime, and git would then write it again as if edited."""
        self.git("config", "core.trustctime", "false")

    def remove_untracked(self, staging: Sequence[str], kept: Sequence[str]) -> None:
        """Removes untracked files and the `staging` folders. Other ignored files stay, for the incremental build."""
        self.git("clean", "-qffd", *(f"--exclude=/{folder}/" for folder in ("build", *kept)))
        self.remove(staging)

    def has_untracked_files(self) -> bool:
        """Returns whether an earlier build has left anything. Ignored files count too."""
        return bool(self.git("ls-files", "--others", "--directory"))

    def paths_unlike(self, tree: str) -> list[str]:
        """Returns the paths that a switch to `tree` would change. A damaged worktree has none, and is repaired then."""
        own = ("--git-dir=.git", "--work-tree=.")
        names = self.git.maybe(*own, "diff-index", "--cached", "--name-only", "--no-renames", "-z", tree) or ""
        return [name for name in names.split("\0") if name]

    def changed_files(self) -> list[Path]:
        """Returns the files that are modified, or untracked and not ignored."""
        names = self.git("ls-files", "-z", "--modified", "--others", "--exclude-standard", "--exclude=/build/")
        paths = [self.folder / name for name in names.split("\0")]
        return [path for path in paths if path.is_file()]

    def remove(self, patterns: Sequence[str]) -> None:
        """Removes the untracked files and folders that match the glob patterns."""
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
