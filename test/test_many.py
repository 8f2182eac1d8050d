"""`run` over several recordings, on local processes and on a Dask cluster."""

import os
import signal
import threading
import time

import pytest
from helpers import cluster, command

from aquila_slam import UserError
from aquila_slam.jobs.workers import workers


@pytest.fixture
def recordings(simulation, tmp_path):
    """Two good ones with the same name, and a broken one between."""
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
        for file in (simulation / "bag").iterdir():
            (tmp_path / day / "bag").mkdir(exist_ok=True)
            (tmp_path / day / "bag" / file.name).hardlink_to(file)
    (tmp_path / "noise.mcap").write_bytes(b"noise")
    return [tmp_path / "monday" / "bag", tmp_path / "noise.mcap", tmp_path / "tuesday" / "bag"]


def assert_only_the_broken_one_failed(result, out):
    assert result.returncode == 1
    assert "noise.mcap: Failed. Cannot read the bag" in result.stdout
    assert "1 of 3 recordings failed" in result.stderr
    first, second = ((out / f"{day}-bag" / "trajectory.tum").read_bytes() for day in ("monday", "tuesday"))
    assert first == second and first.count(b"\n") == 39


def test_a_failed_recording_does_not_end_the_rest(recordings, tmp_path):
    assert_only_the_broken_one_failed(command("run", *recordings, "-o", tmp_path / "out"), tmp_path / "out")


@pytest.mark.exhaustive
def test_nor_does_a_worker_that_a_cluster_loses(recordings, tmp_path):
    def kill_one_at_work():
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not list(tmp_path.glob("out/*/.aquila-slam-draft-*")):
            time.sleep(0.01)
        busy = next(worker for worker in dask.scheduler.workers.values() if worker.processing)
        killed.append(dask.workers[busy.name].pid)
        os.kill(killed[0], signal.SIGKILL)

    with cluster() as dask:
        killed, killer = [], threading.Thread(target=kill_one_at_work)
        killer.start()
        result = command("run", *recordings, "-o", tmp_path / "out", "--cluster", dask.scheduler_address)
        killer.join()
    assert killed
    assert_only_the_broken_one_failed(result, tmp_path / "out")


def test_a_local_process_that_dies_spoils_only_its_own_job():
    with workers(None) as pool:
        doomed, others = pool.submit(os._exit, 1), [pool.submit(abs, -number) for number in range(4)]
        assert [job.result() for job in others] == [0, 1, 2, 3]
        with pytest.raises(UserError, match="process died"):
            doomed.result()
