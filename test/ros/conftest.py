"""These tests run real nodes over real DDS, on loopback and in a domain of their own."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(10 + os.getpid() % 90))
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(REPOSITORY / "config" / "fastdds.xml")
os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
for stand_in in (Path(__file__).parent / "stand_ins").iterdir():
    if importlib.util.find_spec(stand_in.name) is None:
        sys.path.append(str(stand_in))
        os.environ["PYTHONPATH"] = f"{os.environ.get('PYTHONPATH', '')}:{stand_in}".lstrip(":")


def pytest_report_header():
    return f"stand-ins: {[Path(each).name for each in sys.path if 'stand_ins' in each] or 'none'}"


@pytest.fixture(scope="session")
def installed():
    """The package's prefix, as colcon builds it."""
    workspace = REPOSITORY / ".cache" / "workspace"  # the same place each time, so that its kernels are kept
    shutil.rmtree(workspace, ignore_errors=True)
    workspace.mkdir(parents=True)
    subprocess.run(
        [sys.executable, "-m", "colcon", "build", "--paths", REPOSITORY], cwd=workspace, check=True
    )
    prefix = workspace / "install" / "aquila_slam"
    (packages,) = prefix.glob("lib/python*/site-packages")
    os.environ["PYTHONPATH"] = f"{packages}:{os.environ.get('PYTHONPATH', '')}".rstrip(":")
    return prefix


@pytest.fixture(scope="session")
def drive(tmp_path_factory):
    """Fifteen seconds in a crowd, with what `run` makes of them."""
    from rig import Drive

    return Drive(tmp_path_factory.mktemp("drive"))


@pytest.fixture
def stack(installed, tmp_path):
    from rig import Stack

    with Stack(installed / "lib" / "aquila_slam", tmp_path) as stack:
        yield stack


@pytest.fixture
def robot():
    from rig import Robot

    with Robot() as robot:
        yield robot
