"""The Python API, and the manual's examples of it."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import scans_of

from aquila_slam import LidarOdometry, Pipeline, open_recording
from aquila_slam.evaluation.trajectory import Trajectory, absolute_error, paired

MANUAL = (Path(__file__).parents[1] / "docs" / "python.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL), ids=len)
def test_each_example_runs_as_written(example, simulation, tmp_path, monkeypatch, capsys):
    (tmp_path / "drive").symlink_to(simulation)
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert capsys.readouterr().out.count("\n") >= 10


def test_threads_change_nothing(simulation):
    recording = open_recording(simulation / "bag")
    serial, overlapped = Pipeline(recording.rig), Pipeline(recording.rig)
    fed = [result for message in recording if (result := serial.feed(message))]
    for ours, (_, theirs) in zip(fed, overlapped.stream(recording), strict=True):
        assert np.array_equal(ours.estimate.motion.pose, theirs.estimate.motion.pose)
        assert np.array_equal(ours.scan.labels(), theirs.scan.labels())
        assert np.array_equal(ours.scan.targets.radial_speed, theirs.scan.targets.radial_speed)


def test_the_odometry_alone(simulation):
    odometry = LidarOdometry()
    estimates = [odometry.feed(scan) for scan in scans_of(open_recording(simulation / "bag"))]
    ours = Trajectory(
        *map(np.array, zip(*((each.stamp, each.motion.pose) for each in estimates), strict=True))
    )
    assert absolute_error(*paired(ours, Trajectory.read(simulation / "truth" / "trajectory.tum"))) < 0.01
