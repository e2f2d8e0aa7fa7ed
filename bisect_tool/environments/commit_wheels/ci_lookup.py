"""Finds the wheel that the project's CI built for a commit: first the workflow run, then that run's archive."""

from dataclasses import replace
from functools import cached_property, partial

import requests

from bisect_tool import cancellation, github
from bisect_tool.environments.commit_wheels import ci_artifacts, ci_environments
from bisect_tool.environments.commit_wheels.ci_environments import BuildEnvironment
from bisect_tool.environments.commit_wheels.lookup import NoLookupError, WheelLookup
from bisect_tool.environments.setup import Setup
from bisect_tool.environments.wheels.variants import Accelerator
from bisect_tool.environments.wheels.wheel_index import Wheel, fitting
from bisect_tool.history.repository import Repository
from bisect_tool.host.remote import Client
from bisect_tool.recipe.schema import Ci

RETRIES = 3
SERVER_FAULTS = (500, 502, 503, 504)


class CiLookup(WheelLookup):
    # CI builds only the tip of a pushed stack, so look a few commits away. Only a few, since GitHub allows 60 requests
    # an hour without a token.
    reach = 4

    def __init__(self, ci: Ci, setup: Setup, repository: Repository, client: Client) -> None:
        self._ci = ci
        self._setup = setup
        self._repository = repository
        self._client = client
        self._github = github.client_at(ci.api)

    @property
    def name(self) -> str:
        return f"the CI of {self._ci.repository}"

    @cached_property
    def _accelerator(self) -> Accelerator:
        return Accelerator.here(self._setup.device)

    def find(self, sha: str, like: Wheel | None) -> Wheel | None:
        environments = list(ci_environments.environments_at(self._repository, sha, self._ci))
        if like:
            environments = [environment for environment in environments if environment.id == like.index]
        elif environments:
            environments = self._fitting(environments)

        runs: dict[str, list[int]] = {}
        for environment in environments:
            if environment.workflow not in runs:
                runs[environment.workflow] = self._runs(environment.workflow, sha)
            for run in runs[environment.workflow]:
                if wheel := self._wheel_of(run, environment, sha):
                    return wheel
        return None

    def _fitting(self, environments: list[BuildEnvironment]) -> list[BuildEnvironment]:
        device = self._setup.device.name
        suitable = [one for one in environments if ci_environments.suits(one, self._ci, self._accelerator)]
        if not suitable:
            raise NoLookupError(f"{self.name} builds nothing that suits this machine's {device}")
        python = ".".join(self._setup.python.version.split(".")[:2])
        of_this_python = [one for one in suitable if one.python in (python, None)]
        if not of_this_python:
            offered = " and ".join(sorted({one.python or "" for one in suitable}))
            raise NoLookupError(f"{self.name} builds for {device} with Python {offered}, not {python}; see --python")
        return of_this_python

    def _runs(self, workflow: str, sha: str) -> list[int]:
        # Do not filter by branch: a commit inside a stack may have been built later, from a tag.
        path = f"/repos/{self._ci.repository}/actions/workflows/{workflow}/runs?head_sha={sha}"
        try:
            answer = self._ask(path)
            # Skip pull request runs: they build a merge with the base branch, and anyone can start one.
            runs = [run for run in answer.json()["workflow_runs"] if not run["event"].startswith("pull_request")]
            return [int(run["id"]) for run in runs]
        except github.GitHubError as error:
            if error.status in github.RATE_LIMITED:
                raise NoLookupError("GitHub's rate limit was reached; set GITHUB_TOKEN to raise it") from error
            raise NoLookupError(str(error)) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise NoLookupError(f"{self._github.api} does not answer as GitHub's API does") from error

    def _ask(self, path: str) -> requests.Response:
        """Sends a GET to GitHub, retrying server errors. It does not wait out a rate limit: building is faster."""
        request = partial(self._github.request, "GET", path, patient=False)
        for attempt in range(RETRIES):
            try:
                return self._client.awaiting(self._ci.api, request)
            except github.GitHubError as error:
                if error.status not in SERVER_FAULTS:
                    raise
            cancellation.sleep(github.backoff(attempt))
        return self._client.awaiting(self._ci.api, request)

    def _wheel_of(self, run: int, environment: BuildEnvironment, sha: str) -> Wheel | None:
        url = self._ci.artifact
        for name, value in {"repository": self._ci.repository, "run": run, "environment": environment.name}.items():
            url = url.replace(f"{{{name}}}", str(value))
        try:
            if self._client.lacks(url):  # the build failed or is still running, or its archive expired
                return None
        except requests.RequestException as error:
            raise NoLookupError(f"the artifacts of {self.name} cannot be reached ({type(error).__name__})") from error
        try:
            wheels = ci_artifacts.wheels_in(url, self._setup.package, self._client)
        except ci_artifacts.UNREADABLE:
            return None
        wheels = [wheel for wheel in fitting(wheels, self._setup.python) if wheel.may_be_of(sha)]
        return next((replace(wheel, index=environment.id) for wheel in wheels), None)
