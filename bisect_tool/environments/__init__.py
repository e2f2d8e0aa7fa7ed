"""Gets torch from a wheel or a source build, and sets up the environment that a check runs in."""
