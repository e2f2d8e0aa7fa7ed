"""Random worlds for the simulation. Each trait is drawn on its own, so they come in any combination that can be."""

import random
from typing import NamedTuple

import commit_wheel_worlds
from merges import Merge
from simulation import FAIL, World

from bisect_tool.model import Outcome
from bisect_tool.model.measure import LATENCY, VERDICT
from bisect_tool.search.problem import Goal

# The chance of each trait, where the others leave room for it.
OF_ANY_WORLD = {
    "timing": 0.15,
    "--build": 0.12,
    "fixed on other lines, then a new bug": 0.2,
    "reverted and relanded": 0.08,
    "two causes": 0.15,
    "later commits on the same lines": 0.2,
    "its lines are moved": 0.1,
    "commits that do not build": 0.25,
    "another crash": 0.25,
    "cannot be reverted": 0.1,
}
OF_A_FAILURE = {"flaky": 0.25, "good commits fail": 0.25, "outage": 0.25, "several signals": 0.1, "reworded": 0.1}
# A world has at most one of these, in which commits depend on each other.
TANGLES = {
    "a new bug, then the old one's fix": 0.06,
    "a bug inside a fixed one": 0.04,
    "a switch to copied code": 0.04,
    "inside a stack": 0.04,
    "relied upon": 0.04,
    "a kernel is broken again": 0.02,
}
# What a failure shows of its size. A world has exactly one of these.
ERRORS = {"error of five digits": 0.65, "round error": 0.1, "random error": 0.05, "no error": 0.2}
OF_A_PRINTED_ERROR = {"error drifts": 0.2}
OF_A_TIMING = {"bimodal": 0.25, "drift": 0.2, "builds slower than wheels": 0.3}
COMMIT_WHEELS = "wheels of single commits"
OF_TORCH = {"skewed overlays": 0.3, "acts through the build": 0.1, "missing wheels": 0.3, COMMIT_WHEELS: 0.2}
# This one follows from the others. No probe tells such a later cause from a commit that relies on the first.
UNDECIDABLE = "several causes and no fingerprint"
SHARE_WITH_A_WHEEL = 0.85
OF_A_BUILD_COMMAND = {"stale builds": 0.35, "on a merged branch": 0.4}


class Trial(NamedTuple):
    traits: set[str]
    # "right", "short" or "wrong".
    verdict: str
    convicted: bool
    builds: int
    checks: int


def draw_traits(rng):
    def drawn(chances):
        return {trait for trait, chance in chances.items() if rng.random() < chance}

    def one_of(chances):
        [trait] = rng.choices([*chances, None], [*chances.values(), max(0, 1 - sum(chances.values()))])
        return {trait} - {None}

    traits = drawn(OF_ANY_WORLD)
    traits |= drawn(OF_A_BUILD_COMMAND if "--build" in traits else OF_TORCH)
    if "timing" in traits:
        return traits - {COMMIT_WHEELS} | drawn(OF_A_TIMING)
    traits |= drawn(OF_A_FAILURE) | one_of(TANGLES)
    # A process that dies of a signal prints no error.
    traits |= {"no error"} if "several signals" in traits else one_of(ERRORS)
    return traits if "no error" in traits else traits | drawn(OF_A_PRINTED_ERROR)


class Draft:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.traits = draw_traits(rng)
        self.last = rng.choice([60, 150, 350, 350])
        native = ["--build" in self.traits or rng.random() < 0.5 for _ in range(self.last)]
        self.settings = {"native": native, "same_lines": [], "seed": seed}
        self.taken = set()

    def edges(self, count, first=1, last=None):
        """In order, and apart from each other."""
        chosen = []
        while len(chosen) < count:
            edge = self.rng.randint(first, last or self.last)
            if edge not in self.taken:
                chosen.append(edge)
                self.taken |= {edge - 1, edge, edge + 1}
        return sorted(chosen)

    def stretch(self):
        """It covers no cause or fix, so that the right answer can be reached."""
        start = self.rng.randint(2, self.last - 2)
        stretch = range(start, min(start + self.rng.randint(2, self.last // 14), self.last - 1))
        return stretch if self.taken.isdisjoint(stretch) else range(0)

    def tangle(self):
        """Returns the tangle's bugs. The first of them is the one that the other traits act on."""
        traits, settings, never = self.traits, self.settings, self.last + 1
        if not traits & TANGLES.keys():
            return []
        # A stack lands together, and the kernel is broken again within the day.
        start = self.rng.randint(1, self.last - 20)
        is_close = traits & {"inside a stack", "a kernel is broken again"}
        first, second, third = self.edges(3, start, start + 20) if is_close else self.edges(3)
        native = settings["native"]
        if "a switch to copied code" in traits:
            native[third - 1] = native[first - 1]
            settings["moved_by"] = third
            return [(first, never)]
        if "relied upon" in traits:
            return [(first, never), (third, first)]
        if "inside a stack" in traits:
            return [(first, third), (third, first), (second, never)]
        if "a kernel is broken again" in traits:
            native[first - 1], native[second - 1], native[third - 1] = True, "--build" in traits, True
            settings["used_from"] = {0: second, third: second}
            return [(third, never), (0, first)]
        if "a bug inside a fixed one" in traits:
            native[second - 1] = native[third - 1] = native[first - 1]
            settings["same_lines"] += [[first, second], [first, third]]
        return [(first, third), (second, never)]

    def add_bugs(self):
        traits, never = self.traits, self.last + 1
        broken = self.tangle()
        if "fixed on other lines, then a new bug" in traits:
            first, fix, cause = self.edges(3)
            broken += [(first, fix), (cause, never)]
        if "reverted and relanded" in traits:
            first, revert, reland = self.relanded = self.edges(3)
            native = self.settings["native"]
            native[revert - 1] = native[reland - 1] = native[first - 1]
            broken += [(first, revert), (reland, never)]
            self.settings["same_lines"].append([first, revert, reland])
            self.settings["reverts"] = {first: revert}
        causes = len([fix for _, fix in broken if fix == never])
        broken += [(cause, never) for cause in self.edges(max(0, 1 + ("two causes" in traits) - causes))]
        self.settings["broken"] = broken

        first = broken[0][0]
        if "later commits on the same lines" in traits:
            self.settings["same_lines"].append([first, *self.edges(self.rng.randint(1, 3))])
        [mover] = self.edges(1)
        native = self.settings["native"]
        if "its lines are moved" in traits and mover > first and "moved_by" not in self.settings:
            native[mover - 1] = native[first - 1]
            self.settings["same_lines"].append([first, mover])
            self.settings["moved_by"] = mover
        if "cannot be reverted" in traits:
            self.settings["needed_from"] = self.rng.randint(first, self.last)

    @property
    def last_cause(self):
        return [cause for cause, fix in self.settings["broken"] if fix > self.last][-1]

    def add_errors(self):
        rng, traits, settings = self.rng, self.traits, self.settings
        if "no error" in traits or "timing" in traits:
            return
        sizes = {
            cause: rng.choice([0.5, 1.0, 2.0]) if "round error" in traits else round(rng.uniform(0.1, 1.9), 5)
            for cause, _ in settings["broken"]
        }
        if "reverted and relanded" in traits:
            first, _, reland = self.relanded
            sizes[reland] = sizes[first]
        settings["errors"] = tuple(sizes[cause] for cause, _ in settings["broken"])
        settings["error_noise"] = 0.1 * ("random error" in traits)
        if "error drifts" in traits:
            # Most drift is in the last digits. One in five is large enough to pass for another bug.
            edges = [rng.randint(1, self.last) for _ in range(3)]
            settings["drifts"] = {edge: 1 + rng.uniform(0, 0.03 if rng.random() < 0.2 else 5e-4) for edge in edges}

    def add_binaries(self):
        rng, traits, settings = self.rng, self.traits, self.settings
        cause = self.last_cause
        if "--build" in traits:
            settings |= {"own_command": True, "missed_by_make": frozenset([cause] * ("stale builds" in traits))}
            return
        settings["wheels"] = sorted({*range(0, self.last, 50), self.last})
        if "missing wheels" in traits:
            settings["wheels"] = [place for place in settings["wheels"] if rng.random() < 0.7]
        if "acts through the build" in traits and not traits & {"reverted and relanded", *TANGLES}:
            settings["native"][cause - 1] = False
            settings["packaged"] = frozenset([cause])
        if "skewed overlays" in traits:
            native_edge = rng.randint(1, self.last - 10)
            python_edge = native_edge + rng.randint(1, 10)
            if self.taken.isdisjoint([native_edge, python_edge]):
                settings["native"][native_edge - 1], settings["native"][python_edge - 1] = True, False
                outcome = rng.choice([FAIL, Outcome("fail", "a missing symbol")])
                settings["skew"] = [(native_edge, python_edge, outcome)]

    def add_noise(self):
        rng, traits, settings = self.rng, self.traits, self.settings
        choices = {
            "flaky": {"rate": rng.choice([0.35, 0.5, 0.7, 0.9])},
            "good commits fail": {"good_rate": rng.choice([0.03, 0.06, 0.1])},
            "outage": {"outage": range(start := rng.randint(1, 25), start + rng.randint(2, 5))},
            "several signals": {"failures": tuple(Outcome("fail", f"killed by SIG{n}") for n in ("ABRT", "SEGV"))},
            "timing": {"slowdowns": tuple(rng.choice([0.12, 0.2, 0.5]) for _ in settings["broken"])},
            "bimodal": {"slow_mode": 0.25},
            "drift": {"drift": 0.002},
            "builds slower than wheels": {"build_slowdown": 0.1},
            "commits that do not build": {"unbuildable": self.stretch()},
            "another crash": {"crashing": self.stretch()},
        }
        for trait in sorted(traits & choices.keys()):
            settings |= choices[trait]
        if "reworded" in traits:
            old = Outcome("fail", "exit 1: the old words")
            settings |= {"reworded_at": rng.randint(self.last_cause, self.last), "old_failure": old}

    def world(self):
        self.add_bugs()
        self.add_errors()
        self.add_binaries()
        self.add_noise()
        return World(**self.settings)


def trial(seed):
    draft = Draft(seed)
    world = draft.world()
    goal = Goal(measure=LATENCY if world.slowdowns else VERDICT)
    if "on a merged branch" in draft.traits:
        merge = Merge(world, draft.rng)
        world, conclusion = merge.search(goal)
        named, causes = merge.named(world, conclusion), merge.causes
    else:
        if COMMIT_WHEELS in draft.traits:
            buildable = [position for position in range(world.last + 1) if position not in world.unbuildable]
            with_a_wheel = [position for position in buildable if draft.rng.random() < SHARE_WITH_A_WHEEL]
            conclusion = commit_wheel_worlds.search(world, with_a_wheel, goal)
        else:
            conclusion = world.search(goal)
        named, causes = [cause.edge for cause in conclusion.all_causes], world.causes

    if len(causes) > 1 and draft.traits & {"no error", "random error"}:
        draft.traits.add(UNDECIDABLE)
    return Trial(draft.traits, verdict_on(conclusion, named, causes), bool(named), world.builds, world.checks)


def verdict_on(conclusion, named, causes):
    if not set(named) <= set(causes) or conclusion.status == "outside_source":
        return "wrong"
    return "right" if set(named) == set(causes) else "short"
