"""Checks that a wheel which was built against another machine's libraries can be imported on this one."""

from bisect_tool import process
from bisect_tool.host.trouble import SetUpError
from bisect_tool.model.environment import Environment

# A first import reads gigabytes of libraries, perhaps from a network disk.
IMPORT_SECONDS = 600


def require_import(environment: Environment, module: str) -> None:
    """Raises `SetUpError` if the import fails, so that a missing library is not mistaken for the regression."""
    command = [environment.python, "-I", "-c", "import importlib, sys; importlib.import_module(sys.argv[1])", module]
    done = process.run(process.after(environment.setup, command), env=environment.env, timeout=IMPORT_SECONDS)
    if done.code != 0:
        raise SetUpError(f"it does not import here: {process.last_line(done.output)}")
