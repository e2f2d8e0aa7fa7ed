"""The ways in which the tool gives up with a message instead of a traceback."""


class InputError(Exception):
    """The request is wrong, and the message says what to do. Exit code 2."""


class CannotRunError(Exception):
    """The request is valid, but this machine cannot carry it out. Exit code 1."""


class NeedsABuildError(CannotRunError):
    """No wheel will do, and --max-builds allows no more builds."""
