"""How long a check, a download and a build take, according to the journal."""

import statistics
from collections.abc import Sequence

from bisect_tool.model import BuildRecord, Observation

# Seconds, keyed by the field names of `Costs`. A cost that was never measured is absent.
Times = dict[str, float]


def median_times(observations: Sequence[Observation], builds: Sequence[BuildRecord]) -> Times:
    ran = [seen for seen in observations if seen.ran]
    # The first check on a wheel includes its download. The very first check also installed packages, so is left out.
    first_on_each = {seen.base: seen for seen in reversed(ran)}
    fetching = [seen for seen in first_on_each.values() if not seen.is_on_a_build and seen is not ran[0]]
    samples = {
        "check": [seen.seconds + seen.setup_seconds - seen.install_seconds for seen in ran],
        "fetch": [seen.install_seconds for seen in fetching],
        "build": [record.seconds for record in builds if record.ok and record.attempts],
    }
    return {what: statistics.median(seconds) for what, seconds in samples.items() if seconds}
