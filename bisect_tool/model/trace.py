"""Which of the project's code a check ran. A trace may have gaps, so it only guides the search."""

from dataclasses import dataclass, field

# The name for a file's top-level code, outside any function or class.
MODULE = "<module>"
# The prefix of a function's name when its enclosing class or function is unknown.
ANYWHERE = "*."


@dataclass(frozen=True)
class Trace:
    # Maps each imported file's path in the repository to the dotted names of the functions that ran.
    functions: dict[str, list[str]]
    # The files other than Python sources that were read. None if the file system does not record reads.
    opened: list[str] | None = None
    # The operators that the generated code names.
    operators: list[str] = field(default_factory=list)

    def has_run(self, path: str, name: str) -> bool:
        names = self.functions.get(path, ())
        return name in names or ANYWHERE + name.rpartition(".")[2] in names
