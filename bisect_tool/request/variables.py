"""The environment variables of the user's shell that matter to a run."""

import os
import re

# These can change a verdict, so observations made under other values do not count.
_STEERING = r"(TORCH|PYTORCH|TRITON|OMP|MKL|KMP|ONEDNN|DNNL|ATEN|MIGRAPHX)\w*|LD_PRELOAD|PYTHONPATH"
# These say how to build, and where packages, weights and the cache are.
_PROVISIONING = r"(USE|BUILD|CMAKE|PIP|UV|HF_HUB|BISECT_ACC)\w*"


def steering() -> dict[str, str]:
    return _matching(_STEERING)


def for_workers() -> dict[str, str]:
    """Returns the variables that a cluster's worker needs in order to behave as this shell would."""
    return _matching(f"{_STEERING}|{_PROVISIONING}")


def _matching(pattern: str) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if re.fullmatch(pattern, name)}
