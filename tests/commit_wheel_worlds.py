"""A simulated world in which some commits have wheels of their own. The engine's own `CommitWheelFinder` looks for them."""

from dataclasses import replace
from types import SimpleNamespace

from simulation import Sources

from bisect_tool.engine.commit_wheel_finder import CommitWheelFinder
from bisect_tool.engine.set_aside import SetAside
from bisect_tool.model import Binaries
from bisect_tool.model.binaries import COMMIT_WHEEL


def search(world, positions, goal=None, verdict=None, **limits):
    """With `verdict`, those wheels give it whatever their sources."""
    wheels = {at: Binaries(f"ci-{at}", COMMIT_WHEEL, world.keys[at], at, "0" * 40) for at in positions}
    world.bases += wheels.values()
    world.made_from |= {base.id: Sources(at) for at, base in wheels.items()}
    world.asked, world.notes = set(), []
    source = SimpleNamespace(lookup=SimpleNamespace(name="CI", reach=4), trouble=None)
    source.look_at = lambda line, at: world.asked.add(at) or wheels.get(at)
    scout, truth = CommitWheelFinder(SetAside(), world.notes.append), world.run

    def ask(space, goal, state):
        plan = SimpleNamespace(space=space, line=space, commit_wheels=source)
        others = [base for base in state.bases if not base.is_of_one_commit]
        return scout.ask(plan, goal, replace(state, bases=others))

    world.run = lambda probe: verdict if verdict and probe.base.is_of_one_commit else truth(probe)
    return world.search(goal, ask=ask, **limits)
