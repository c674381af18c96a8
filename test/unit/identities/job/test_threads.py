import functools
import random
import threading
import time

from saltern.identities.job import threads
from saltern.identities.job.threads import IdentityThreads


def run(count, task):
    runner = IdentityThreads(
        functools.partial(lambda number: task(runner, number), n) for n in range(count)
    )
    runner.run()


def test_only_one_has_the_turn():
    holders, ended = [], []

    def task(runner, number):
        chance = random.Random(number)
        for _ in range(chance.randrange(4)):
            holders.append(number)
            time.sleep(0)
            assert holders == [number]
            holders.clear()
            with runner.aside(for_master=chance.random() < 0.5):
                time.sleep(chance.random() / 1000)
        ended.append(number)

    run(300, task)
    assert sorted(ended) == list(range(300))


def test_one_that_waits_holds_up_nobody():
    others_done, ended = threading.Event(), []

    def task(runner, number):
        if number == 0:
            with runner.aside():
                others_done.wait(60)
        ended.append(number)
        if len(ended) == 999:
            others_done.set()

    run(1000, task)
    assert ended == [*range(1, 1000), 0]


def test_as_many_as_the_limit_wait_together_and_no_more():
    full, inside, peak = threading.Barrier(threads.MAX_UNDER_WAY), set(), []

    def task(runner, number):
        inside.add(number)
        peak.append(len(inside))
        with runner.aside():
            full.wait(120)
        inside.remove(number)

    run(2 * threads.MAX_UNDER_WAY, task)
    assert (max(peak), inside) == (threads.MAX_UNDER_WAY, set())
