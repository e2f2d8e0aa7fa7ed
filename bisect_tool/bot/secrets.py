"""Keeping the token from builds and checks."""

import os
import re
import sys

from bisect_tool.errors import InputError

_DESCRIPTOR = "BISECT_ACC_TOKEN_FD"
_SECRET = re.compile(r"(GITHUB|GH|INPUT|ACTIONS)_\w*TOKEN\w*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)")


def take_token() -> str:
    """Starts the program again without it: children can read the environment that a process began with."""
    if descriptor := os.environ.pop(_DESCRIPTOR, None):
        with os.fdopen(int(descriptor)) as pipe:
            return pipe.read()
    token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
    if not token:
        raise InputError("set GITHUB_TOKEN to a token that can write to issues")
    read, write = os.pipe()
    os.write(write, token.encode())
    os.close(write)
    os.set_inheritable(read, True)
    env = {name: value for name, value in os.environ.items() if not _SECRET.fullmatch(name) and token not in value}
    os.execve(sys.executable, sys.orig_argv, {**env, _DESCRIPTOR: str(read)})
