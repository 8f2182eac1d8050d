"""Run one peer on scans that compare.py has dumped. This runs in the peers' own environment.

usage: peers.py PEER VOXEL_SIZE SCANS.npz RESULT.npz
"""

import os
import sys
import time

import numpy as np
from inertial_peers import PEERS

MAP_RANGE = 50.0  # m, as ours


def kiss_icp(voxel_size):
    from kiss_icp.config import load_config
    from kiss_icp.kiss_icp import KissICP

    config = load_config(None)
    config.mapping.voxel_size = voxel_size
    return _odometry(KissICP(config))


def genz_icp(voxel_size):
    from genz_icp.config import GenZConfig
    from genz_icp.genz_icp import GenZICP

    config = GenZConfig()
    config.mapping.voxel_size, config.data.deskew = voxel_size, True
    return _odometry(GenZICP(config))


def _odometry(odometry):
    poses = []

    def step(xyz, phase, _):
        odometry.register_frame(xyz, phase)
        poses.append(odometry.last_pose.copy())

    return step, lambda: {"poses": poses}


def kiss_slam(voxel_size):
    from kiss_slam.config import load_config
    from kiss_slam.slam import KissSLAM

    config = load_config(None)
    config.odometry.mapping.voxel_size = voxel_size
    slam = KissSLAM(config)
    return lambda xyz, phase, _: slam.process_scan(xyz, phase), lambda: {"poses": slam.poses}


def dufomap(voxel_size):
    """Its scans come placed in the world, by true poses where there are any."""
    os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
    from dufomap import dufomap

    voids, scans, online = dufomap(voxel_size, 0.2, 1), [], []

    def step(xyz, _, pose):
        near = np.linalg.norm(xyz - pose[:3, 3], axis=1) < MAP_RANGE
        voids.run(xyz[near], pose, cloud_transform=False)
        online.append(np.zeros(len(xyz), bool))
        online[-1][near] = voids.segment(xyz[near], pose, cloud_transform=False)
        scans.append((xyz[near], pose))

    def finish():
        kept = [xyz[voids.segment(xyz, pose, cloud_transform=False) == 0] for xyz, pose in scans]
        return {"moving": np.concatenate(online), "static": np.concatenate(kept, dtype=np.float32)}

    return step, finish


def main(peer, voxel_size, scans_file, result_file):
    if peer in PEERS:
        poses, seconds = PEERS[peer](np.load(scans_file))
        np.savez(result_file, seconds=seconds, poses=poses)
        return
    step, finish = {make.__name__: make for make in (kiss_icp, genz_icp, kiss_slam, dufomap)}[peer](
        float(voxel_size)
    )
    scans, seconds = np.load(scans_file), 0.0
    clouds = np.split(scans["placed" if peer == "dufomap" else "xyz"], scans["ends"][:-1])
    phases = np.split(scans["phase"], scans["ends"][:-1])
    for cloud, phase, pose in zip(clouds, phases, scans["poses"], strict=True):
        xyz, phase = cloud.astype(float), phase.astype(float)
        start = time.perf_counter()
        step(xyz, phase, pose)
        seconds += time.perf_counter() - start
    np.savez(result_file, seconds=seconds, **finish())


if __name__ == "__main__":
    main(*sys.argv[1:])
