"""`Base` and `Result` as the first release had them."""

from dataclasses import asdict, dataclass, fields
from typing import Any

from bisect_tool.model.binaries import ORIGINS, Binaries
from bisect_tool.model.result import BisectResult
from bisect_tool.report.serialise import explanation_json


@dataclass(frozen=True)
class Base:
    id: str
    kind: str
    key: str
    position: int
    commit: str | None = None
    version: str | None = None
    hint_only: bool = False

    @classmethod
    def of(cls, base: Binaries) -> "Base":
        return cls(base.id, base.origin.name, base.key, base.position, base.commit, base.version, base.hint_only)

    def new(self) -> Binaries:
        return Binaries(self.id, ORIGINS[self.kind], self.key, self.position, self.commit, self.version, self.hint_only)


class Result(BisectResult):
    """It can be changed, and has lists and dictionaries where today's has tuples and records."""

    __setattr__ = object.__setattr__

    def __init__(self, *arguments: Any, **values: Any) -> None:
        super().__init__(*arguments, **values)
        for name in ("suspects", "notes", "probes"):
            setattr(self, name, list(getattr(self, name)))

    @classmethod
    def of(cls, result: BisectResult) -> "Result":
        values = {field.name: getattr(result, field.name) for field in fields(result)}
        if result.change:
            values["change"] = asdict(result.change)
        if result.explanation:
            values["explanation"] = explanation_json(result.explanation)
        return cls(**values)
