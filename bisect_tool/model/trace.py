"""What a check ran of the project. It is a lead, and may have gaps."""

from dataclasses import dataclass, field

# The name of a file's own code, outside any function or class.
MODULE = "<module>"
# Before a function's name, where what holds it is not known.
ANYWHERE = "*."


@dataclass(frozen=True)
class Trace:
    # For each file that was imported, by its path in the repository: the dotted names of what ran.
    functions: dict[str, list[str]]
    # The files other than Python sources that were read. None where the file system does not tell.
    opened: list[str] | None = None
    # Those that the generated code names.
    operators: list[str] = field(default_factory=list)

    def has_run(self, path: str, name: str) -> bool:
        names = self.functions.get(path, ())
        return name in names or ANYWHERE + name.rpartition(".")[2] in names
