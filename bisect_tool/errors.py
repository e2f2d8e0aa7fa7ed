"""The two ways in which the tool gives up with a message instead of a traceback."""


class InputError(Exception):
    """The request is wrong, and the message says what to do. Exit code 2."""


class CannotRunError(Exception):
    """A sound request that this machine cannot carry out. Exit code 1."""
