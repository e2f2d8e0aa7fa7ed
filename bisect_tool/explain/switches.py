"""Finds workarounds: the compiler switches that make the guilty commit pass."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bisect_tool.check.runner_flags import freezes
from bisect_tool.explain.experiments import Experiments, Variation
from bisect_tool.explain.stage import COMPILERS
from bisect_tool.model import Case, Outcome
from bisect_tool.model.explanation import Explanation, Location, UntriedSwitch, Workaround
from bisect_tool.recipe.schema import Switch

# Matches aten.add.Tensor, or aten::add.
_OPERATOR = re.compile(r"aten(?:\.|::)(\w+(?:\.\w+)?)")


class _SwitchSetting(NamedTuple):
    """How a user would set a switch, and how the probe does."""

    shown: str
    case: dict[str, Any] | None = None
    probing: dict[str, Any] | None = None

    @property
    def variation(self) -> Variation:
        return Variation(f"with {self.shown}", self.case, self.probing)


def try_each(
    experiments: Experiments, switches: Sequence[Switch], why: Explanation, failure: Outcome | None
) -> Iterator[Explanation]:
    """Yields the explanation after each switch, with that switch among its workarounds or among the others."""
    location = why.location
    operator = _operator(location, failure)
    reaches_inductor = location is None or location.stage in COMPILERS.values()
    failing = experiments.sources(experiments.failing)
    relevant = [
        switch
        for switch in switches
        if (reaches_inductor or not switch.inductor) and _is_relevant(experiments.case, switch, operator)
    ]
    settings = [_setting(experiments.case, switch, operator) for switch in relevant]
    for done, (switch, setting) in enumerate(zip(relevant, settings, strict=True)):
        trouble = None
        if setting:
            experiments.run_ahead([experiments.varied(failing, one.variation) for one in settings[done:] if one])
            trouble = experiments.first_trouble(failing, setting.variation)
        if setting and not trouble:
            why = replace(why, workarounds=(*why.workarounds, Workaround(switch.name, setting.shown)))
        elif setting and trouble and experiments.is_the_failure(trouble):
            why = replace(why, unhelpful=(*why.unhelpful, Workaround(switch.name, setting.shown)))
        else:
            reason = trouble.words if trouble else "only the command itself can set that"
            why = replace(why, untried=(*why.untried, UntriedSwitch(switch.name, reason)))
        yield why


def _operator(location: Location | None, failure: Outcome | None) -> str | None:
    texts = []
    if location and location.detail:
        texts.append(location.detail)
    if failure:
        texts.append(failure.signature)
    named = _OPERATOR.search(" ".join(texts))
    if not named:
        return None
    return named[1].removesuffix(".default")


def _is_relevant(case: Case, switch: Switch, operator: str | None) -> bool:
    if switch.devices and case.device not in switch.devices:
        return False
    if switch.freezing_off and case.uses_runner:
        return freezes(case)
    if switch.freezing_off and not case.is_command:
        return bool(case.freezing)
    needs_an_operator = any("{operator}" in value for value in switch.env.values())
    return bool(operator) or not needs_an_operator


def _setting(case: Case, switch: Switch, operator: str | None) -> _SwitchSetting | None:
    """Returns how to set the switch, or None if this case has no way to set it."""
    if switch.freezing_off and not case.is_command:
        return _SwitchSetting("--no-freezing", case={"freezing": False})
    # The runner sets some Inductor options itself, overriding the environment. Only --inductor-config beats that.
    if switch.env and not (switch.config and case.uses_runner):
        env = {name: value.replace("{operator}", operator or "") for name, value in switch.env.items()}
        shown = " ".join(f"{name}={value}" for name, value in env.items())
        merged = tuple(sorted({**dict(case.env), **env}.items()))
        return _SwitchSetting(shown, case={"env": merged})

    config = switch.config
    shown = "; ".join(f"torch._inductor.config.{name} = {value}" for name, value in config.items())
    if config and case.uses_runner:
        flags = tuple(f"--inductor-config={name}={value}" for name, value in config.items())
        return _SwitchSetting(shown, case={"runner_args": case.runner_args + flags})
    if config and case.is_builtin:
        values = {name: json.loads(value.lower()) for name, value in config.items()}
        return _SwitchSetting(shown, probing={"switches": values})
    return None
