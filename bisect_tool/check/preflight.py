"""Quick validation of a case, before any long work begins."""

import ast
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bisect_tool.check.builtin import OPTIONS
from bisect_tool.check.pytest_check import TEST_FROM
from bisect_tool.errors import InputError
from bisect_tool.model import Case

# `0.001`, `.5` or `1e-3`
_TOLERANCE = re.compile(r"\d*\.?\d+([eE]-?\d+)?")
# `resnet18`, `google/gemma-2-2b`, or the runner's `path:/a/file,class:Model`
_RUNNER_MODEL = re.compile(r"\w[\w./:,+-]*")
# `repro.py`, `run.sh`, or pytest's `test_ops.py::test_add`
_SCRIPT = re.compile(r"\.(py|sh)(::|$)")


def checked(case: Case, cwd: Path) -> Case:
    """Returns the case with its file paths made absolute. Raises `InputError` if the case could never run."""
    inputs = _absolute(case.inputs, "--inputs", cwd)
    expected = _absolute(case.expected, "--expected", cwd)
    case = replace(case, inputs=inputs, expected=expected)
    if case.is_file or case.check:
        case = replace(case, model=_absolute(case.model, "--model", cwd))

    if case.is_file:
        _check_model_file(Path(str(case.model)))
    if case.is_file or case.library:
        _check_builtin(case)
    elif case.test and (case.inputs or dict(case.options).keys() - {TEST_FROM}):
        raise InputError(f"--test takes no --inputs, and its only option is {TEST_FROM}=REF")
    elif not case.check and not case.test and (case.inputs or case.options):
        raise InputError("--inputs and --option serve the built-in check and check recipes, not --run or the runner")
    if case.uses_runner or case.library:
        _check_model_name(case)
    if case.script:
        _parse_script(case.script)
    return case


def _absolute(given: str | None, flag: str, cwd: Path) -> str | None:
    if not given:
        return None
    path = os.path.abspath(cwd / os.path.expanduser(given))
    if not os.path.exists(path):
        raise InputError(f"{flag} {given}: there is no such file")
    return path


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"cannot read the model file {path}: {error.strerror}") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from error


def _parse_script(script: str) -> ast.Module:
    try:
        return ast.parse(script, "script")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"the case's script is not valid Python: {error}") from error


def _check_model_file(path: Path) -> None:
    # The file is not run here, so any definition, import or variable named `build` will do, as will `import *`.
    for node in ast.walk(_parse(path)):
        for field in ("name", "id", "asname"):
            if getattr(node, field, None) in ("build", "*"):
                return
    raise InputError(f"{path} must define build(), which returns (module, inputs)")


def _check_builtin(case: Case) -> None:
    for name, value in case.options:
        if name not in OPTIONS or not _TOLERANCE.fullmatch(value):
            raise InputError(f"the built-in check's only option is tolerance=NUMBER, not {name}={value}")
    if case.runner_args:
        raise InputError("--runner-arg serves suite models; this model runs in the built-in check")
    if case.dtype == "int8" and (case.mode == "training" or case.device != "cpu" or case.freezing is False):
        raise InputError("--dtype int8 is inference on the cpu, with freezing")


def _check_model_name(case: Case) -> None:
    model = case.model or ""
    if "," in model and not model.startswith("path:"):
        raise InputError(
            f"--model takes one model, not {case.model!r}; for several, list them in a plan for `bisect-acc triage`"
        )
    if case.uses_runner and not _RUNNER_MODEL.fullmatch(model):
        raise InputError(f"{case.model!r} is no model's name; a model file's name ends in .py")


def _command_words(case: Case) -> list[str]:
    """Returns --run split into shell words, or an empty list if its quoting cannot be parsed."""
    try:
        return shlex.split(case.run or "")
    except ValueError:
        return []


def require_the_script(case: Case, cwd: Path) -> None:
    """Raises `InputError` if --run plainly starts a script that does not exist."""
    program, script, *_ = [*_command_words(case), "", ""]
    if re.fullmatch(r"[\w.-]+\.py", program) and (cwd / program).exists():
        raise InputError(f'--run takes a shell command; write --run "python {program}"')
    is_plain = re.fullmatch(r"python[\d.]*|bash|sh", program) and re.fullmatch(r"[\w./-]+\.(py|sh)", script)
    if is_plain and not (cwd / script).exists():
        raise InputError(f"--run starts {script}, and there is no such file in {cwd}")


def files_of(case: Case, cwd: Path) -> list[Path]:
    """Returns the user's files that can affect a verdict. Editing one invalidates earlier observations."""
    scripts = [word.partition("::")[0] for word in _command_words(case) if _SCRIPT.search(word)]
    names = [*scripts, case.model, case.inputs, case.expected]
    if os.path.isabs(case.test_file or ""):  # a relative path names a test in the repository
        names.append(case.test_file)
    return [cwd / name for name in names if name and os.path.isfile(cwd / name)]


def mentions(case: Case, cwd: Path, variable: str) -> bool:
    """Returns whether the case's command, or a script that it names, contains the name `variable`."""
    if not case.run and not case.script:
        return False
    texts = [case.run or case.script or "", *(path.read_text("utf-8", "replace") for path in files_of(case, cwd))]
    return any(variable in text for text in texts)


class _NeededProgram(NamedTuple):
    source: ast.Module
    # Python looks for modules here before it looks in the environment.
    folder: Path


def _program(case: Case, cwd: Path) -> _NeededProgram | None:
    """Returns the Python source that the case runs, or None if that is not evident from the case."""
    if case.is_file:
        model = Path(str(case.model))
        return _NeededProgram(_parse(model), model.parent)

    if case.script:
        return _NeededProgram(_parse_script(case.script), cwd)

    words = [word for word in _command_words(case) if word not in ("-B", "-u")]
    if len(words) < 2 or not re.fullmatch(r"python[\d.]*", words[0]):
        return None
    if "||" in words:  # the command may succeed even if an import fails
        return None
    _, target, *arguments = words
    try:
        if target == "-c" and arguments:
            return _NeededProgram(ast.parse(arguments[0]), cwd)
        if target == "-m" and arguments:
            return _NeededProgram(ast.parse(f"import {arguments[0]}"), cwd)
        script = cwd / target
        return _NeededProgram(ast.parse(script.read_bytes()), script.parent)
    except (ValueError, SyntaxError, OSError):
        return None


def _unconditional_imports(source: ast.Module) -> list[str]:
    modules = []
    for statement in source.body:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            modules.append(statement.module or "")
        elif re.search("path|pip|site", ast.unparse(statement)):
            break  # it may change sys.path or install something, so later imports may come from anywhere
    return modules


def imported_packages(text: str) -> set[str]:
    """Returns the top-level packages that Python source imports anywhere, or an empty set if it does not parse."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return set()
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {module.partition(".")[0] for module in modules}


def imports_of(case: Case, cwd: Path) -> list[str]:
    """Returns the top-level packages that the case is sure to import from the environment."""
    program = _program(case, cwd)
    if not program:
        return []
    if "PYTHONPATH" in dict(case.env) or "PYTHONPATH" in os.environ:
        return []
    packages = {module.partition(".")[0] for module in _unconditional_imports(program.source)}
    return sorted(package for package in packages if not any(program.folder.glob(f"{package}*")))
