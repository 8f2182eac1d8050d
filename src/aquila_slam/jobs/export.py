"""The 3-D map as PLY: its points, or a surface through them."""

import importlib
from pathlib import Path
from types import ModuleType

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.inputs.point_files import read_points
from aquila_slam.outputs.atomic import staged

FIELDS = ("x", "y", "z", "intensity")
BALLS = (1.5, 3.0)  # radii, in spacings of the points
MOST_VERTICES = 1_000_000


def read_map(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Rows of FIELDS, and the LiDAR's positions."""
    if (folder / "map.pcd").is_file():
        points = read_points(folder / "map.pcd")
        rows = np.stack([points[name] for name in FIELDS], axis=1)
    else:  # as after a checkpoint
        from aquila_slam.mapping.points import compose_points
        from aquila_slam.outputs.saved_map import read_atlas

        rows = np.concatenate(list(compose_points(read_atlas(folder))))
    return rows.astype("<f4"), Trajectory.read(folder / "trajectory.tum").poses[:, :3, 3]


def load_open3d(purpose: str) -> ModuleType:
    try:
        return importlib.import_module("open3d")
    except ImportError as error:
        remedy = "In the repository, run: pip install '.[view]'"
        raise UserError(f"{purpose} needs Open3D, libGL and libusb: {error}. {remedy}") from None


def export(folder: Path, file: Path, mesh: bool) -> None:
    if file.suffix.lower() != ".ply":
        raise UserError(f"{file} does not end in .ply. Give the name of a PLY file.")
    if file.exists():
        raise UserError(f"{file} exists already. Remove it, or choose another name.")
    rows, path = read_map(folder)
    with staged(file.parent) as staging:
        if mesh:
            _write_mesh(staging / file.name, rows[:, :3].astype(float), path)
        else:
            header = [
                "ply",
                "format binary_little_endian 1.0",
                f"element vertex {len(rows)}",
                *(f"property float {name}" for name in FIELDS),
                "end_header\n",
            ]
            (staging / file.name).write_bytes("\n".join(header).encode() + rows.tobytes())


def _write_mesh(file: Path, xyz: np.ndarray, viewpoints: np.ndarray) -> None:
    """Ball pivoting makes surface only where there are points. Poisson's method would close every doorway."""
    from scipy.spatial import KDTree

    open3d = load_open3d("A mesh")
    cloud, spacing = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz)), 0.15
    while len((thinned := cloud.voxel_down_sample(spacing)).points) > MOST_VERTICES:
        spacing *= 1.25
    thinned.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(radius=4 * spacing, max_nn=20))
    places, normals = np.asarray(thinned.points), np.asarray(thinned.normals)
    toward_sensor = viewpoints[KDTree(viewpoints).query(places)[1]] - places
    normals *= np.sign((toward_sensor * normals).sum(axis=1, keepdims=True))
    radii = open3d.utility.DoubleVector([spacing * ball for ball in BALLS])
    if not open3d.io.write_triangle_mesh(
        str(file), open3d.geometry.TriangleMesh.create_from_point_cloud_ball_pivoting(thinned, radii)
    ):
        raise OSError("Open3D could not write the mesh")
