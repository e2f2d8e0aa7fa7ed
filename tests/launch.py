"""Runs the command line in a process of its own.

Importing the tool takes longer than most tests' searches. So each run is forked from a server that has done only that.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOOL = [sys.executable, "-m", "bisect_tool"]
TIMEOUT = 900
STREAMS = ("stdin", "stdout", "stderr")
SLOW_IMPORTS = ["bisect_tool.cli.flags", "bisect_tool.cli.show", "bisect_tool.api", "bisect_tool.search.timing", "git"]

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(SLOW_IMPORTS)


def run_afresh(arguments, cwd, stdin, env):
    """In a new interpreter, which reads some variables only as it starts."""
    options = {"cwd": cwd, "input": stdin, "env": os.environ | env, "text": True, "timeout": TIMEOUT}
    done = subprocess.run([*TOOL, *arguments], capture_output=True, **options)
    return done.returncode, done.stdout, done.stderr


def run_forked(arguments, cwd, stdin):
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in STREAMS}
        files["stdin"].write_text(stdin)
        child = _server.Process(target=_become_the_tool, args=(arguments, cwd, dict(os.environ), files))
        child.start()
        child.join(TIMEOUT)
        if child.is_alive():
            child.kill()
            raise subprocess.TimeoutExpired(arguments, TIMEOUT)
        return child.exitcode, files["stdout"].read_text(), files["stderr"].read_text()


def _become_the_tool(arguments, cwd, env, files):
    from bisect_tool.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, name in enumerate(STREAMS):
        os.dup2(os.open(files[name], os.O_RDWR | os.O_CREAT), number)
    # multiprocessing has closed the old one.
    sys.stdin = os.fdopen(0)
    # The bot starts itself again by this, to drop its secrets.
    sys.orig_argv = [*TOOL, *arguments]
    main(arguments)
