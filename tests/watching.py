"""A stand-in project whose nightlies are published day by day, and a stand-in for GitHub's issues."""

import json
import re
import shutil
from http.server import BaseHTTPRequestHandler

TOKEN = "ghs_not-a-real-token"


class Week:
    def __init__(self, lab, tool, plan, *flags):
        self.lab, self.tool, self.flags = lab, tool, flags
        self.published, self.out, self.plan = lab.root / "published", lab.root / "watch", lab.root / "plan.json"
        self.published.mkdir()
        self.plan.write_text(json.dumps(plan if isinstance(plan, dict) else {"cases": plan}))

    def publish(self, *days):
        for day in days:
            [wheel] = self.lab.wheels.glob(f"*.dev202603{day:02}+*")
            shutil.copy(wheel, self.published)

    @property
    def command(self):
        return ["watch", self.plan, "--repo", self.lab.repo, "--wheels", self.published, "--out", self.out, *self.flags]

    def night(self, day=None, *flags, env=None):
        """Publishes that day's nightly and makes a pass. The ledger then holds only what that pass spent."""
        self.publish(*filter(None, [day]))
        self.lab.ledger.write_text("")
        ran = self.tool(*self.command, *flags, env=env)
        assert ran.code == 0, ran.stderr
        return ran


def states(ran):
    return " ".join(case["state"] for case in ran["cases"])


def causes(ran):
    return [(one["guilty"], one["cases"], one["fixed_by"]) for one in ran["regressions"]]


class Tracker:
    def __init__(self, serve):
        self.issues, self.writes = [], []
        # Each is the status with which one POST is answered, after it has taken effect.
        self.lost_answers = []
        self.env = {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": serve(self._handler())}

    def _answer(self, method, path, body):
        if method == "GET" and path.startswith("/repos/o/r/issues?"):
            return 200, self.issues
        self.writes.append((method, body))
        if method == "POST" and path == "/repos/o/r/issues":
            number = len(self.issues) + 1
            self.issues.append({"number": number, "html_url": f"https://example.com/{number}", "state": "open", **body})
            return self.lost_answers.pop(0) if self.lost_answers else 201, self.issues[-1]
        if method == "PATCH" and (found := re.fullmatch(r"/repos/o/r/issues/(\d+)", path)):
            self.issues[int(found[1]) - 1].update(body)
            return 200, {}
        return 404, {}

    def _handler(self):
        tracker = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def respond(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                is_allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
                status, reply = tracker._answer(self.command, self.path, body) if is_allowed else (401, {})
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_POST = do_PATCH = respond

        return Handler
