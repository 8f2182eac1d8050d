"""The 3-D map as PLY: its points, or a surface through them."""

from pathlib import Path

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.evaluation.trajectory import Trajectory
from aquila_slam.inputs.point_files import read_points
from aquila_slam.outputs.atomic import staged

FIELDS = ("x", "y", "z", "intensity")
BALLS = (1.5, 3.0)  # radii, in spacings of the points
MOST_VERTICES = 1_000_000


def export(folder: Path, file: Path, mesh: bool) -> None:
    if file.suffix.lower() != ".ply":
        raise UserError(f"{file} does not end in .ply. Give the name of a PLY file.")
    if file.exists():
        raise UserError(f"{file} exists already. Remove it, or choose another name.")
    points = read_points(folder / "map.pcd")
    rows = np.stack([points[name] for name in FIELDS], axis=1).astype("<f4")
    with staged(file.parent) as staging:
        if mesh:
            _write_mesh(
                staging / file.name,
                rows[:, :3].astype(float),
                Trajectory.read(folder / "trajectory.tum").poses[:, :3, 3],
            )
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

    try:
        import open3d
    except ImportError as error:
        raise UserError(
            f"A mesh needs Open3D, libGL and libusb: {error}. Run pip install '.[mesh]' in the repository."
        ) from None
    cloud, spacing = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz)), 0.15
    while len((thinned := cloud.voxel_down_sample(spacing)).points) > MOST_VERTICES:
        spacing *= 1.25
    thinned.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(radius=4 * spacing, max_nn=20))
    places, normals = np.asarray(thinned.points), np.asarray(thinned.normals)
    normals *= np.sign(((viewpoints[KDTree(viewpoints).query(places)[1]] - places) * normals).sum(axis=1))[
        :, None
    ]
    radii = open3d.utility.DoubleVector([spacing * ball for ball in BALLS])
    if not open3d.io.write_triangle_mesh(
        str(file), open3d.geometry.TriangleMesh.create_from_point_cloud_ball_pivoting(thinned, radii)
    ):
        raise OSError("Open3D could not write the mesh")
