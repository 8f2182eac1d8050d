"""The map and the trajectory in an Open3D window."""

import os
import sys
from pathlib import Path

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.jobs.export import load_open3d, read_map

LOW, HIGH, PATH = (0.15, 0.3, 0.55), (0.95, 0.85, 0.2), (1.0, 0.25, 0.2)  # colours


def view(folder: Path) -> None:
    """Returns when the window is closed."""
    (rows, path), open3d = read_map(folder), load_open3d("The viewer")
    points, vectors = rows[:, :3].astype(float), open3d.utility.Vector3dVector
    low, high = np.percentile(np.r_[points[:, 2], path[:, 2]], [2, 98])
    cloud = open3d.geometry.PointCloud(vectors(points))
    cloud.colors = vectors(
        np.stack([np.interp(points[:, 2], (low, high), ends) for ends in zip(LOW, HIGH, strict=True)], axis=1)
    )
    steps = open3d.utility.Vector2iVector(np.c_[np.arange(len(path) - 1), np.arange(1, len(path))])
    line = open3d.geometry.LineSet(vectors(path), steps).paint_uniform_color(PATH)

    window = open3d.visualization.Visualizer()
    # With no display, Open3D would open a window that nobody can see or close.
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not (has_display and window.create_window(f"aquila_slam: {folder}", 1280, 800)):
            raise UserError(f"Cannot open a window. Without a display, open {folder / 'report.html'}.")
    window.add_geometry(cloud)
    window.add_geometry(line, reset_bounding_box=False)
    options, camera = window.get_render_option(), window.get_view_control()
    options.point_size, options.background_color = 1.5, (0.08, 0.09, 0.11)
    camera.set_up((0, 0, 1))
    camera.set_front((-0.3, -0.7, 0.65))
    camera.set_zoom(0.45)
    window.run()
    window.destroy_window()
