import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from aquila_slam.simulation.bag_writer import write_simulation
from aquila_slam.simulation.simulator import Simulator

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ARCHIVES = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """Gives the folder of a real recording by its name."""
    unpacked = tmp_path_factory.mktemp("real")

    def folder(name):
        archive = ARCHIVES / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(
                f"{archive} is absent: the licences of the real recordings keep them out of the repository"
            )
        if not (unpacked / name).exists():
            with tarfile.open(archive) as files:
                files.extractall(unpacked, filter="data")
        return unpacked / name

    return folder


@pytest.fixture(scope="session")
def simulation(tmp_path_factory):
    """Four seconds in a crowd, as `simulate` writes them."""
    folder = tmp_path_factory.mktemp("simulation")
    write_simulation(Simulator("crowd", 7, start=8.0, duration=4.0), folder)
    return folder
