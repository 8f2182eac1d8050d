"""tracks.csv."""

from pathlib import Path

import numpy as np

from aquila_slam.core.scan_logs import TrackLog

COLUMNS = ("stamp", "id", "x", "y", "z", "vx", "vy", "length", "width", "height", "yaw")


def in_map(tracks: np.ndarray, T_map_lidar: np.ndarray) -> dict[str, np.ndarray]:
    """The columns, but for the stamp. There is one pose for all the tracks, or one for each."""
    xyz, velocity, heading = (
        (T_map_lidar[..., :3, :3] @ tracks[name][..., None])[..., 0]
        for name in ("xyz", "velocity", "heading")
    )
    xyz, yaw = xyz + T_map_lidar[..., :3, 3], np.arctan2(heading[:, 1], heading[:, 0])
    return dict(
        zip(COLUMNS[1:], (tracks["id"], *xyz.T, *velocity.T[:2], *tracks["size"].T, yaw), strict=True)
    )


def write_tracks(file: Path, log: TrackLog, stamps: np.ndarray, poses: np.ndarray) -> None:
    line = "%.6f,%d" + ",%.3f" * (len(COLUMNS) - 2) + "\n"
    with file.open("w") as stream:
        stream.write(",".join(COLUMNS) + "\n")
        for rows in log:
            columns = np.column_stack(
                [stamps[rows["scan"]], *in_map(rows["track"], poses[rows["scan"]]).values()]
            )
            stream.write(line * len(rows) % tuple(columns.ravel().tolist()))
