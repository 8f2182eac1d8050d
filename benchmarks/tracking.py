"""OSPA of our two motion models and Stone Soup's GM-PHD, as clutter rises. See docs/benchmarks.md."""

import argparse
import datetime

import numpy as np
from stonesoup.hypothesiser.distance import DistanceHypothesiser
from stonesoup.hypothesiser.gaussianmixture import GaussianMixtureHypothesiser
from stonesoup.measures import Mahalanobis
from stonesoup.mixturereducer.gaussianmixture import GaussianMixtureReducer
from stonesoup.models.measurement.linear import LinearGaussian
from stonesoup.models.transition.linear import CombinedLinearGaussianTransitionModel, ConstantVelocity
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.types.detection import Detection
from stonesoup.types.state import TaggedWeightedGaussianState
from stonesoup.updater.kalman import KalmanUpdater
from stonesoup.updater.pointprocess import PHDUpdater

from aquila_slam import Pipeline, Settings
from aquila_slam.core import se3
from aquila_slam.core.tables import table
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler.boxes import detect
from aquila_slam.doppler.gating import gate_points
from aquila_slam.doppler.stage import DopplerFilter, points_of
from aquila_slam.doppler.tracker import AGILITY
from aquila_slam.doppler.tracks import DETECTION, TRACK_STATE
from aquila_slam.evaluation.tracks import FEWEST_POINTS, MOVING_SPEED, TRACKED_RANGE, ospa
from aquila_slam.simulation.simulator import EPOCH, Simulator

NOISE = 0.08  # m
SETTLING = 10  # scans that are not scored


def segmented(seed, seconds):
    """For each scan: segmentation's result, and the true movers that are in view, in its frame."""
    simulator = Simulator("crowd", seed, "none", start=20, duration=seconds)
    pipeline, truth, moved = Pipeline(simulator.rig), simulator.trajectory(), False
    for message in simulator.messages():
        scan = pipeline.segment(message.record())
        (pose,) = truth.at(np.array([scan.estimate.stamp]))
        movers = simulator.world.movers_at(scan.estimate.stamp - EPOCH)
        moved = moved | (np.linalg.norm(movers["velocity"], axis=1) > MOVING_SPEED)
        seen = np.bincount(message.truth["object"], minlength=len(movers) + 1)[1:] >= FEWEST_POINTS
        true = np.c_[movers["place"], np.full(len(movers), pose[2, 3])][seen & moved]
        yield scan, se3.apply(scan.estimate.motion.pose @ np.linalg.inv(pose), true)[:, :2]


def clusters(scan):
    """The detections that segmentation gives by itself, with no track to split or hold them."""
    points, nobody = points_of(scan), np.empty(0, TRACK_STATE)
    return detect(points, gate_points(points, nobody, 0.0), nobody, scan.estimate.motion.pose[:3, 3].copy())[
        0
    ]


def tracked(drive, model, clutter, rng):
    """Run the Doppler stage amid clutter. Yields the detections, plain and refined, and the tracks."""
    stage = DopplerFilter(Settings(motion_model=model))
    update, given = stage.tracker.update, []
    real = np.concatenate([clusters(scan) for scan, _ in drive[::10]])

    def cluttered(detections):
        places = sensor + rng.uniform(-TRACKED_RANGE, TRACKED_RANGE, (rng.poisson(clutter), 2))
        alike = rng.choice(real, len(places))  # so that nothing but its place gives clutter away
        noise = table(
            DETECTION,
            len(places),
            place=places,
            covariance=NOISE**2 * np.eye(2),
            size=0.4,
            track=NONE,
            odds=alike["odds"],
            points=alike["points"],
        )
        given[:] = [np.r_[each["place"] + each["shift"], places] for each in (clusters(scan), detections)]
        return update(np.concatenate([detections, noise], dtype=DETECTION))[: len(detections)]

    stage.tracker.update = cluttered
    for scan, _ in drive:
        sensor = scan.estimate.motion.pose[:2, 3]
        stage.process(scan)
        yield [near(each, scan, margin=3.0) for each in given], stage.tracker.reported()["state"][:, :2]


def near(places, scan, margin=0.0):
    return places[np.linalg.norm(places - scan.estimate.motion.pose[:2, 3], axis=1) < TRACKED_RANGE + margin]


def mean_ospa(drive, tracks):
    return np.mean(
        [
            ospa(near(found, scan), near(true, scan))
            for (scan, true), found in zip(drive, tracks, strict=True)
        ][SETTLING:]
    )


def compare(drive, clutter):
    constant, recurrent = (
        list(tracked(drive, model, clutter, np.random.default_rng(clutter))) for model in ("constant", "lstm")
    )
    runs = [[tracks for _, tracks in run] for run in (constant, recurrent)]
    for kind in range(2):
        step = gm_phd(clutter)
        runs.append(
            [step(scan.estimate, given[kind]) for (scan, _), (given, _) in zip(drive, constant, strict=True)]
        )
    return [mean_ospa(drive, tracks) for tracks in runs]


def gm_phd(clutter):
    """It is told the true rate of clutter."""
    sensor_model = LinearGaussian(4, (0, 2), NOISE**2 * np.eye(2))
    kalman = KalmanUpdater(sensor_model)
    predictor = KalmanPredictor(CombinedLinearGaussianTransitionModel([ConstantVelocity(AGILITY)] * 2))
    density = max(clutter, 0.5) / (2 * TRACKED_RANGE) ** 2
    updater = PHDUpdater(kalman, clutter_spatial_density=density, prob_detection=0.9, prob_survival=0.99)
    hypothesiser = GaussianMixtureHypothesiser(
        DistanceHypothesiser(predictor, kalman, Mahalanobis(), 4), order_by_detection=True
    )
    reducer = GaussianMixtureReducer(prune_threshold=1e-4, merge_threshold=8, max_number_components=80)
    mixture = []

    def step(estimate, places):
        now, sensor = datetime.datetime.fromtimestamp(estimate.stamp), estimate.motion.pose[:2, 3]
        birth = TaggedWeightedGaussianState(
            [sensor[0], 0, sensor[1], 0],
            np.diag([15.0, 3, 15, 3]) ** 2,
            weight=0.2,
            tag=TaggedWeightedGaussianState.BIRTH,
            timestamp=now,
        )
        detections = {Detection(place, timestamp=now, measurement_model=sensor_model) for place in places}
        mixture[:] = reducer.reduce(
            updater.update(hypothesiser.hypothesise([*mixture, birth], detections, now))
        )
        return np.array(
            [each.state_vector[[0, 2], 0] for each in mixture if each.weight > 0.5], float
        ).reshape(-1, 2)

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1000, 1001])
    parser.add_argument("--seconds", type=float, default=8.0)
    parser.add_argument("--clutter", type=int, nargs="+", default=[0, 10, 30])
    arguments = parser.parse_args()
    drives = [list(segmented(seed, arguments.seconds)) for seed in arguments.seeds]
    print("| Clutter a scan | Constant velocity | LSTM | GM-PHD | GM-PHD on our refined detections |")
    print("|---" * 5 + "|")
    for clutter in arguments.clutter:
        means = np.mean([compare(drive, clutter) for drive in drives], axis=0)
        print(f"| {clutter} | {' | '.join(f'{each:.3f}' for each in means)} |", flush=True)


if __name__ == "__main__":
    main()
