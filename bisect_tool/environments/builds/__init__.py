"""Source builds: compiling them, identifying their toolchain, caching them and sharing them between machines."""
