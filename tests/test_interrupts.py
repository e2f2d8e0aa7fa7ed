"""No interrupt is lost, or leaves a lock taken, wherever it lands. Each scene runs as a command in its own process."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from launch import TIMEOUT

from bisect_tool import cancellation, cli
from bisect_tool.cli import interrupts
from bisect_tool.github import GitHub
from bisect_tool.host import remote

FOR_EVER = 10 * TIMEOUT
# A scene ends in a moment unless it hangs.
PATIENCE = 120


def as_a_command(scene, grace):
    interrupts.GRACE_SECONDS = grace
    cli._run = lambda words: scene()
    cli.main([])


def exit_code(scene, grace=FOR_EVER):
    child = multiprocessing.get_context("forkserver").Process(target=as_a_command, args=(scene, grace))
    child.start()
    child.join(PATIENCE)
    child.kill()
    return child.exitcode


def interrupt_this_thread():
    signal.pthread_kill(threading.get_ident(), signal.SIGTERM)


def on_a_worker():
    def work(_):
        interrupt_this_thread()
        cancellation.sleep(FOR_EVER)

    remote.side_by_side(work, [1])


class AsALockIsTaken:
    def __init__(self, nth):
        self.nth = nth

    def __call__(self):
        taken = itertools.count(1)

        def profile(frame, event, _):
            if event == "c_return" and frame.f_code.co_name == "__enter__" and next(taken) == self.nth:
                interrupt_this_thread()

        sys.setprofile(profile)
        remote.side_by_side(cancellation.sleep, [0.01, FOR_EVER])


def beyond_any_cancellation():
    with cancellation.shielded():
        threading.Thread(target=interrupt_this_thread).start()
        threading.Event().wait()


def again_and_again():
    with cancellation.shielded():
        while True:
            os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait(0.1)


def test_an_interrupt_that_lands_on_another_thread_is_not_lost():
    assert exit_code(on_a_worker) == 130


@pytest.mark.parametrize("nth", range(1, 9))
def test_an_interrupt_leaves_no_lock_taken(nth):
    assert exit_code(AsALockIsTaken(nth)) == 130


def test_a_wait_that_no_cancellation_reaches_is_given_up():
    assert exit_code(beyond_any_cancellation, grace=0.1) == 130


def test_a_second_interrupt_ends_it_at_once():
    assert exit_code(again_and_again) == 130


def test_a_wait_for_githubs_rate_limit_can_be_cancelled(serve):
    token = cancellation.Cancellation()

    class Limited(BaseHTTPRequestHandler):
        def do_GET(self):
            token.cancel()
            self.send_response(429)
            self.send_header("Retry-After", "30")
            self.end_headers()

    with token.scope(), pytest.raises(cancellation.CancelledError):
        GitHub(serve(Limited), "token").request("GET", "/rate_limit")
