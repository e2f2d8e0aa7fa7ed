"""The paths that differ from one check to the next, although what they hold may not."""

import os

from bisect_tool.kernels.command import Command

# No path or argument holds a NUL, so nothing is mistaken for a placeholder.
_MARK = "\0"


class Names:
    """Each check has a scratch folder of its own, and Inductor names its files by a hash that covers that path."""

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
        """What two checks' names must have in common: the length, for `moved`, and the language."""
        return [(len(os.fsencode(name)), os.path.splitext(name)[1]) for name in self.local]

    def moved(self, output: bytes, earlier: list[str]) -> bytes:
        """Another check's output with this one's paths, as in its library search path and its debug information."""
        for old, new in zip(earlier, self.local, strict=True):
            output = output.replace(os.fsencode(old), os.fsencode(new))
        return output
