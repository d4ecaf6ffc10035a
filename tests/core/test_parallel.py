from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from foveate.core import parallel


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_shared_work_is_done_once_and_comes_back_in_order(count):
    done = []
    assert parallel.shared(lambda n: done.append(n) or n * n, range(count)) == [n * n for n in range(count)]
    assert sorted(done) == list(range(count))


def test_shared_work_may_share_its_own():
    assert parallel.shared(lambda n: sum(parallel.shared(abs, range(n))), range(30))[-1] == 29 * 28 // 2


def test_an_error_in_shared_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel.shared(lambda n: 1 / n, [2, 1, 0])


def test_a_caller_is_alone_until_another_thread_has_work():
    with parallel.claimed(), parallel.claimed(), ThreadPoolExecutor(1) as other:
        assert parallel.alone()
        assert not other.submit(parallel.claimed()(parallel.alone)).result()
        assert parallel.alone()
    with parallel.claimed(2):
        with parallel.claimed():
            assert not parallel.alone()
        assert not parallel.alone()
    assert parallel.alone()


def test_blas_gets_its_threads_back_when_the_last_caller_leaves():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2, "blas"):
        with parallel.one_blas_thread:
            with parallel.one_blas_thread:
                assert threads() == {1}
            assert threads() == {1}
        assert threads() == {2}


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    ],
)
def test_a_containers_quota_counts_in_either_cgroup_version(tmp_path, monkeypatch, files, count):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(parallel, "CGROUPS", tmp_path)
    monkeypatch.setattr(parallel.os, "sched_getaffinity", lambda _: range(16))
    assert parallel.core_count.__wrapped__() == count
