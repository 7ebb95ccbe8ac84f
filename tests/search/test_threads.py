"""Short batches stay in the thread of a search's caller, and long ones run side by side."""

import threading

import pytest
from sklearn import config_context, get_config

from skpacbayes._core._cancellation import checkpoint
from skpacbayes._driver import _parallel


def run(work, n_calls, n_jobs):
    return _parallel.results_of(work, [(k,) for k in range(n_calls)], n_jobs, threads=True)


def test_batches_that_end_within_the_head_start_run_in_the_callers_thread(monkeypatch):
    monkeypatch.setattr(_parallel, "_HEAD_START", 600)
    found = list(run(lambda k: (k, threading.get_ident()), 5, 3))
    assert found == [(k, threading.get_ident()) for k in range(5)]


def test_n_jobs_long_batches_run_at_once_in_order_and_with_the_callers_settings():
    together, running, most = threading.Barrier(3, timeout=60), set(), []

    def work(k):
        running.add(k)
        together.wait()
        most.append(len(running))
        together.wait()
        running.remove(k)
        return k, get_config()["working_memory"]

    with config_context(working_memory=7):
        assert list(run(work, 9, 3)) == [(k, 7) for k in range(9)]
    assert max(most) == 3


def test_an_error_in_one_thread_is_raised_and_stops_the_others():
    together, stopped = threading.Barrier(3, timeout=60), threading.Event()

    def work(k):
        together.wait()
        if k == 1:
            raise MemoryError
        try:
            while k == 2:
                checkpoint()
        except KeyboardInterrupt:
            stopped.set()

    with pytest.raises(MemoryError):
        list(run(work, 3, 3))
    assert stopped.wait(60)
