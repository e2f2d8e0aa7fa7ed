"""The program that a check runs in place of the compiler. Usage: STORE SCRATCH SHIMS COMPILER [ARGUMENT...]"""

import os
import signal
import sys

from bisect_tool.kernels.command import Command, UnshareableError


def _shared(compiler: str, arguments: list[str], store: str, scratch: str) -> int:
    command = Command(arguments)
    # Imported late to start faster, since many calls only ask for the compiler's version.
    import shutil

    from bisect_tool.kernels.store import SharedCompile

    return SharedCompile(shutil.which(compiler) or compiler, command, store, scratch).run()


def main() -> None:
    store, scratch, shims, compiler, *arguments = sys.argv[1:]
    # A wrapper such as ccache looks for the next compiler on PATH, and must not find this shim again.
    os.environ["PATH"] = os.pathsep.join(folder for folder in os.get_exec_path() if folder != shims)
    try:
        code = _shared(compiler, arguments, store, scratch)
    except (UnshareableError, OSError):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the compiler would inherit that
        os.execvp(compiler, [compiler, *arguments])
    sys.exit(code)
