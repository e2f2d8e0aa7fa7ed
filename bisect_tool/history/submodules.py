"""Updates a checkout's submodules to their pins, except for those that the build does not use."""

import fnmatch
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.errors import CannotRunError
from bisect_tool.history.changes import SUBMODULE
from bisect_tool.history.git import Git, GitError, keeping_the_password
from bisect_tool.history.pinned import Submodule, names_of, parse_submodules
from bisect_tool.recipe.schema import OptionalSubmodules

# PyTorch has dozens of submodules, and fetching them mostly waits for the network.
_PARALLEL_FETCHES = 4
# PyTorch's build rejects an empty submodule folder, even an unused one. This placeholder passes that check, and fails
# the build if the submodule is used after all.
_PLACEHOLDER = "CMakeLists.txt"
_PLACEHOLDER_TEXT = 'message(FATAL_ERROR "bisect-acc did not fetch ${CMAKE_CURRENT_LIST_DIR}")\n'
_MOST_NAMED = 5
_LONGEST_REASON = 300


class SubmoduleError(CannotRunError):
    pass


@dataclass
class SubmoduleUpdate:
    # `urls` maps a submodule's name to the user's clone. `pins` maps a submodule's path to the commit to move it to.
    urls: Mapping[str, str]
    pins: Mapping[str, str]
    unused: Sequence[OptionalSubmodules]
    allows_local_paths: bool
    # The paths of the submodules that `run` did not fetch.
    left_out: list[str] = field(default_factory=list)

    def run(self, git: Git, prefix: str = "") -> None:
        """Updates the submodules of the checkout at `prefix`, recursively.

        Going one level at a time lets a submodule at any depth be moved, or taken from the user's clone.
        """
        if not (git.folder / ".gitmodules").exists():
            return
        # A .gitmodules file may still list a path that is no submodule any more.
        rows = git("ls-files", "-z", "--stage").split("\0")
        pinned = {row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE)}
        listed = parse_submodules(git("config", "-z", "-f", ".gitmodules", "--list"))
        in_the_tree = [submodule for submodule in listed if submodule.path in pinned]
        wanted = [submodule for submodule in in_the_tree if self._prepare_folder(git, prefix, submodule)]
        if wanted:
            self._fetch(git, prefix, wanted)
        for submodule in wanted:
            self.run(Git(git.folder / submodule.path), f"{prefix}{submodule.path}/")

    def _prepare_folder(self, git: Git, prefix: str, submodule: Submodule) -> bool:
        """Prepares the folder, and returns whether to fetch the submodule.

        A submodule that is already checked out is always updated, so that no build reads a stale copy.
        """
        folder = git.folder / submodule.path
        if (folder / ".git").exists():
            return True
        path = prefix + submodule.path
        for rule in self.unused:
            if any(fnmatch.fnmatchcase(path, pattern) for pattern in rule.paths):
                _put_placeholders([folder, *(folder / inside for inside in rule.checked_inside)])
                self.left_out.append(path)
                return False
        shutil.rmtree(folder, ignore_errors=True)  # git clones only into an empty folder
        return True

    def _fetch(self, git: Git, prefix: str, submodules: Sequence[Submodule]) -> None:
        paths = [submodule.path for submodule in submodules]
        git("submodule", "--quiet", "init", "--", *paths)
        git("submodule", "--quiet", "sync", "--", *paths)
        for submodule in submodules:
            self._use_given_repository(git, submodule)
            # At the top level, the tree that was checked out has the moved pins already.
            if prefix and (sha := self.pins.get(prefix + submodule.path)):
                git("update-index", "--cacheinfo", f"{SUBMODULE},{sha},{submodule.path}")

        settings = ["-c", "protocol.file.allow=always"] if self.allows_local_paths else []
        update = ["submodule", "--quiet", "update", "--force", f"--jobs={_PARALLEL_FETCHES}", "--", *paths]
        try:
            # `download` uses the URL only to tell the protocol, so the first submodule's URL is enough.
            git.download(submodules[0].url, *settings, *update)
        except GitError as error:
            raise SubmoduleError(_failure_message(prefix, paths, error)) from error

    def _use_given_repository(self, git: Git, submodule: Submodule) -> None:
        """Points the submodule at the user's clone, if --repo names one for it."""
        for name in names_of(submodule.path, submodule.url):
            if name in self.urls:
                url = keeping_the_password(self.urls[name])
                git("config", f"{submodule.section}.url", url)
                folder = git.folder / submodule.path
                if (folder / ".git").exists():
                    Git(folder)("config", "remote.origin.url", url)
                return


def _put_placeholders(folders: Sequence[Path]) -> None:
    for folder in folders:
        if not (folder / _PLACEHOLDER).exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _PLACEHOLDER).write_text(_PLACEHOLDER_TEXT)


def _failure_message(prefix: str, paths: Sequence[str], error: GitError) -> str:
    """Returns the error message. It quotes only git's first error, since git repeats it per submodule and retry."""
    failed = [path for path in paths if f"{path}'" in str(error)] or paths
    named = ", ".join(prefix + path for path in failed[:_MOST_NAMED])
    if len(failed) > _MOST_NAMED:
        named += f" and {len(failed) - _MOST_NAMED} more"
    complaints = [part.strip() for part in str(error).split("fatal: ")]
    reason = complaints[1] if len(complaints) > 1 else complaints[0]
    advice = f"give a clone with --repo {Path(failed[0]).name}=PATH"
    return f"cannot fetch the submodules {named}; {advice}. git said: {reason[:_LONGEST_REASON]}"
