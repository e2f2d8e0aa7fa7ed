"""The tool's own checkout, in which builds happen."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisect_tool.errors import CannotRunError
from bisect_tool.history.git import Git, GitError
from bisect_tool.history.repository import Repository, is_url


def submodules(repository: Repository, commit: str) -> dict[str, str]:
    """Each submodule's path and URL."""
    rows = repository.git.maybe("config", "--null", "--blob", f"{commit}:.gitmodules", "--list") or ""
    settings = dict(row.partition("\n")[::2] for row in rows.split("\0"))
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    return {settings[f"{name}.path"]: settings.get(f"{name}.url", "") for name in names}


class Worktree:
    """The caller holds a lock on it."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self.repository, self.folder, self.git = repository, folder, Git(folder)

    def switch(self, commit: str, tree: str, other_repos: Mapping[str, str]) -> None:
        """Only files that differ are written, so the build system redoes only those."""
        for stale in (self.folder / ".git").rglob("*.lock"):  # left by a killed run
            stale.unlink()
        try:
            self._check_out(commit, tree)
        except GitError:
            shutil.rmtree(self.folder, ignore_errors=True)
            self._check_out(commit, tree)
        if (self.folder / ".gitmodules").exists():
            self._update_submodules(other_repos)

    def _check_out(self, commit: str, tree: str) -> None:
        if not (self.folder / ".git" / "objects" / "info" / "alternates").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.git("init", "--quiet")
            self.git("config", "core.autocrlf", "false")
            self.git("config", "remote.origin.url", self.repository.origin)
            self.repository.share_objects(self.folder / ".git")
        self.git("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        self.git("update-ref", "--no-deref", "HEAD", commit)

    def _update_submodules(self, other_repos: Mapping[str, str]) -> None:
        listed = submodules(self.repository, self.git("rev-parse", "HEAD"))
        urls = {url: other_repos[name] for path, url in listed.items() if (name := Path(path).name) in other_repos}
        local = not is_url(self.repository.location) or self.repository.location.startswith("file:")
        settings = ["-c", "protocol.file.allow=always"] * (local or bool(urls))
        for url, wanted in urls.items():
            settings += ["-c", f"url.{wanted}.insteadOf={url}"]
        try:
            self.git("submodule", "--quiet", "sync", "--recursive")
            self.git(*settings, "submodule", "--quiet", "update", "--init", "--recursive", "--force")
        except GitError as error:
            raise CannotRunError(f"cannot fetch the submodules: {error}") from error

    def remove_untracked(self, staging: Sequence[str]) -> None:
        """Ignored files stay, since they are the incremental build, except in the staging folders."""
        self.git("clean", "-qffd", "--exclude=/build/")
        leftovers = [str(path.relative_to(self.folder)) for pattern in staging for path in self.folder.glob(pattern)]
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
