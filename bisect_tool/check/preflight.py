"""What can be found wrong with a case before any long work."""

import ast
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from bisect_tool.check.builtin import OPTIONS
from bisect_tool.errors import InputError
from bisect_tool.model import Case


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read the model file {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from error


def checked(case: Case, cwd: Path) -> Case:
    """The case with its files found and made absolute."""

    def absolute(given: str | None, flag: str) -> str | None:
        path = os.path.abspath(cwd / os.path.expanduser(given)) if given else None
        if path and not os.path.exists(path):
            raise InputError(f"{flag} {given}: there is no such file")
        return path

    case = replace(case, inputs=absolute(case.inputs, "--inputs"), expected=absolute(case.expected, "--expected"))
    if case.is_file or case.check:
        case = replace(case, model=absolute(case.model, "--model"))
    if case.is_file:
        tree = _parse(Path(str(case.model)))
        bound = {getattr(node, field, None) for node in ast.walk(tree) for field in ("name", "id", "asname")}
        if not bound & {"build", "*"}:
            raise InputError(f"{case.model} must define build(), which returns (module, inputs)")
    if case.is_file or case.library:
        _check_builtin(case)
    elif not case.check and (case.inputs or case.options):
        raise InputError("--inputs and --option serve the built-in check and check recipes, not --run or the runner")
    if (case.uses_runner or case.library) and "," in re.sub(r"^path:.*", "", case.model or ""):
        raise InputError(
            f"--model takes one model, not {case.model!r}; for several, list them in a plan for `bisect-acc triage`"
        )
    if case.uses_runner and not re.fullmatch(r"\w[\w./:,+-]*", case.model or ""):
        raise InputError(f"{case.model!r} is no model's name; a model file's name ends in .py")
    return case


def _check_builtin(case: Case) -> None:
    for name, value in case.options:
        if name not in OPTIONS or not re.fullmatch(r"\d*\.?\d+([eE]-?\d+)?", value):
            raise InputError(f"the built-in check's only option is tolerance=NUMBER, not {name}={value}")
    if case.runner_args:
        raise InputError("--runner-arg serves suite models; this model runs in the built-in check")
    if case.dtype == "int8" and (case.mode == "training" or case.device != "cpu" or case.freezing is False):
        raise InputError("--dtype int8 is inference on the cpu, with freezing")


def files_of(case: Case, cwd: Path) -> list[Path]:
    """The user's files that decide a verdict. When one is edited, earlier observations no longer count."""
    try:
        words = [word for word in shlex.split(case.run or "") if re.search(r"\.(py|sh)(::|$)", word)]
    except ValueError:
        words = []
    names = [*(word.partition("::")[0] for word in words), case.model, case.inputs, case.expected]
    return [cwd / name for name in names if name and os.path.isfile(cwd / name)]


def _program(case: Case, cwd: Path) -> tuple[ast.Module, Path] | None:
    """The Python source that the case runs, where that is plain to see, and the folder it can import from."""
    if case.is_file:
        return _parse(Path(str(case.model))), Path(str(case.model)).parent
    try:
        words = [word for word in shlex.split(case.run or "") if word not in ("-B", "-u")]
        if len(words) < 2 or not re.fullmatch(r"python[\d.]*", words[0]) or "||" in words:
            return None
        if words[1] in ("-c", "-m") and words[2:]:
            return ast.parse(words[2] if words[1] == "-c" else f"import {words[2]}"), cwd
        return ast.parse((cwd / words[1]).read_bytes()), (cwd / words[1]).parent
    except (ValueError, SyntaxError, OSError):
        return None


def imports_of(case: Case, cwd: Path) -> list[str]:
    """The top-level packages that the case is sure to import from the environment."""
    program = _program(case, cwd)
    if not program or "PYTHONPATH" in {*dict(case.env), *os.environ}:
        return []
    names = []
    for node in program[0].body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.append(node.module or "")
        elif re.search("path|pip|site", ast.unparse(node)):
            break
    tops = {name.partition(".")[0] for name in names}
    return sorted(name for name in tops if not any(program[1].glob(f"{name}*")))
