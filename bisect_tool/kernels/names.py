"""Replaces the paths that differ between checks with placeholders, so that equal compiles get equal keys."""

import os

from bisect_tool.kernels.command import Command

# No path or argument holds a NUL, so nothing is mistaken for a placeholder.
_MARK = "\0"


class Names:
    """A compile's per-check paths: the scratch folder, and Inductor's files, whose hashed names depend on it."""

    def __init__(self, command: Command, scratch: str) -> None:
        self.scratch = scratch
        files = [command.source, *command.values("-include")]
        self.local = [*(file for file in files if file.startswith(f"{scratch}/")), scratch]

    def portable(self, text: str) -> str:
        for number, name in enumerate(self.local):
            text = text.replace(name, f"{_MARK}{number}{_MARK}")
        return text

    def here(self, portable: str) -> str:
        for number, name in enumerate(self.local):
            portable = portable.replace(f"{_MARK}{number}{_MARK}", name)
        return portable

    def shape(self) -> list[tuple[int, str]]:
        """Returns what two checks' paths must share: their length, which `moved` relies on, and their extension."""
        return [(len(os.fsencode(name)), os.path.splitext(name)[1]) for name in self.local]

    def moved(self, output: bytes, earlier: list[str]) -> bytes:
        """Returns `output` with the `earlier` check's paths replaced by this check's, as in rpaths and debug info."""
        for old, new in zip(earlier, self.local, strict=True):
            output = output.replace(os.fsencode(old), os.fsencode(new))
        return output
