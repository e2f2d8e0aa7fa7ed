"""GitHub's API and PyTorch's bucket of artifacts, on loopback."""

import io
import json
import re
import sys
import zipfile
from http.server import BaseHTTPRequestHandler

PYTHON = f"3.{sys.version_info.minor}"
ENVIRONMENT = f"linux-jammy-py{PYTHON}-gcc11"
WORKFLOW = ".github/workflows/inductor.yml"


def workflow(*builds):
    """Each is a build environment's name, or that and the job's other inputs."""
    jobs = {"label": {"uses": "./.github/workflows/_runner-determinator.yml"}}
    for number, build in enumerate(builds):
        name, inputs = (build, {}) if isinstance(build, str) else build
        jobs[f"build-{number}"] = {
            "uses": "./.github/workflows/_linux-build.yml",
            "with": {"build-environment": name, **inputs},
        }
    return json.dumps({"on": {"push": {"branches": ["main"]}}, "jobs": jobs})


def archive(*files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zipped:
        zipped.writestr("build/bin/test_api", "a test program")
        for file in files:
            zipped.write(file, f"dist/{file.name}")
    return content.getvalue()


class CiService:
    def __init__(self, serve):
        self.runs, self.artifacts, self.requests = {}, {}, []
        self.is_rate_limited = False
        self.faults = []
        self.api, self.bucket = serve(self._handler(self._api)), serve(self._handler(self._bucket))

    def add(self, sha, content, environment=ENVIRONMENT, event="push"):
        run = 1000 + len(self.artifacts)
        self.runs.setdefault(sha, []).append({"id": run, "event": event})
        self.artifacts[f"/pytorch/pytorch/{run}/{environment}/artifacts.zip"] = content

    def recipe(self, folder, more=""):
        artifact = self.bucket + "/{repository}/{run}/{environment}/artifacts.zip"
        text = f"name: pytorch\nextends: pytorch\nci:\n  api: {self.api}\n  artifact: {artifact}\n{more}"
        (folder / "ci.yaml").write_text(text)
        return folder / "ci.yaml"

    def _api(self, path, headers):
        if self.faults:
            return self.faults.pop(), b"{}", {}
        if self.is_rate_limited:
            return 403, b'{"message": "API rate limit exceeded"}', {"x-ratelimit-remaining": "0"}
        asked = re.fullmatch(r"/repos/pytorch/pytorch/actions/workflows/inductor.yml/runs\?head_sha=(\w{40})", path)
        if not asked:
            return 404, b"{}", {}
        return 200, json.dumps({"workflow_runs": self.runs.get(asked[1], [])}).encode(), {}

    def _bucket(self, path, headers):
        content = self.artifacts.get(path)
        if content is None:
            return 403, b"", {}
        if "Range" not in headers:
            return 200, content, {}
        first, last = headers["Range"].removeprefix("bytes=").split("-")
        start = int(first) if first else max(0, len(content) - int(last))
        end = min(int(last) + 1, len(content)) if first and last else len(content)
        return 206, content[start:end], {"Content-Range": f"bytes {start}-{end - 1}/{len(content)}"}

    def _handler(self, answer):
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_HEAD(self):
                requests.append((self.path, self.headers.get("Authorization")))
                status, body, headers = answer(self.path, self.headers)
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                return body

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

        return Handler
