"""The bot, against a stand-in for GitHub's API on loopback."""

import json
import re
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standin import PYTHON_BUG, PYTHON_FIX, both, change, commit_trees

from bisect_tool import github
from bisect_tool.bot import compose
from bisect_tool.bot.event import Event
from bisect_tool.bot.handler import Bot
from bisect_tool.bot.order import Order, UsageError, addressed_words, parse_order
from bisect_tool.errors import InputError
from bisect_tool.github import GitHub, GitHubError
from bisect_tool.model import BisectResult, Case, Commit, Observation, Outcome
from bisect_tool.request.request import Request

TOKEN = "ghs_not-a-real-token"
SPY = "import os; print(os.environ, [open(f'/proc/{p}/environ').read() for p in (os.getppid(),)])\n"


class Hub:
    def __init__(self):
        self.comments = [
            {"id": n, "user": {"login": "someone", "type": "User"}, "body": "<!-- bisect-acc forged -->"}
            for n in range(1, 6)
        ]
        self.faults, self.issue = {}, {}

    @property
    def own(self):
        return [comment["body"] for comment in self.comments if comment["user"]["type"] == "Bot"]

    def answer(self, method, path, body):
        if found := re.fullmatch(r"/repos/o/r/collaborators/(\w+)/permission", path):
            return 200, {"permission": "write" if found[1] == "writer" else "read"}, {}
        if method == "GET" and (found := re.fullmatch(r"/repos/o/r/issues/7/comments\?(?:page=(\d+)|.*)", path)):
            start = int(found[1] or 0)
            link = {"Link": f'<{self.url}/repos/o/r/issues/7/comments?page={start + 2}>; rel="next"'}
            return 200, self.comments[start : start + 2], link if start + 2 < len(self.comments) else {}
        if method == "POST":
            self.comments.append(
                {"id": self.comments[-1]["id"] + 1, "user": {"login": "github-actions[bot]", "type": "Bot"}, **body}
            )
            return 201, self.comments[-1], {}
        if method in ("PATCH", "DELETE"):
            [comment] = [one for one in self.comments if path.endswith(f"/{one['id']}")]
            comment.update(body) if body else self.comments.remove(comment)
            return 200, {}, {}
        return (200, self.issue, {}) if path == "/repos/o/r/issues/7" else (403, {}, {})

    def handler(self):
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def respond(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                fault = hub.faults[self.command].pop(0) if hub.faults.get(self.command) else None
                if fault == "html":
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(b"<html>Sign in</html>")
                    return
                if self.headers["Authorization"] != f"Bearer {TOKEN}":
                    fault = 401
                # A 502 comes after the request has taken effect.
                status, reply, headers = (
                    hub.answer(self.command, self.path, body) if fault in (None, 502) else (0, {}, {})
                )
                self.send_response(fault or status)
                for name, value in ({"Retry-After": "0"} if fault == 429 else headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

            do_GET = do_POST = do_PATCH = do_DELETE = respond

        return Handler


@pytest.fixture
def scene(project, tool, serve):
    spy = both(
        change("setup.py", "stage = ", SPY + "stage = "),
        change("benchmarks/dynamo/torchbench.py", "TOLERANCE =", SPY + "TOLERANCE ="),
    )
    lab = project({0: spy, 12: PYTHON_BUG, 20: PYTHON_FIX}, messages={12: "Ping @octocat ``` now"})
    hub, torchbench = Hub(), lab.torchbench()
    hub.url = serve(hub.handler())
    report = f"bad commit: {lab.shas[16]}\ngood commit: {lab.shas[0]}\n\nsuite | name | accuracy\n-- | -- | --\ntorchbench | alexnet | X\n"
    hub.issue = {"number": 7, "title": "[cpu] alexnet fails", "body": report}

    def say(text, *flags, login="writer", kind="User", id=100, opened=False):
        user = {"login": login, "type": kind}
        event = {
            "action": "created",
            "issue": hub.issue,
            "comment": {"id": id, "body": text, "user": user, "author_association": "MEMBER"},
        }
        if opened:
            event = {"action": "opened", "issue": {**hub.issue, "body": f"{text}\n\n{report}", "user": user}}
        (lab.root / "event.json").write_text(json.dumps({**event, "sender": user, "repository": {"full_name": "o/r"}}))
        env = {
            "GITHUB_TOKEN": TOKEN,
            "COPY": f"x{TOKEN}",
            "GITHUB_API_URL": hub.url,
            "GITHUB_EVENT_PATH": str(lab.root / "event.json"),
        }
        return tool(
            "bot", *lab.places, "--torchbench", torchbench, "--out", lab.root / "out", *flags, env=env, json=False
        )

    return lab, hub, say


@pytest.mark.slow
def test_an_event_becomes_one_comment_despite_a_troubled_api(scene):
    lab, hub, say = scene
    hub.faults = {"GET": [429, 500], "POST": [502], "PATCH": [503]}
    assert say("@bisect-acc", "--explain", "--max-builds", 3).code == 0
    (comment,) = hub.own
    assert all(
        part in comment for part in (lab.shas[12], "exact", "To reproduce", "is the first bad commit", lab.shas[20])
    )
    assert "@octocat" not in re.sub(r"(`+).*?\1", "", comment, flags=re.DOTALL)
    logs = [path.read_text() for path in lab.root.glob("out/**/logs/*.log")]
    # Every build and every run of the runner prints its variables. The shrinker is neither.
    assert lab.count("build") == 2 and all("PATH" in log for log in logs if "repro.shrink" not in log)
    assert not any(TOKEN in log for log in logs)

    spent = lab.ledger.read_text()
    assert "ignored" in say("@bisect-acc").stdout
    assert "ignored" in say("@bisect-acc", "--out", lab.root / "another runner").stdout
    assert lab.ledger.read_text() == spent
    say("@bisect-acc recheck", id=101)
    (comment,) = hub.own
    assert "`alexnet, torchbench, cpu, inference, float32` | pass |" in comment and lab.shas[12] in comment


@pytest.mark.parametrize(
    ("text", "who"),
    [("@bisect-acc", {"login": "reader"}), ("@bisect-acc", {"kind": "Bot"}), ("> @bisect-acc", {}),
     ("```\n@bisect-acc\n```", {}), ("ask @bisect-acc later", {}), ("@bisect-acc", {"login": "reader", "opened": True})],
)  # fmt: skip
@pytest.mark.slow
def test_who_and_what_is_ignored(scene, text, who):
    lab, hub, say = scene
    assert "ignored" in say(text, **who).stdout
    assert (hub.own, lab.ledger.read_text()) == ([], "")


@pytest.mark.slow
def test_a_comment_sets_no_command_file_repository_index_variable_or_forks_commit(scene):
    lab, hub, say = scene
    fork = commit_trees(lab.repo, [("From a fork", {"x": "1"})], branch="fork", parent=lab.shas[16])[0]
    (lab.repo / ".git" / "refs" / "heads" / "fork").unlink()
    orders = [
        "--run id",
        "--env A=1",
        "--wheels /tmp",
        "--repo /tmp",
        "--model /tmp/m.py",
        "--model hf:a/b",
        "--bad :/x",
        "--test ../test_x.py::test_y",
        f"--bad {fork}",
    ]
    for number, order in enumerate(orders):
        say(f"@bisect-acc {order}", id=number)
        assert "could not run" in hub.own[0] and f"comment-{number} " in hub.own[0]
    assert "on no branch or tag" in hub.own[0] and lab.ledger.read_text() == ""


@pytest.mark.slow
def test_the_time_limit_posts_a_range_and_a_failed_post_loses_nothing(scene):
    lab, hub, say = scene
    say("@bisect-acc", "--max-time", "0.01", opened=True)
    assert "suspects" in hub.own[0] and "Comment again" in hub.own[0]
    order = f"@bisect-acc --model resnet18 --good {lab.shas[8]} --bad {lab.shas[16][:8]}"
    hub.faults = {"POST": [422] * 50}
    assert say(order).code == 1
    hub.faults, spent = {}, lab.ledger.read_text()
    assert say(order).code == 0
    assert lab.shas[12] in hub.own[0] and "resnet18" in hub.own[0] and lab.ledger.read_text() == spent


def test_triage_reads_an_issue_by_its_url(scene, tool):
    lab, hub, _ = scene
    plan = tool("triage", f"{hub.url}/o/r/issues/7", "--plan", env={"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": hub.url})
    assert (plan["bad"], plan["cases"][0]["device"]) == ({"pytorch": lab.shas[16]}, "cpu")


@pytest.mark.parametrize("cases", [1, 400])
@pytest.mark.slow
def test_a_comment_fits_githubs_limit_with_every_block_closed(cases):
    seen = Observation("", "", "a" * 40, "", "", "wheel", "wheel", True, Outcome("fail", "é" * 120))
    result = BisectResult(
        "found", Case(model="m"), Path(), commit=Commit("a" * 40, "s" * 10**5, "", ""), probes=[seen] * 300
    )
    text = compose.answer([replace(result, case=Case(model=f"m{n}")) for n in range(cases)], [])
    assert len(text.encode()) < 65536 - compose.RECHECK_LIMIT and "is the first bad commit" in text
    assert text.count("<details>") == text.count("</details>") and text.count("```") % 2 == 0


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("@bisect-acc, can you bisect this?", Order()),
        ("@bisect-acc please", Order()),
        ("Hey **@Bisect-Acc**! Could you find the commit that's to blame? Thanks", Order()),
        ("It is new since Monday. Can you bisect this @bisect-acc?", Order()),
        ("@bisect-acc: please re-check.", Order(recheck=True)),
        ("@bisect-acc recheck --at v2.8.0 --revert 1a2b3c4", Order(recheck=True, at="v2.8.0", revert="1a2b3c4")),
        ("Then try @bisect-acc —good `v2.7.1`, --bad=triton=3.5.0.", Order(good={"": "v2.7.1"}, bad={"triton": "3.5.0"})),
        ("@bisect-acc\n--model vgg16\n--measure Memory --max-autotune",
         Order(settings={"model": "vgg16", "measure": "memory", "max_autotune": True})),
        ("@bisect-acc --test “test/test_a.py::TestA::test_b[1-x]” --without A",
         Order(settings={"test": "test/test_a.py::TestA::test_b[1-x]"}, without=["A"])),
    ],
)  # fmt: skip
def test_a_mention_as_people_write_it(text, order):
    assert parse_order(addressed_words(text)) == order


@pytest.mark.parametrize("text", ["Thanks @bisect-acc!", "Use `@bisect-acc`.", "@bisect-acc-dev go", "me@bisect-acc"])
def test_what_only_speaks_of_the_bot(text):
    assert addressed_words(text) is None


@pytest.mark.parametrize(
    "words", ["help", "thanks!", "what is the weather", "bisect this on xpu", "bisect from 2.6", "do not run", "--good", "--god A"]
)  # fmt: skip
def test_words_that_cannot_be_followed_start_nothing(words):
    with pytest.raises(UsageError):
        parse_order(words)


@given(
    st.lists(
        st.sampled_from([*"'\"`=-/. \n", "..", "--test ", "--model ", "--good ", "a", "test_a.py", "::", "$(", "@"])
    )
)
def test_any_words_give_an_order_of_plain_names_or_a_clear_error(parts):
    try:
        order = parse_order("".join(parts))
    except InputError as error:
        assert str(error)
    else:
        for value in (*order.settings.values(), *order.good.values()):
            assert value[0].isalnum() and not re.search(r"[$`\s]", value)
        assert all(".." not in value for value in order.settings.values())


@pytest.fixture
def desk(serve, tmp_path, monkeypatch):
    """The bot in this process. Each search that it starts is noted, and then cancelled as a job is."""
    hub, searches = Hub(), []
    hub.url = serve(hub.handler())

    def cancelled(request, cases, on_progress):
        searches.append((request, cases))
        raise KeyboardInterrupt

    monkeypatch.setattr("bisect_tool.api.bisect_all", cancelled)
    bot = Bot(GitHub(hub.url, TOKEN), Request(repos={"": str(tmp_path)}, out=tmp_path), {})
    return hub, bot, searches


def event(report, arguments, number=1):
    return Event(f"comment-{number}", "o/r", 7, "A title", report, "writer", arguments)


def test_replies_add_up_until_nothing_is_open_and_a_cancelled_job_says_so(desk):
    hub, bot, searches = desk
    report = "We ran it on cuda and xpu. @octocat\n\nmodel | result\n-- | --\nvgg16 | X\n"
    bot.handle(event(report, "please"))
    assert all(part in hub.own[0] for part in ("Understood: `vgg16", "`--bad`", "`--device`"))
    assert "@octocat" not in re.sub(r"(`+).*?\1", "", hub.own[0], flags=re.DOTALL)
    bot.handle(event(report, "make me a sandwich", 2))
    assert "Usage" in hub.own[0]
    bot.handle(event(report, "--bad main", 3))
    assert "`--device`" in hub.own[0] and "`--bad`" not in hub.own[0] and not searches

    bot.handle(event(report, "--device xpu", 4))
    assert "no good end" in hub.own[0] and not searches

    for delivery in (1, 2):
        with pytest.raises(KeyboardInterrupt):
            bot.handle(event(report, "yes", 5))
        assert "Stopped" in hub.own[0] and len(searches) == delivery
    request, [case] = searches[0]
    assert (request.bad, request.published_only, case.model, case.device) == ({"": "main"}, True, "vgg16", "xpu")


def test_a_yes_confirms_only_what_the_bot_has_shown(desk):
    hub, bot, searches = desk
    report = "It works in 2.6.0 and fails in {}.\n\nDevice: cpu\n\nmodel | result\n-- | --\nvgg16 | X\n"
    bot.handle(event(report.format("2.7.0"), "yes"))
    assert "bad pytorch 2.7.0, from line 1: It works in" in hub.own[0]
    bot.handle(event(report.format("2.8.0"), "yes please", 2))
    assert "bad pytorch 2.8.0" in hub.own[0] and not searches
    with pytest.raises(KeyboardInterrupt):
        bot.handle(event(report.format("2.8.0"), "Yes, go ahead!", 3))
    assert searches[0][0].bad == {"": "2.8.0"}


def test_a_yes_to_a_recheck_keeps_its_commit():
    assert parse_order("yes").after(parse_order("recheck --at v2.8.0")) == Order(recheck=True, at="v2.8.0", yes=True)


def test_an_answer_is_a_new_comment_that_mentions_the_sender_and_takes_the_old_ones_place(desk):
    hub, bot, _ = desk
    bot.handle(event("", ""))
    first = hub.comments[-1]["id"]
    bot.handle(event("", "", 2))
    [answer] = hub.own
    assert hub.comments[-1]["id"] > first and answer.splitlines()[1] == "@writer"


def test_a_killed_jobs_comment_is_mended_but_no_answer_is(desk):
    hub, bot, _ = desk
    bot.handle(event("", ""))
    assert "ignored" in bot.report_stop(event("", ""))
    hub.comments[-1]["body"] = "<!-- bisect-acc working on comment-1 -->\n### Working on it"
    bot.report_stop(event("", ""))
    assert "Stopped" in hub.own[0] and "Working" not in hub.own[0]


def test_an_issues_script_is_never_run(desk):
    hub, bot, searches = desk
    bot.handle(event("It fails in 2.7.0.\n```python\nimport os\nos.abort()\n```", ""))
    assert "only from a plan" in hub.own[0] and not searches


@pytest.mark.parametrize("faults", [["html"], [None, "html"]])
def test_a_reply_that_is_not_json(desk, faults):
    hub, bot, _ = desk
    hub.faults = {"GET": faults}
    with pytest.raises(GitHubError, match="is it GitHub's API"):
        bot.handle(event("", ""))


@pytest.mark.slow
def test_the_comment_holds_no_secret_of_the_operators(scene):
    lab, hub, say = scene
    say("@bisect-acc", "--steady", "--env", "HF_TOKEN=hf_SEKRET_1234", "--env", "MIRROR=http://ci:SEKRET@localhost/x")
    stored = [path for path in (lab.root / "out").rglob("*") if path.is_file() and b"SEKRET" in path.read_bytes()]
    assert lab.shas[12] in hub.own[0] and "SEKRET" not in hub.own[0] and not stored


@pytest.mark.parametrize("host", ["https://github.com", "https://api.github.com"])
def test_a_public_issue_is_not_asked_of_an_enterprise_server(monkeypatch, host):
    monkeypatch.setenv("GITHUB_API_URL", "https://git.example.com/api/v3")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    client = github.client_at(github.api_of(host))
    assert (client.api, client.session.headers.get("Authorization")) == ("https://api.github.com", None)
