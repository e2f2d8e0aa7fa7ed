"""The name under which a case's observations are kept."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from bisect_tool.check import preflight
from bisect_tool.engine.prepared_case import PreparedCase
from bisect_tool.environments.factory import EnvironmentFactory
from bisect_tool.model import digest
from bisect_tool.recipe.stored_form import stored_form
from bisect_tool.request import variables


def case_key(prepared: PreparedCase, environments: EnvironmentFactory, fingerprint: Mapping[str, str]) -> str:
    """Everything besides the commit that can change a verdict, so that unlike observations never mix.

    Journals store it, so the parts and their order must stay as they are.
    """
    setup = environments.setup
    spec = prepared.spec
    files = preflight.files_of(spec.case, spec.cwd)
    if setup.runner:
        files += sorted(setup.runner.glob("*.*"))
    # Only a command of the user's depends on the folder that it runs in.
    cwd = spec.cwd if spec.case.is_command else None
    key = digest(
        replace(spec.case, kind=None).as_dict(),  # the kind is only what a report said of it
        [hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.is_file()],
        variables.steering(),
        [patch.text for patch in setup.patches],
        [cwd, setup.torchbench, setup.python.version, environments.requirements(prepared.needs)],
        spec.timeout,
        stored_form(spec.recipe),
        environments.settings,
        dict(fingerprint),
    )
    if prepared.needs.source_of:
        key = digest(key, prepared.needs.source_of)
    if prepared.needs.packages:
        key = digest(key, prepared.needs.packages.id, sorted(prepared.needs.companions))
    return key
