"""Makes torch come from the probe's environment, whatever else is on the path, and records where it was found.

It also records which other files are opened, since an edit to one of those can change the verdict.
Every interpreter of a probe loads this module at start-up.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType

# Importing `typing` would slow the start of every interpreter.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Finder:
    def __init__(self, modules: list[str], site: str, record: str) -> None:
        self.modules = modules
        self.site = site
        self.record = record

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        spec = PathFinder.find_spec(name, [self.site])
        if spec and name == self.modules[0]:
            with open(self.record, "w") as record:
                record.write(spec.origin or "")
            if backend := os.environ.get("BISECT_ACC_BACKEND"):
                _replace_inductor_after_import(spec, backend, os.path.dirname(self.record))
        return spec


def _replace_inductor_after_import(spec: Any, backend: str, scratch: str) -> None:
    """Has `torch.compile` use `backend` wherever it would use Inductor, and compile nothing if that is "none"."""
    run_module = spec.loader.exec_module

    def exec_module(torch: Any) -> None:
        run_module(torch)
        usual = getattr(torch, "compile", None)
        if not usual:
            return

        def compile(model: Any = None, **settings: Any) -> Any:
            if settings.get("backend") not in (None, "inductor"):
                return usual(model, **settings)
            with open(os.path.join(scratch, "backend-replaced"), "w"):
                pass
            # A mode and options are Inductor's own.
            kept = {name: value for name, value in settings.items() if name not in ("mode", "options")}
            return usual(model, **{**kept, **({"disable": True} if backend == "none" else {"backend": backend})})

        torch.compile = compile

    spec.loader.exec_module = exec_module


def _write_bytecode_under(folders: tuple[str, ...]) -> None:
    """Writes bytecode under `folders` despite PYTHONDONTWRITEBYTECODE.

    That variable keeps the user's folders clean. In the tool's folders it would only slow every check.
    """
    usual = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        if not sys.dont_write_bytecode or not self.path.startswith(folders):
            return usual(self, fullname)
        sys.dont_write_bytecode = False
        try:
            return usual(self, fullname)
        finally:
            sys.dont_write_bytecode = True

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def record_opened_files(scratch: str) -> None:
    """Appends the path of each file that this process opens to the file `opened` in the folder `scratch`."""
    record = os.path.join(scratch, "opened")
    ignored = (f"{scratch}/", f"{os.path.dirname(os.__file__)}/")
    seen: set[str] = set()
    encoding = sys.getfilesystemencoding()

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "subprocess.Popen") or isinstance(arguments[0], int):
            return
        try:
            # Another program's opens are not seen, so each of its arguments is taken for a file that it may read.
            for given in arguments[:1] if event == "open" else arguments[1]:
                name = os.fspath(given)
                text = name.decode(encoding, "surrogateescape") if isinstance(name, bytes) else name
                for word in [text] if event == "open" else [text, *text.split()]:
                    path = word if word.startswith("/") else f"{os.getcwd()}/{word}"
                    if path in seen or path.startswith(ignored):
                        continue
                    seen.add(path)
                    # The file is opened anew each time, since the check may close descriptors that it does not know.
                    with open(record, "ab") as file:
                        file.write(path.encode(encoding, "surrogateescape") + b"\0")
        except (OSError, TypeError, ValueError):  # an exception here would become that of the check's own `open`
            return

    # Dynamo counts every Python frame that runs under it, and some tests assert on that count. So the hook calls only
    # built-in functions, and has a file name that Dynamo skips.
    on_event.__code__ = on_event.__code__.replace(co_filename="<frozen importlib audit hook>")
    sys.addaudithook(on_event)


def install(modules: list[str], site: str, record: str, ours: list[str]) -> None:
    """Import these modules from `site`, and write where the first of them was found to the file `record`.

    `ours` are the folders that belong to the tool.
    """
    record_opened_files(os.path.dirname(record))
    if sys.dont_write_bytecode:
        _write_bytecode_under(tuple(ours))
    sys.meta_path.insert(0, _Finder(modules, site, record))
