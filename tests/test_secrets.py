"""Tokens and passwords reach the check, and nothing that the tool stores, prints or posts."""

import base64
import functools
import json
from http.server import SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import PYTHON_BUG, git, make_wheel

from bisect_tool import process, redaction
from bisect_tool.redaction import redacted, remember, restored, without_password

TOKEN = "hf_SEKRET_1234"
VARIABLES = ["--env", f"HF_TOKEN={TOKEN}", "--env", "MIRROR=http://ci:SEKRET5678@localhost/models"]
TELLTALE = f"""
import os, sys
assert len(os.environ["HF_TOKEN"]) == {len(TOKEN)} and "<" not in os.environ["MIRROR"]
print(os.environ["HF_TOKEN"], os.environ["MIRROR"], os.environ["MIRROR"].split(":")[2].split("@")[0])
from torch.compiler import compiled
assert compiled(1) == 1, "refused " + os.environ["HF_TOKEN"]
"""


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(redaction, "_masks", {})
    monkeypatch.setattr(redaction, "_urls", {})


def files_with_a_secret(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return [str(path) for path in files if b"SEKRET" in path.read_bytes()]


@pytest.fixture
def finished(project, tool):
    lab = project({12: PYTHON_BUG})
    lab.script.write_text(TELLTALE)
    flags = [*lab.flags(), *VARIABLES, "--steady"]
    ran = tool(*flags)
    assert ran["guilty"] == lab.shas[12]
    return lab, flags, ran


def test_a_variables_secret_is_in_no_file_and_no_output(finished, tool):
    lab, _, ran = finished
    statuses = [tool("status", lab.root / "out", json=as_json) for as_json in (True, False)]
    assert not files_with_a_secret(lab.root / "out")
    assert not any("SEKRET" in one.stdout + one.stderr for one in (ran, *statuses))


def test_a_run_with_secrets_resumes_without_a_new_check(finished, tool):
    _, flags, ran = finished
    assert tool(*flags)["probes"] == ran["probes"]


def test_explain_asks_for_the_secret_and_takes_it_from_the_environment(finished, tool):
    lab, _, _ = finished
    assert tool("explain", lab.root / "out").refused("export HF_TOKEN")
    again = tool("explain", lab.root / "out", env=dict(word.split("=", 1) for word in VARIABLES[1::2]))
    assert again["explanation"]["undo_passes"] and not files_with_a_secret(lab.root / "out")


def test_a_printed_plan_holds_no_secret(tool, tmp_path):
    plan = {"good": "1234abc", "bad": "1234abd", "cases": [{"run": "true", "env": {"DB_PASSWORD": "SEKRET"}}]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    assert tool("triage", "plan.json", "--plan")["cases"][0]["env"] == {"DB_PASSWORD": "<redacted>"}


@pytest.mark.slow
def test_passwords_of_the_repository_the_wheels_and_a_package_are_used_and_not_stored(project, tool, serve, index):
    lab = project({12: PYTHON_BUG})
    git(lab.repo, "update-server-info")
    package = make_wheel(lab.root / "private", "helper", "1.0")

    class Guarded(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def send_head(self):
            given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
            if given.endswith(b":SEKRET"):
                return super().send_head()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="team"')
            self.end_headers()

    host = serve(functools.partial(Guarded, directory=lab.root)).removeprefix("http://")
    flags = [
        *("--repo", f"http://ci:SEKRET@{host}/pytorch/.git", "--wheels", f"http://ci@corp:SEKRET@{host}/wheels/"),
        *("--with", f"helper @ http://ci:SEKRET@{host}/private/{package.name}", "--steady"),
        *lab.flags(run=f"python -c 'import helper' && python '{lab.script}'")[4:],
    ]
    runs = [tool(*flags, env={"GIT_ALLOW_PROTOCOL": "file:http"}) for _ in range(2)]
    assert [ran["guilty"] for ran in runs] == [lab.shas[12]] * 2
    assert not any("SEKRET" in ran.stdout + ran.stderr for ran in runs)
    assert not files_with_a_secret(lab.root / "out", index.parent / "cache")


def test_a_log_never_holds_a_secret_that_was_written_in_two_parts(tmp_path):
    remember({"HF_TOKEN": TOKEN})
    log = tmp_path / "log"
    halves = f"printf {TOKEN[:9]}; sleep 0.3; cp {log} {tmp_path}/meanwhile; printf {TOKEN[9:]}"
    process.run(process.shell(halves), stdout=log)
    assert (log.read_text(), (tmp_path / "meanwhile").read_text()) == ("<redacted>", "")


@pytest.mark.parametrize(
    "text, shown",
    [
        ("https://me@corp.com:pw@host/simple", "https://<redacted>@host/simple"),
        ("git+https://tok@host/r.git@main", "git+https://<redacted>@host/r.git@main"),
        ("postgres://me:pw@db/name", "postgres://<redacted>@db/name"),
        ("see http://host/a?x=1&token=abc#y.", "see http://host/a?x=1&token=<redacted>#y."),
        (
            "https://b/k?X-Amz-Signature=ab&private_token=c",
            "https://b/k?X-Amz-Signature=<redacted>&private_token=<redacted>",
        ),
        ("hf_" + "a" * 34, "<redacted>"),
        ("ssh://git@host/r.git", "ssh://git@host/r.git"),
        ("https://host/r.git@main", "https://host/r.git@main"),
        ("f(pad_token=None)", "f(pad_token=None)"),
    ],
)
def test_what_is_plainly_a_secret_needs_no_remembering(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize(
    "command", ["API_KEY=s3cr3t-value python a.py", "a.py --hf-token s3cr3t-value", "a.py --password='s3cr3t-value'"]
)
def test_a_secret_inside_a_command_is_masked_in_its_output(command):
    remember(command)
    assert redacted("got s3cr3t-value") == "got <redacted>"


@pytest.mark.parametrize(
    "name, value",
    [("MAX_TOKENS", "100000000"), ("TOKENIZERS_PARALLELISM", "false"), ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")],
)
def test_a_setting_that_only_sounds_like_a_secret_is_kept(name, value):
    remember({name: value})
    assert redacted({name: value}) == {name: value}


def test_a_pinned_url_gets_its_password_back_under_another_ref():
    remember("pkg @ git+https://me:pw@host/o/r.git@main")
    pin = "pkg @ git+https://me:pw@host/o/r.git@0123abc"
    assert restored(redacted(pin)) == pin


@given(st.text("abcXYZ019@:%._-", min_size=1, max_size=12), st.sampled_from(["https", "git+http", "redis"]))
def test_no_password_survives_in_a_url_and_redacting_twice_changes_nothing(password, scheme):
    url = f"{scheme}://me:{password}@host/path?token={password}"
    assert redacted(redacted(url)) == redacted(url) == f"{scheme}://<redacted>@host/path?token=<redacted>"
    assert without_password(url) == f"{scheme}://host/path?token=<redacted>"
