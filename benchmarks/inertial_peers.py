"""The peers that take rings or an IMU. Each takes the dump, and gives its poses and its seconds."""

import time

import numpy as np

COLUMNS = 1824  # firings in one of the simulator's messages


def _scans(dump):
    """For each: its points, their phases and rings, its start, and the IMU's rows up to its end."""
    clouds, phases, rings = (np.split(dump[name], dump["ends"][:-1]) for name in ("xyz", "phase", "ring"))
    inertial = np.split(imu := dump["imu"], np.searchsorted(imu[:, 0], dump["spans"][:, 1] + 0.01))
    return zip(clouds, phases, rings, dump["spans"], inertial, strict=False)


def _evalio(name, dump):
    from evalio import pipelines, types

    T_imu_lidar, rows = np.eye(4), int(dump["ring"].max()) + 1
    T_imu_lidar[:3, 3] = -dump["imu_origin"]
    pipeline, seconds = getattr(pipelines, name)(), 0.0
    pipeline.set_params(pipeline.default_params())
    pipeline.set_lidar_params(
        types.LidarParams(num_rows=rows, num_columns=COLUMNS, min_range=0.5, max_range=100.0)
    )
    noise = {"gyro": 3e-4, "accel": 3e-3, "gyro_bias": 1e-4, "accel_bias": 1e-3}  # as simulated
    pipeline.set_imu_params(types.ImuParams(**noise, gravity=np.array([0, 0, -9.81]), rate=200.0))
    pipeline.set_imu_T_lidar(types.SE3.from_mat(np.asfortranarray(T_imu_lidar)))
    pipeline.initialize()
    for xyz, phase, ring, (start, end), inertial in _scans(dump):
        image = np.zeros((rows, COLUMNS, 3))
        image[ring, np.minimum(phase * COLUMNS, COLUMNS - 1).astype(int)] = xyz
        delays = [types.Duration.from_sec(each) for each in np.linspace(0, end - start, COLUMNS)]
        points = [
            types.Point(x=x, y=y, z=z, t=delays[column], row=row, col=column)
            for row, line in enumerate(image.tolist())
            for column, (x, y, z) in enumerate(line)
        ]
        scan, began = types.LidarMeasurement(types.Stamp.from_sec(float(start)), points), time.perf_counter()
        for row in inertial:
            pipeline.add_imu(types.ImuMeasurement(types.Stamp.from_sec(float(row[0])), row[1:4], row[4:]))
        pipeline.add_lidar(scan)
        seconds += time.perf_counter() - began
    stamps, poses = zip(
        *((stamp.to_sec(), pose.to_mat()) for stamp, pose in pipeline.saved_estimates()), strict=True
    )
    nearest = np.abs(np.array(stamps) - dump["spans"][:, :1]).argmin(axis=1)
    return np.array(poses)[nearest] @ T_imu_lidar, seconds


def loam(dump):
    return _evalio("LOAM", dump)


def lio_sam(dump):
    return _evalio("LioSAM", dump)


def rko_lio(dump):
    from rko_lio.config import LIOConfig
    from rko_lio.lio import LIO

    lio, T_lidar_imu, poses, seconds = LIO(LIOConfig()), np.eye(4), [], 0.0
    T_lidar_imu[:3, 3] = dump["imu_origin"]
    for xyz, phase, _, (start, end), inertial in _scans(dump):
        stamps, began = (
            (1e9 * (start + phase.astype(float) * (end - start))).astype(np.int64),
            time.perf_counter(),
        )
        for row in inertial:
            lio.add_imu_measurement(row[4:], row[1:4], int(1e9 * row[0]), T_lidar_imu)
        lio.register_scan(xyz, stamps)
        seconds += time.perf_counter() - began
        poses.append(lio.pose().copy())
    return poses, seconds


PEERS = {peer.__name__: peer for peer in (loam, lio_sam, rko_lio)}
