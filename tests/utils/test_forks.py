import os
import signal

import psutil
import pytest

from utils.errors import InputError
from utils.forks import map_in_forks


def test_results_come_from_forks_in_the_order_of_the_items():
    with map_in_forks(lambda number: (number, os.getpid()), range(20), jobs=3) as results:
        numbers, pids = zip(*results, strict=True)
    assert numbers == tuple(range(20))
    assert len(set(pids) - {os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, pids))


def test_an_error_in_a_fork_is_raised_after_the_results_before_it():
    with map_in_forks(lambda number: 6 // number, [2, 0, 3], jobs=2) as results:
        assert next(results) == 3
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_forks_do_not_inherit_an_ignored_sigterm():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with map_in_forks(lambda _: signal.getsignal(signal.SIGTERM), ["a", "b"], jobs=2) as handlers:
        assert list(handlers) == [signal.SIG_DFL] * 2


def test_a_fork_that_dies_ends_the_map():
    def die(_):
        os.kill(os.getpid(), signal.SIGKILL)

    with map_in_forks(die, ["a", "b"], jobs=2) as results, pytest.raises(InputError, match="died"):
        list(results)
