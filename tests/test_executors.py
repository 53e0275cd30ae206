import os
import signal
import subprocess
import sys
import time
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metsweep import InputError
from metsweep.executors import Inline, WorkerDied, cluster, machine, open_executor, parse_share
from tests.cluster import loopback_cluster, scheduler  # noqa: F401
from tests.harness.waiting import alive, wait_until


@pytest.fixture(scope="module", params=["local", pytest.param("dask", marks=pytest.mark.slow)])
def executor(request):
    address = request.getfixturevalue("scheduler") if request.param == "dask" else None
    with open_executor(2, address) as executor:
        yield executor


def test_every_item_gives_one_result(executor):
    items = [(len, "a tuple that Dask would call"), "text", 3, None]
    assert sorted(executor.map(repr, items)) == sorted(map(repr, items))
    assert list(executor.map(repr, [])) == []


def test_inline_runs_here():
    assert list(Inline().map(lambda _: os.getpid(), "ab")) == [os.getpid()] * 2


def test_two_tasks_run_at_once(executor, tmp_path):
    def meet(name):
        (tmp_path / name).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        return os.getpid()

    assert len(set(executor.map(meet, "ab")) - {os.getpid()}) == 2


def test_items_are_drawn_only_as_needed(executor):
    items = count()
    assert len(list(islice(executor.map(abs, items), 5))) == 5
    assert next(items) <= 5 + executor.workers


def test_an_error_reaches_the_caller_and_the_executor_goes_on(executor):
    def refuse(item):
        raise InputError(f"{item} is bad")

    with pytest.raises(InputError) as error:
        list(executor.map(refuse, ["x"]))
    assert str(error.value) == "x is bad"
    assert list(executor.map(abs, [-1])) == [1]


@pytest.mark.slow
def test_libraries_use_one_thread(executor):
    def threads(_):
        import cv2
        import scipy.linalg  # noqa: F401
        from threadpoolctl import threadpool_info

        return {cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info())}

    assert list(executor.map(threads, [0])) == [{1}]


def test_a_dead_worker_costs_a_retry(executor, tmp_path):
    def die_once(item):
        if item == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    assert sorted(executor.map(die_once, range(5))) == [0, 1, 2, 3, 4]
    assert (tmp_path / "died").exists()


@pytest.mark.slow
def test_a_task_that_always_kills_its_worker_gets_a_message():
    with open_executor(1) as executor, pytest.raises(WorkerDied, match=r"status 7.*same command"):
        list(executor.map(os._exit, [7]))


@pytest.mark.slow
@pytest.mark.parametrize("allowed_failures", [1, 3])
def test_a_bad_task_kills_three_dask_workers_whatever_the_scheduler_allows(
    tmp_path, allowed_failures
):
    """At 1 both the scheduler and the executor retry it, and at 3 the scheduler alone."""

    def die(_):
        (tmp_path / str(os.getpid())).touch()
        os._exit(1)

    with loopback_cluster(1) as dask:
        dask.scheduler.allowed_failures = allowed_failures
        with open_executor(scheduler=dask.scheduler_address) as executor:
            with pytest.raises(WorkerDied, match=r"attempt 3 .*same command"):
                list(executor.map(die, [0]))
            assert list(executor.map(abs, [-1])) == [1]
    assert len(list(tmp_path.iterdir())) == 3


def test_a_death_is_noticed_although_a_fork_of_the_worker_lives_on(tmp_path):
    def die_once(_):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            if os.fork() == 0:
                wait_until((tmp_path / "over").exists)
                (tmp_path / "over").unlink()
            os._exit(7)
        (tmp_path / "over").touch()

    with open_executor(1) as executor:
        assert list(executor.map(die_once, [0])) == [None]
    wait_until(lambda: not (tmp_path / "over").exists())


def test_the_next_item_goes_to_the_worker_that_has_just_answered():
    answered = []
    items = (answered[-1] if answered else None for _ in range(20))
    with open_executor(2) as executor:
        for expected, worker in executor.map(lambda item: (item, os.getpid()), items):
            assert expected in (None, worker)
            answered.append(worker)


def test_a_task_may_print_and_read_and_so_may_python_as_it_starts(tmp_path, monkeypatch, capfd):
    (tmp_path / "sitecustomize.py").write_text("print('a banner', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def chatter(_):
        print("chatter")
        return sys.stdin.read()

    with open_executor(1) as executor:
        assert list(executor.map(chatter, "ab")) == ["", ""]
    assert capfd.readouterr() == ("", "chatter\n" * 2)


def test_closing_ends_the_workers_and_what_they_started():
    def start_helper(_):
        return os.getpid(), os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "600")

    with open_executor(1) as executor:
        [pids] = executor.map(start_helper, [0])
        assert all(map(alive, pids))
    wait_until(lambda: not any(map(alive, pids)))


UNGUARDED_SCRIPT = """
import os, pathlib, subprocess, sys
from metsweep.executors import open_executor

def busy(folder):
    helper = subprocess.Popen(["sleep", "600"])
    pathlib.Path(folder, f"{os.getpid()} {helper.pid}").touch()
    sum(range(10**15))  # never lets another thread run

print("started", flush=True)
try:
    with open_executor(2) as executor:
        list(executor.map(busy, sys.argv[1:] * 2))
except KeyboardInterrupt:
    pass
"""


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill -9", "Ctrl-C"])
def test_workers_and_their_helpers_end_quietly_with_their_script(tmp_path, ending):
    script, notes = tmp_path / "script.py", tmp_path / "notes"
    script.write_text(UNGUARDED_SCRIPT)
    notes.mkdir()
    with subprocess.Popen(
        [sys.executable, script, notes],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as parent:
        try:
            wait_until(lambda: len(list(notes.iterdir())) == 2)
        finally:
            parent.kill() if ending == "kill -9" else os.killpg(parent.pid, signal.SIGINT)
        pids = [int(pid) for path in notes.iterdir() for pid in path.name.split()]
        wait_until(lambda: not any(map(alive, pids)))
        assert parent.stdout.read() == b"started\n"
    assert len(set(pids)) == 4


@pytest.mark.slow
def test_the_pool_needs_nothing_that_windows_lacks():
    script = """
import os, signal, subprocess

def portable(arguments, *, env, stdin, stdout, start=subprocess.Popen):
    return start(arguments, env=env, stdin=stdin, stdout=stdout)

from metsweep.executors import open_executor
subprocess.Popen = portable
del os.fork, os.killpg, os.setpgid, os.waitid, signal.SIGHUP
with open_executor(1) as executor:
    print(*executor.map(abs, [-1]))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


@pytest.mark.slow
def test_workers_are_dealt_round_the_gpus(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    with open_executor(gpus=True) as executor:
        seen = executor.map(lambda _: os.environ["CUDA_VISIBLE_DEVICES"], range(3))
        assert (executor.workers, sorted(seen)) == (3, ["4", "6", "7"])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "check_output", lambda *_, **__: "0\n")  # nvidia-smi's reply
        with open_executor(3, gpus=True) as executor:
            seen = executor.map(lambda _: (os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()), "abc")
            assert [gpu for gpu, _ in set(seen)] == ["0"] * 3
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="no GPU"), open_executor(gpus=True):
        pass


@pytest.mark.parametrize(
    ("free", "workers"), [("81000\n81000\n", 16), ("81000\n8000\n", 6), ("900\n900\n", 2), ("", 16)]
)
def test_gpus_get_a_worker_for_each_core_that_their_memory_allows(monkeypatch, free, workers):
    monkeypatch.setattr(machine, "usable_cores", lambda: 16)
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: free)
    assert machine.gpu_workers(["0", "1"]) == workers


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 8), ("250000 100000", 3)])
def test_cores_respect_affinity_and_a_container(monkeypatch, tmp_path, quota, cores):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(machine, "QUOTA", Path(tmp_path, "cpu.max"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert machine.usable_cores() == cores


@pytest.mark.parametrize("workers", [0, -1, 10**6])
def test_a_bad_worker_count_is_refused(workers):
    with pytest.raises(InputError, match="--workers"), open_executor(workers):
        pass


@pytest.mark.slow
def test_a_cluster_that_is_empty_or_gone_gets_a_message(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    with loopback_cluster(0) as empty:
        address = empty.scheduler_address
        with open_executor(scheduler=address) as executor:
            with pytest.raises(WorkerDied, match="no workers"):
                list(executor.map(time.sleep, [0]))
            empty.close()
            with pytest.raises(OSError, match="has gone"):
                list(executor.map(time.sleep, [0]))
    for gone in (address, ""):
        with pytest.raises(InputError, match="no Dask scheduler"), open_executor(scheduler=gone):
            pass


@given(st.integers(1, 20), st.integers(0, 1), st.integers(0, 1000))
def test_jobs_counted_from_0_or_1_share_the_work(jobs, first, piece):
    shares = [parse_share(f"{job}/{jobs}") for job in range(first, first + jobs)]
    assert sum(share.owns(piece) for share in shares) == 1


@pytest.mark.parametrize("text", ["", "1", "3/2", "0/0", "-1/2", "a/b", "1.5/2"])
def test_a_bad_share_is_refused(text):
    with pytest.raises(InputError, match="--shard"):
        parse_share(text)
