"""Which suite a model belongs to."""

import difflib
import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bisect_tool.errors import InputError
from bisect_tool.recipe import Suite

# The first word of a line: `resnet18,16`, or `dla102 128`
_LISTED_MODEL = re.compile(r"(?m)^\s*([\w./-]+)")
# An item of a YAML list: `  - resnet18`
_MENTIONED_MODEL = re.compile(r"(?m)^\s*- ([\w./-]+)\s*$")
# The suggestions have to fit in a message of one line.
_MOST_SUGGESTIONS = 3


class UnknownModelError(InputError):
    pass


@dataclass
class Catalog:
    suites: Mapping[str, Suite]
    # The models known so far, by suite.
    models: dict[str, set[str]] = field(default_factory=dict)
    # Of those, the ones in the runner's lists, which are what its CI runs.
    listed: dict[str, set[str]] = field(default_factory=dict)
    # The suites whose models are all known. The runner's lists leave out many TorchBench models.
    complete: set[str] = field(default_factory=set)
    # The suites that the runner has a script for.
    scripts: set[str] = field(default_factory=set)

    def _add_models(self, suite: Suite, names: Iterable[str]) -> None:
        self.models.setdefault(suite.name, set()).update(names)

    def add_runner(self, files: Iterable[str], read: Callable[[str], str]) -> None:
        """Learn from the files of the runner's folder."""
        for name in files:
            for suite in self.suites.values():
                self._add_runner_file(suite, name, read)

    def _add_runner_file(self, suite: Suite, name: str, read: Callable[[str], str]) -> None:
        if name == suite.script:
            self.scripts.add(suite.name)
        elif any(fnmatch.fnmatch(name, pattern) for pattern in suite.lists):
            listed = set(_LISTED_MODEL.findall(read(name)))
            listed.discard("name")  # the heading of a CSV file
            self._add_models(suite, listed)
            self.listed.setdefault(suite.name, set()).update(listed)
            if not suite.checkout:
                self.complete.add(suite.name)
        elif suite.checkout and name == f"{Path(suite.script).stem}.yaml":
            self._add_models(suite, _MENTIONED_MODEL.findall(read(name)))

    def add_checkout(self, checkout: Path) -> None:
        """Learn from a suite's own checkout, which has a folder for each model."""
        for suite in self.suites.values():
            if not suite.checkout:
                continue
            for name in suite.checkout.models:
                folder = checkout / name
                if folder.is_dir():
                    self._add_models(suite, [path.name for path in folder.glob("[!_]*")])
                    self.complete.add(suite.name)

    def _suites_with(self, model: str) -> list[str]:
        return sorted(suite for suite, models in self.models.items() if model in models)

    def zoos_to_ask(self, model: str, given: str | None) -> list[Suite]:
        """Returns the suites whose checkout could show whether they have `model`, unless the model is already known."""
        if self._suites_with(model):
            return []
        suites = [suite for name, suite in self.suites.items() if name in self.scripts and given in (None, name)]
        return [suite for suite in suites if suite.checkout and suite.name not in self.complete]

    def suite_of(self, model: str, given: str | None) -> str:
        """Returns the suite to run the model in. `given` is the suite that the user named."""
        suites = self._suites_with(model)
        if not suites:
            return self._suite_of_unlisted(model, given)
        if given and given in suites:
            return given
        if not given and len(suites) == 1:
            return suites[0]

        where = " and ".join(suites)
        advice = f"give --suite {' or '.join(suites)}"
        if given:
            raise InputError(f"{model} is not in {given} but in {where}; {advice}")
        raise InputError(f"{model} is in {where}; {advice}")

    def _suite_of_unlisted(self, model: str, given: str | None) -> str:
        possible = self._incomplete_suites()
        if given and given in possible:
            return given
        # A name that is close to a known one is taken for a typing mistake.
        similar = self._similar_names(model)
        if not given and possible and not similar:
            with_checkout = [name for name in possible if self.suites[name].checkout]
            return (with_checkout or possible)[0]

        advice = "give a model file, or timm:, hf: or torchvision:NAME"
        if similar:
            advice = f"did you mean {' or '.join(similar)}?"
        if given:
            raise UnknownModelError(f"{given} has no model {model}; {advice}")
        raise UnknownModelError(f"no suite has a model {model}; {advice}")

    def _incomplete_suites(self) -> list[str]:
        """Returns the suites that could run a model which is in no list."""
        names = [name for name in self.suites if name not in self.complete]
        if not self.scripts:  # no runner has been read, so no suite is ruled out
            return names
        return [name for name in names if name in self.scripts]

    def _similar_names(self, model: str) -> list[str]:
        spellings = {name.lower(): name for models in self.models.values() for name in models}
        matches = difflib.get_close_matches(model.lower(), spellings, n=_MOST_SUGGESTIONS)
        return [spellings[match] for match in matches]
