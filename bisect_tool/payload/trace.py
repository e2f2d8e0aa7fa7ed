"""Records which of the project's functions run. Every interpreter of a traced check loads this module at start-up.

A profiler callback would not do: Dynamo sees every Python frame, including the callback's, and a callback on each call
doubles the compile time. Instead, a background thread scans for code objects whose bytes have changed. CPython keeps
counters and caches inside a code object, and changes them when the code first runs or when Dynamo reads it to inline
it.
"""

from __future__ import annotations

import _thread
import atexit
import faulthandler
import os
import signal
import sys
import time
from contextlib import suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from io import FileIO
from itertools import compress
from operator import attrgetter, ne
from types import CodeType
from typing import Any, Iterator, NoReturn

MODULE = "<module>"
# The thread sleeps this many times as long as its last scan took, which limits it to about 2% of a core.
_REST_FACTOR = 50
_SHORTEST_REST = 0.01
# One of the six `sys.monitoring` tool ids that is not reserved for debuggers, profilers or the like.
_TOOL_ID = 4


def _scopes(code: CodeType, outer: str = "") -> Iterator[tuple[str, CodeType]]:
    """Yields nested functions and classes with their dotted names. Lambdas and comprehensions count as their parent."""
    for inner in code.co_consts:
        if not isinstance(inner, CodeType):
            continue
        if inner.co_name.startswith("<"):
            yield from _scopes(inner, outer)
        else:
            yield outer + inner.co_name, inner
            yield from _scopes(inner, f"{outer}{inner.co_name}.")


class _Watch:
    """Tracks each loaded code object until it is seen to have run."""

    def __init__(self, record: str) -> None:
        import ctypes  # here, so that a process which never imports the project does not pay for it

        self._record = record
        # All of a code object's fixed fields but the reference count and the type.
        self._fields = ctypes.c_char * (CodeType.__basicsize__ - object.__basicsize__)
        # Three parallel lists let `look` compare without a Python loop. An entry keeps its code object alive.
        self._entries: list[tuple[str, CodeType]] = []
        self._views: list[Any] = []
        self._as_loaded: list[bytes] = []
        self._loaded: list[tuple[tuple[str, CodeType], Any, bytes]] = []

    def add_module(self, path: str) -> None:
        self._write([f"{path}\t{MODULE}\n"])

    def add_functions(self, path: str, module: CodeType) -> None:
        for name, code in _scopes(module):
            view = self._fields.from_address(id(code) + object.__basicsize__)
            self._loaded.append(((f"{path}\t{name}\n", code), view, view.raw))

    def look(self) -> None:
        # Other threads only ever append to `_loaded`, so an import never waits for a scan.
        while self._loaded:
            entry, view, fields = self._loaded.pop()
            self._entries.append(entry)
            self._views.append(view)
            self._as_loaded.append(fields)

        has_changed = map(ne, map(attrgetter("raw"), self._views), self._as_loaded)
        changed = list(compress(range(len(self._views)), has_changed))
        self._write([self._entries[index][0] for index in changed])
        for index in reversed(changed):
            del self._views[index], self._as_loaded[index], self._entries[index]

    def _write(self, rows: list[str]) -> None:
        if not rows:
            return
        # A full disk must not fail the check. One unbuffered append keeps the rows of several processes apart.
        with suppress(OSError), FileIO(self._record, "a") as record:
            record.write("".join(rows).encode(errors="replace"))


class _Watcher:
    """Calls `_Watch.look` periodically, and once more when the process exits."""

    def __init__(self, watch: _Watch) -> None:
        self.watch = watch
        self._start()
        # A fork in the middle of a scan would leave the child's parallel lists inconsistent.
        os.register_at_fork(before=self._pause, after_in_parent=self._resume, after_in_child=self._start)
        atexit.register(self._finish)
        exit_at_once = os._exit

        # Forked children of `multiprocessing` end with `os._exit`, which skips the `atexit` handlers.
        def _exit(status: int) -> NoReturn:
            self._finish()
            exit_at_once(status)

        # Keep `os._exit` picklable, since it may be the target of a spawned child.
        _exit.__module__, _exit.__qualname__ = "os", "_exit"
        os._exit = _exit

    def _start(self) -> None:
        self._looking = _thread.RLock()
        self._is_over = False
        # Use `_thread` and not `threading`, so that a check which counts or joins its threads does not find this one.
        with suppress(RuntimeError):
            _thread.start_new_thread(self._keep_looking, ())

    def _pause(self) -> None:
        self._looking.acquire()

    def _resume(self) -> None:
        self._looking.release()

    def _keep_looking(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        # A check may mock these later.
        clock, sleep = time.thread_time, time.sleep
        while not self._is_over:
            began = clock()
            with self._looking:
                self.watch.look()
            sleep(max(_SHORTEST_REST, _REST_FACTOR * (clock() - began)))

    def _finish(self) -> None:
        self._is_over = True
        with self._looking:
            self.watch.look()


def _have_runs_leave_a_mark() -> None:
    """Enables `sys.monitoring`, without which a run leaves a code object unchanged from Python 3.12 on.

    No callback is needed.
    """
    if sys.version_info >= (3, 12):
        with suppress(ValueError):  # the id is taken, and that tool's events serve as well
            sys.monitoring.use_tool_id(_TOOL_ID, "bisect-acc")
            sys.monitoring.set_events(_TOOL_ID, sys.monitoring.events.PY_START)


class _Finder:
    """An import hook that delegates to the other finders, and watches the code of the project's modules."""

    def __init__(self, modules: list[str], site: str, record: str, stacks: str) -> None:
        self._modules = modules
        self._site = site + os.sep
        self._record = record
        self._stacks = stacks
        self._watcher: _Watcher | None = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._modules:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                # On an error, the import itself hits it again, without this module's frames in the traceback.
                with suppress(Exception):
                    self._watch(spec)
                return spec
        return None

    def _watch(self, spec: ModuleSpec) -> None:
        loader = spec.loader
        if type(loader) is not SourceFileLoader or not loader.path.startswith(self._site):
            return
        self._watcher = self._watcher or self._begin()
        path = loader.path[len(self._site) :]
        self._watcher.watch.add_module(path)
        code = loader.get_code(spec.name)
        assert code is not None
        self._watcher.watch.add_functions(path, code)
        # The import must run the code object that is being watched, not a fresh copy.
        vars(loader)["get_code"] = {spec.name: code}.get

    def _begin(self) -> _Watcher:
        _have_runs_leave_a_mark()
        # A fatal signal leaves no time for a last scan, but `faulthandler` can still dump the stack.
        if not faulthandler.is_enabled():
            faulthandler.enable(os.open(self._stacks, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644), all_threads=False)
        return _Watcher(_Watch(self._record))


def install(modules: list[str], site: str, record: str, stacks: str) -> None:
    """Starts tracing `modules` in `site`.

    Each function that runs is appended to the file `record` as `PATH<tab>NAME`, and a crash's stack to `stacks`.
    """
    # A virtual environment reads its .pth files twice.
    others = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
    sys.meta_path[:] = [_Finder(modules, site, record, stacks), *others]
