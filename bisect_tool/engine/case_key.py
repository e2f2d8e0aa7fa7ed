"""The case key, under which the journal stores a case's observations."""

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
    """Returns a digest of everything besides the commit that can change a verdict.

    Observations count only under their own key. Journals store it, so the parts and their order must not change.
    """
    setup = environments.setup
    spec = prepared.spec
    files = preflight.files_of(spec.case, spec.cwd)
    if setup.runner:
        files += sorted(setup.runner.glob("*.*"))
    # Only a user's command depends on the working directory.
    cwd = spec.cwd if spec.case.is_command else None
    key = digest(
        replace(spec.case, kind=None).as_dict(),  # `kind` is only a label from a report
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
    if spec.expected_output:
        key = digest(key, spec.expected_output.stretches)
    if prepared.needs.packages:
        key = digest(key, prepared.needs.packages.id, sorted(prepared.needs.companions))
    return key
