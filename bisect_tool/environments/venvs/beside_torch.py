"""Running another project's build or installer in an environment that holds the torch under test."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisect_tool import process
from bisect_tool.environments.setup import Setup, Source
from bisect_tool.environments.venvs import layers
from bisect_tool.environments.venvs.installer import Installer
from bisect_tool.errors import CannotRunError
from bisect_tool.model import digest

# In characters. A compiler's error line can be of any length, and the log has all of it.
LONGEST_CAUSE = 300

# Matches the line after "CMake Error at CMakeLists.txt:12 (message):", or a line such as "RuntimeError: no CUDA".
_ERROR = re.compile(r"(?m)(?<=CMake Error)(?:.*\n)(.*)$|^(.*(?:Error|\berror|\bERROR): .*)$")
# The closing lines in which pip and TorchBench report that a subprocess failed. They do not give the cause.
_SUMMARY = re.compile(
    r"CalledProcessError|subprocess-exited-with-error|Failed to complete setup|Failed (building|to build)"
    r"|failed-wheel-build|metadata-generation-failed|Error compiling objects|error: command .* failed"
)


class CommandError(CannotRunError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def _cause(output: str) -> str:
    """Returns the last informative error line in a failed command's output, or its last line if there is none."""
    cause = process.last_line(output)
    for cmake_line, plain_line in _ERROR.findall(output):
        line = cmake_line or plain_line
        if not _SUMMARY.search(line):
            cause = line.strip()
    return cause[:LONGEST_CAUSE]


@dataclass(frozen=True)
class BesideTorch:
    setup: Setup
    installer: Installer
    source: Source

    def environment(self, folder: Path, stack: Sequence[Path]) -> Path:
        """Creates an environment of hard links to the layers in `stack`, so that pip can safely remove its files."""
        environment = self.installer.new_environment(folder)
        for layer in stack:
            layers.merge(layer, environment, symbolic=False)
        return environment

    def run(
        self, what: str, command: Sequence[str | Path], environment: Path, cwd: Path, env: Mapping[str, str]
    ) -> None:
        log = self.setup.out / "logs" / f"setup-{digest(what, self.source.id)}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        snippet = self.setup.device.build_setup
        if self.source.brings_its_runtime:
            snippet = self.setup.device.run_wheel_setup
        full_env = {**layers.activated(environment), **self.setup.git_redirects(), **env}
        done = process.run(process.after(snippet, command), cwd=cwd, env=full_env, stdout=log, stderr=log)
        if done.code:
            raise CommandError(f"{what} failed: {_cause(done.output)} (see {log})", done.output)
