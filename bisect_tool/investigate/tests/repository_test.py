"""A --test in the repository: what it requires, and whether it changes between the ends."""

import ast
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from bisect_tool.check.preflight import imported_packages
from bisect_tool.environments.venvs.requirements import rows_of
from bisect_tool.history.repository import Repository
from bisect_tool.model import Case
from bisect_tool.model.packages import name_of
from bisect_tool.recipe import Project


def folder_of(case: Case) -> str | None:
    """Returns the top folder of the test and its helpers, or None if the path names no folder of the repository."""
    folder, slash, _ = posixpath.normpath(case.test_file or "").partition("/")
    if not slash or folder in ("", ".."):
        return None
    return folder


@dataclass(frozen=True)
class RepositoryTest:
    repository: Repository
    path: str
    # The parts of the test's node id that follow the file.
    names: tuple[str, ...]
    ends: Mapping[str, str]

    @classmethod
    def of(cls, case: Case, repository: Repository | None, ends: Mapping[str, str]) -> "RepositoryTest | None":
        """Returns the case's test, or None unless the bad end has the test's file."""
        path = posixpath.normpath(case.test_file or "")
        if not case.test or not repository or not ends or path.startswith(("/", "..")):
            return None
        if not repository.files(ends["bad"], path):
            return None
        return cls(repository, path, tuple(case.test.split("::")[1:]), ends)

    def _read(self, commit: str, path: str) -> str:
        return self.repository.read(commit, path) or ""

    def requirements(self, project: Project) -> list[str]:
        """Returns the test's requirements, at the versions that the project's requirement files give.

        Those files list far more than one test needs, so only its imports and the test helpers are taken from them.
        """
        bad = self.ends["bad"]
        imported = imported_packages(self._read(bad, self.path))
        wanted = {name_of(name) for name in (*project.tests.helpers, *imported)} - {project.package}
        rows = {name_of(row): row for row in project.tests.helpers}
        for file in project.tests.requirement_files:
            rows |= {name_of(row): row for row in rows_of(self._read(bad, file)) if name_of(row) in wanted}
        beside = self._read(bad, f"{self.path.partition('/')[0]}/requirements.txt")
        return [*rows.values(), *(row for row in rows_of(beside) if not row.startswith("-"))]

    def changes(self, good: str) -> list[str]:
        """Returns the commits between the ends that add or change the test, oldest first.

        Changes to other tests in the same file do not count.
        """
        between = f"{good}...{self.ends['bad']}"
        touching = self.repository.git("rev-list", "--reverse", "--first-parent", between, "--", self.path).split()
        parents = [f"{commit}^" for commit in touching[:1]]
        essences = [self._essence(commit) for commit in (*parents, *touching)]
        return [commit for commit, (old, new) in zip(touching, pairwise(essences), strict=True) if old != new]

    def is_at(self, commit: str) -> bool:
        """Returns whether the commit has the test's file, and its function too if the bad end's file defines that."""
        if not self.repository.files(commit, self.path):
            return False
        return self._functions(commit) >= self._functions(self.ends["bad"])

    def _parsed(self, commit: str) -> ast.Module | None:
        try:
            return ast.parse(self._read(commit, self.path))
        except (SyntaxError, ValueError):
            return None

    def _is_this_test(self, function: str) -> bool:
        """Returns whether the node id selects this function. Generated ids add a device or parameter to its name."""
        last = self.names[-1] if self.names else ""
        return not last.startswith("test") or last == function or last.startswith((f"{function}_", f"{function}["))

    def _functions(self, commit: str) -> set[str]:
        module = self._parsed(commit)
        tests = [node.name for node in ast.walk(module or ast.parse("")) if isinstance(node, ast.FunctionDef)]
        selects_one = bool(self.names) and self.names[-1].startswith("test")
        return {name for name in tests if selects_one and name.startswith("test") and self._is_this_test(name)}

    def _essence(self, commit: str) -> str:
        module = self._parsed(commit)
        if module is None:
            return self.repository.git.maybe("rev-parse", f"{commit}:{self.path}") or ""
        for node in ast.walk(module):
            if isinstance(node, ast.Module | ast.ClassDef):
                node.body = [part for part in node.body if not self._is_another_test(part)]
        return ast.dump(module)

    def _is_another_test(self, node: ast.stmt) -> bool:
        return isinstance(node, ast.FunctionDef) and node.name.startswith("test") and not self._is_this_test(node.name)
