"""Which suite a model belongs to."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.recipe import Suite


class UnknownModelError(InputError):
    pass


@dataclass
class Catalog:
    """`complete` names the suites whose every model is known: TorchBench's lists leave many out."""

    suites: Mapping[str, Suite]
    models: dict[str, set[str]] = field(default_factory=dict)
    complete: set[str] = field(default_factory=set)
    scripts: set[str] = field(default_factory=set)

    def add_runner(self, files: Iterable[str], read: Callable[[str], str]) -> None:
        for name in files:
            for suite in self.suites.values():
                if name == suite.script:
                    self.scripts.add(suite.name)
                elif any(fnmatch.fnmatch(name, pattern) for pattern in suite.lists):
                    listed = set(re.findall(r"(?m)^\s*([\w./-]+)", read(name))) - {"name"}
                    self.models.setdefault(suite.name, set()).update(listed)
                    self.complete |= set() if suite.checkout else {suite.name}
                elif name == f"{Path(suite.script).stem}.yaml":
                    mentioned = re.findall(r"(?m)^\s*- ([\w./-]+)\s*$", read(name))
                    self.models.setdefault(suite.name, set()).update(mentioned if suite.checkout else ())

    def add_checkout(self, checkout: Path) -> None:
        for suite in self.suites.values():
            for folder in suite.checkout.models if suite.checkout else ():
                if (checkout / folder).is_dir():
                    self.models.setdefault(suite.name, set()).update(p.name for p in (checkout / folder).glob("[!_]*"))
                    self.complete.add(suite.name)

    def zoos_to_ask(self, model: str, given: str | None) -> list[Suite]:
        """For a name in none of the runner's lists: the suites whose own checkout would settle whether they have it."""
        if any(model in models for models in self.models.values()):
            return []
        suites = [suite for name, suite in self.suites.items() if name in self.scripts and given in (None, name)]
        return [suite for suite in suites if suite.checkout and suite.name not in self.complete]

    def suite_of(self, model: str, given: str | None) -> str:
        homes = sorted(suite for suite, models in self.models.items() if model in models)
        if given in homes or (len(homes) == 1 and not given):
            return given or homes[0]
        if homes:
            problem = f"is not in {given} but in" if given else "is in"
            raise InputError(f"{model} {problem} {' and '.join(homes)}; give --suite {' or '.join(homes)}")
        names = {name.lower(): name for suite, models in self.models.items() for name in models}
        close = [names[name] for name in difflib.get_close_matches(model.lower(), names, n=3)]
        open_suites = [name for name in self.suites if name not in self.complete and name in (self.scripts or [name])]
        if given in open_suites:
            return given or ""
        if not given and open_suites and not close:
            return next((name for name in open_suites if self.suites[name].checkout), open_suites[0])
        advice = (
            f"did you mean {' or '.join(close)}?" if close else "give a model file, or timm:, hf: or torchvision:NAME"
        )
        raise UnknownModelError(f"{f'{given} has no' if given else 'no suite has a'} model {model}; {advice}")
