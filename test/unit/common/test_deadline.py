import concurrent.futures
import contextlib
import re
import signal
import time

import pytest

from saltern.common.deadline import DeadlineError, within

pytestmark = pytest.mark.one_salt


def spin():
    while True:
        with contextlib.suppress(Exception):
            int("x")


def limited(work):
    with pytest.raises(DeadlineError, match=r"^the work took longer than 0\.05 seconds$"):
        within(0.05, "the work")(work)()


@pytest.mark.parametrize(
    "work", [spin, lambda: time.sleep(600), lambda: re.match("(a+)+b", "a" * 99)]
)
def test_a_loop_a_wait_and_a_regular_expression_are_stopped(work):
    limited(work)


def test_a_loop_in_another_thread_is_stopped():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(limited, spin).result()


def test_the_earliest_deadline_counts():
    limited(within(600, "the inner work")(spin))
    with within(600, "the outer work"):
        limited(spin)
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 300


def test_nothing_is_left_armed():
    before = signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[1]
    with within(600, "the work"):
        pass
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)[1]) == before
