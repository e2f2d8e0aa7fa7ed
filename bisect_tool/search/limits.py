"""What keeps a search from running a probe that it wants."""

from bisect_tool.search.problem import Ask, Conclusion, State
from bisect_tool.search.strategy import Strategy

OUT_OF_BUILDS = "The limit on builds was reached. Run it again, with --max-builds above 0, to go on."
# So that a search ends even if its check is too noisy to settle anything.
MOST_CHECKS = 1500
TOO_NOISY = f"{MOST_CHECKS} checks did not settle it: the check is too noisy. Make it steadier, or lower --confidence."
# Where so many builds have failed and none has worked, the trouble is taken to be the machine's.
HOPELESS_AFTER_FAILED_BUILDS = 5


def within_limits(strategy: Strategy, ask: Ask, whole: State) -> Ask | Conclusion:
    if len(whole.results) >= MOST_CHECKS:
        return strategy.give_up(TOO_NOISY)
    if not whole.needs_build(ask.probes[0]):
        return ask

    a_build_has_worked = any(base.is_built for base in whole.bases)
    if not a_build_has_worked and len(whole.unbuildable) >= HOPELESS_AFTER_FAILED_BUILDS:
        return strategy.give_up("Every build failed. See the build logs, and `bisect-acc doctor`.")
    if whole.may_build:
        return ask
    return strategy.without_a_build() or strategy.give_up(OUT_OF_BUILDS)
