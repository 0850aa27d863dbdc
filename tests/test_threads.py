import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulecast.threads import Threads


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield Threads(3, pool)


def test_every_thread_takes_part_and_results_keep_their_order(threads):
    everyone = threading.Barrier(3, timeout=30)

    def work(first, second):
        everyone.wait()
        return first * second

    assert threads.map(work, range(9), range(1, 10)) == [k * (k + 1) for k in range(9)]


def test_nested_work_does_not_wait_for_a_busy_pool(threads):
    sums = threads.map(lambda count: sum(threads.map(abs, range(count))), range(20))
    assert sums == [count * (count - 1) // 2 for count in range(20)]


def test_an_error_in_another_thread_reaches_the_caller(threads):
    everyone = threading.Barrier(3, timeout=30)

    def work(_):
        everyone.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with pytest.raises(ZeroDivisionError):
        threads.map(work, range(3))
