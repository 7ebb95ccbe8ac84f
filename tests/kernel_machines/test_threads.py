"""The hold on BLAS is given back, whichever thread leaves last."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from skpacbayes import PACBayesSVC, ProbitClassifier
from skpacbayes._core._cancellation import Cancellable
from skpacbayes._kernel_machines._kernels import _threads
from skpacbayes._kernel_machines._kernels._threads import for_blocks, loading, own_cores

# In a process of its own: what threadpoolctl lets a thread do depends on earlier calls.
OVERLAP = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from skpacbayes import PACBayesModelSelector, PriorSVC
from skpacbayes._kernel_machines._kernels._threads import own_cores
from skpacbayes.datasets import make_ringnorm

def limits():
    return [lib["num_threads"] for lib in threadpool_info() if lib["filepath"] in loaded]

loaded = [lib["filepath"] for lib in threadpool_info() if lib["user_api"] == "blas"]
before = limits()
if max(before, default=1) == 1:
    raise SystemExit(5)
with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b:
    first, second = own_cores(), own_cores()
    a.submit(first.__enter__).result()
    b.submit(second.__enter__).result()
    a.submit(first.__exit__, None, None, None).result()
    assert set(b.submit(limits).result()) == {1}
    b.submit(second.__exit__, None, None, None).result()
    assert limits() == a.submit(limits).result() == b.submit(limits).result() == before
    with threadpool_limits(1):  # neither thread has kept the control
        assert set(limits()) == {1}
search = PACBayesModelSelector(PriorSVC(), {"sigma_factor": [0.5, 1, 2]}, n_jobs=2)
search.fit(*make_ringnorm(600, random_state=0))
assert limits() == before
"""


def test_blas_is_given_back_by_overlapping_threads_and_by_a_search():
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    command = [sys.executable, "-c", OVERLAP]
    run = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)
    if run.returncode == 5:
        pytest.skip("needs a BLAS with two threads")
    assert run.returncode == 0, run.stderr


class PerThreadBlas(threading.local):
    num_threads = 4

    def set_num_threads(self, count):
        self.num_threads = count


def use_libraries(monkeypatch, *libraries):
    controller = SimpleNamespace(lib_controllers=libraries, limit=nullcontext)
    monkeypatch.setattr(_threads, "_blas", lambda: controller)


def test_a_limit_that_is_kept_per_thread_is_held_and_given_back_in_each(monkeypatch):
    use_libraries(monkeypatch, blas := PerThreadBlas())
    with ThreadPoolExecutor(1) as other:
        second = own_cores()
        with own_cores():
            other.submit(second.__enter__).result()
        assert (blas.num_threads, other.submit(lambda: blas.num_threads).result()) == (4, 1)
        other.submit(second.__exit__, None, None, None).result()
        assert other.submit(lambda: blas.num_threads).result() == 4
    seen, together = [], threading.Barrier(4, timeout=60)
    for_blocks(lambda _: (together.wait(), seen.append(blas.num_threads)), 4, 1, work=10**9)
    assert seen == [1] * 4


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 3),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "2,1"}, 2),
        ({"OMP_NUM_THREADS": "64"}, 3),
        ({"OMP_NUM_THREADS": ""}, 3),
        ({"VECLIB_MAXIMUM_THREADS": "2", "OMP_NUM_THREADS": "1"}, 2),
    ],
)
def test_our_threads_run_where_no_blas_is_found(monkeypatch, variables, count):
    use_libraries(monkeypatch)
    monkeypatch.setattr(_threads, "cpu_count", lambda: 3)
    uncached = _threads._threads_without_blas.__wrapped__
    monkeypatch.setattr(_threads, "_threads_without_blas", uncached)
    monkeypatch.setattr(os, "environ", variables)
    seen, together = set(), threading.Barrier(count, timeout=60)
    for_blocks(lambda _: (together.wait(), seen.add(threading.get_ident())), 6, 1, work=10**9)
    assert len(seen) == count


def meet_a_helper(task=lambda: None):
    """Run two blocks that can only end side by side, and give the threads that ran them."""
    seen, together = set(), threading.Barrier(2, timeout=60)

    def block(_):
        together.wait()
        seen.add(threading.current_thread())
        task()

    for_blocks(block, 2, 1, work=10**9)
    return seen


def test_a_helper_outlives_its_call_and_its_error_reaches_the_caller(monkeypatch):
    use_libraries(monkeypatch, PerThreadBlas())

    def fail_in_the_helper():
        if threading.current_thread() is not threading.main_thread():
            raise KeyError("in the helper")

    with pytest.raises(KeyError, match="in the helper"):
        meet_a_helper(fail_in_the_helper)
    assert [thread.is_alive() for thread in meet_a_helper()] == [True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_its_own_helpers(monkeypatch):
    use_libraries(monkeypatch, PerThreadBlas())
    meet_a_helper()
    child = multiprocessing.get_context("fork").Process(target=meet_a_helper)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_job_that_ctrl_c_leaves_behind_does_nothing(monkeypatch):
    use_libraries(monkeypatch, blas := PerThreadBlas())
    left, done = [], []

    def submit(*job):
        left.append(partial(*job))
        raise KeyboardInterrupt

    monkeypatch.setattr(_threads, "_helpers", lambda: SimpleNamespace(submit=submit))
    with pytest.raises(KeyboardInterrupt):
        for_blocks(done.append, 8, 1, work=10**9)
    left[0]()
    assert (done, blas.num_threads) == ([], 4)


def test_a_job_that_is_queued_without_its_thread_is_waited_for(monkeypatch):
    use_libraries(monkeypatch, PerThreadBlas())
    started, returned, done = threading.Event(), threading.Event(), []

    def submit(job, *arguments):
        threading.Thread(target=job, args=arguments).start()  # as a helper that was busy would
        started.wait(60)
        raise RuntimeError("can't start new thread")

    def task(block):
        if block.start == 0:
            started.set()
            returned.wait(0.2)
        done.append(block.start)

    monkeypatch.setattr(_threads, "_helpers", lambda: SimpleNamespace(submit=submit))
    for_blocks(task, 2, 1, work=10**9)
    assert sorted(done) == [0, 1]
    returned.set()


LATE_THREAD = """
import threading
from skpacbayes import PACBayesModelSelector, PriorSVC
from skpacbayes.datasets import make_waveform

X, y = make_waveform(20_000, random_state=0)
model = PriorSVC().fit(X[:1000], y[:1000])
expected = model.predict(X)

def late():
    threading.main_thread().join()
    same = (model.predict(X) == expected).all()
    PACBayesModelSelector(model, n_jobs=2).fit(X[:200], y[:200])
    print(same, model.set_params(solver="cvxpy").fit(X[:100], y[:100]).solver_)

threading.Thread(target=late).start()
"""


def test_a_thread_predicts_and_fits_after_the_main_one_has_ended():
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    command = [sys.executable, "-c", LATE_THREAD]
    run = subprocess.run(command, env=os.environ | threads, capture_output=True, text=True)
    assert run.stdout == "True cvxpy\n", run.stderr


class SharedBlas:
    num_threads = 4
    set_num_threads = PerThreadBlas.set_num_threads


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("hold", [lambda: _threads._Cores.lock, lambda: loading, own_cores])
def test_a_forked_child_inherits_nothing_that_another_thread_holds(hold, monkeypatch):
    use_libraries(monkeypatch, blas := SharedBlas())
    held, forked = threading.Event(), threading.Event()

    def parent():
        with hold():
            held.set()
            forked.wait(0.2)

    def child():
        assert blas.num_threads == 4
        with loading:
            meet_a_helper()

    other = threading.Thread(target=parent)
    other.start()
    held.wait(60)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    forked.set()
    other.join()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.parametrize("kind", [PACBayesSVC, ProbitClassifier])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_fit_in_a_worker_ends_once_its_caller_has_left(kind, kernel):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = kind(kernel=kernel, solver="dual", random_state=0)
    with ThreadPoolExecutor(1) as worker:
        with Cancellable() as cancellable:
            assert worker.submit(cancellable.run, model.fit, X, X[:, 0] > 0).result() is model
        left = worker.submit(cancellable.run, model.fit, X, X[:, 0] > 0)
        assert isinstance(left.exception(), KeyboardInterrupt)
        assert worker.submit(model.fit, X, X[:, 0] > 0).result() is model
