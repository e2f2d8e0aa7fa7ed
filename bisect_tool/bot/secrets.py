"""Keeping the token from builds and checks."""

import os
import re
import sys
from typing import NoReturn

from bisect_tool.errors import InputError

# Tells the restarted program which file descriptor holds the token.
_DESCRIPTOR = "BISECT_ACC_TOKEN_FD"
# Tokens such as GH_TOKEN and ACTIONS_RUNTIME_TOKEN, and the files through which a step can change later steps.
_SECRET = re.compile(r"(GITHUB|GH|INPUT|ACTIONS)_\w*TOKEN\w*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)")


def take_token() -> str:
    """Returns the GitHub token. The first call instead restarts the program, with the token in a pipe.

    Removing the variable would not do, since children can read the environment that a process began with.
    """
    if descriptor := os.environ.pop(_DESCRIPTOR, None):
        with os.fdopen(int(descriptor)) as pipe:
            return pipe.read()
    token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")
    token = token.strip()
    if not token:
        raise InputError("set GITHUB_TOKEN to a token that can write to issues")
    _restart_without(token)


def _restart_without(token: str) -> NoReturn:
    read_end, write_end = os.pipe()
    os.write(write_end, token.encode())
    os.close(write_end)
    os.set_inheritable(read_end, True)
    env = {name: value for name, value in os.environ.items() if not _SECRET.fullmatch(name) and token not in value}
    env[_DESCRIPTOR] = str(read_end)
    os.execve(sys.executable, sys.orig_argv, env)
