"""A case that is ready to run: how to check it, and what it needs beside torch."""

from dataclasses import dataclass, replace
from typing import Any

from bisect_tool.check import CheckSpec
from bisect_tool.check.output import ExpectedOutput
from bisect_tool.environments.needs import Needs
from bisect_tool.model import Case


@dataclass(frozen=True)
class PreparedCase:
    spec: CheckSpec
    needs: Needs

    @property
    def case(self) -> Case:
        return self.spec.case

    def with_settings(self, **settings: Any) -> "PreparedCase":
        return replace(self, spec=replace(self.spec, case=replace(self.case, **settings)))

    def expecting(self, output: ExpectedOutput | None) -> "PreparedCase":
        return replace(self, spec=replace(self.spec, expected_output=output))

    def with_source_of(self, commit: str | None) -> "PreparedCase":
        return replace(self, needs=replace(self.needs, source_of=commit))
