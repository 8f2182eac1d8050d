import numpy as np
import pytest
import yaml
from helpers import cells_at, drive, maps
from pypcd4 import PointCloud
from scipy.spatial import KDTree

from aquila_slam import save
from aquila_slam.core import se3
from aquila_slam.core.voxels import thinned
from aquila_slam.mapping import grid as grids
from aquila_slam.mapping.grid import FREE, OCCUPIED, UNKNOWN
from aquila_slam.mapping.keyframing import SPACING
from aquila_slam.simulation import props, scenes
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.scorecard import Scorecard
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.simulation.world import World


def street(rng):
    """Out and back, with a wall on the left, a box on the right and a beam overhead."""
    route = Driver(4.0).wait(1).straight(40).spin(np.pi, 1.5).straight(40).route(rng)
    world = World(rng, route, lambda x, _: 0 * x)
    world.place(props.box(70, 0.2, 3), (20, 4.15))
    world.place(props.box(0.6, 0.6, 0.4), (20, -2))
    world.place(props.box(0.5, 8, 0.5, lift=2.2), (10, 0))
    for x in range(-8, 50, 7):
        world.place(props.box(2, 2, 3), (x, -8))
    return world


@pytest.fixture(scope="module")
def pipeline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(scenes.SCENES, "street", street)
        simulator = Simulator("street", 2, "none")
    return drive(simulator, simulator.rig, keep=lambda _: None)[0]


def line(start, end):
    return np.linspace(start, end, 300)


def test_the_grid_shows_what_the_robot_would_meet(pipeline):
    grid = maps(pipeline)[1]
    wall = np.maximum.reduce([cells_at(grid, line((0, y), (40, y))) for y in (3.95, 4.05, 4.15)])
    assert (wall == OCCUPIED).all()
    assert (cells_at(grid, line((0, 2), (40, 2))) == FREE).all()
    assert (cells_at(grid, line((0, 4.6), (40, 4.6))) == UNKNOWN).all()
    assert (cells_at(grid, line((20, -1.5), (20, -2.5))) == OCCUPIED).any()


def test_a_revisit_reuses_its_submap_and_overlaps_merge(pipeline):
    assert (
        pipeline.mapper.atlas().revisiting
        and len(pipeline.mapper.atlas().graph.keyframes) < 0.7 * 80 / SPACING
    )
    points = maps(pipeline)[0]
    assert len(thinned(points, 0.1)) > 0.999 * len(points)


def test_both_maps_follow_their_submaps(pipeline, monkeypatch):
    before, moved = maps(pipeline)[0], se3.from_parts((30, -7, 0), (0, 0, 0.7))
    for submap in pipeline.mapper._atlas.submaps:
        monkeypatch.setattr(submap, "frames", moved @ submap.frames)
    after, grid = maps(pipeline)
    assert KDTree(after).query(se3.apply(moved, before))[0].max() < 0.15
    assert (cells_at(grid, se3.apply(moved, line((0, 2, 0), (40, 2, 0)))) == FREE).all()
    assert (cells_at(grid, se3.apply(moved, line((0, 4.6, 0), (40, 4.6, 0)))) == UNKNOWN).all()


def test_a_grid_that_would_be_too_large_is_made_coarser(pipeline, monkeypatch):
    monkeypatch.setattr(grids, "MAX_CELLS", 50_000)
    grid = maps(pipeline)[1]
    assert grid.cells.size <= 50_000
    assert (cells_at(grid, line((0, 2), (40, 2))) == FREE).all()


def test_the_files_reload_by_their_readers_rules(pipeline, tmp_path):
    save(pipeline, tmp_path)
    points, grid = maps(pipeline)
    cloud = PointCloud.from_path(tmp_path / "map.pcd")
    assert cloud.fields == ("x", "y", "z", "intensity")
    assert np.array_equal(cloud.numpy(("x", "y", "z")), points)

    description = yaml.safe_load((tmp_path / "map.yaml").read_text())
    magic, size, _, pixels = (tmp_path / description["image"]).read_bytes().split(b"\n", 3)
    width, height = map(int, size.split())
    occupancy = 1 - np.frombuffer(pixels, np.uint8).reshape(height, width)[::-1] / 255
    cells = np.select(
        [occupancy > description["occupied_thresh"], occupancy < description["free_thresh"]], [100, 0], -1
    )
    assert magic == b"P5"
    assert np.array_equal(cells, grid.cells)
    assert description["origin"] == pytest.approx([*grid.origin, 0])


def test_kerbs_boxes_poles_and_table_tops_are_obstacles_and_ramps_and_the_robot_are_not():
    def yard(rng):
        route = Driver(1.2).wait(1).straight(14).wait(4).route(rng)
        world = World(rng, route, lambda x, _: np.interp(x, (3, 9), (0, 0.6)))
        world.place(props.box(8, 3, 0.15), (14, 4))
        world.place(props.box(0.5, 0.5, 0.15), (15.3, 0))
        world.place(props.box(1.5, 1, 0.05, lift=0.7), (13, -3))
        world.place(props.pole(rng), (6, -2))
        world.scatter(props.van, (25, 26), 9, 14)
        world.add_mover(props.box(0.1, 0.1, 1.6), route.beside(world.robot_travelled - 0.75, 0.0))  # its mast
        return world

    simulator = Simulator(yard, 4, "none")
    grid = maps(drive(simulator, simulator.rig, keep=lambda _: None)[0])[1]

    def occupied(start, end, across):
        return np.any(
            [
                cells_at(grid, line(start, end) + np.multiply(across, step)) == OCCUPIED
                for step in (-0.1, 0, 0.1)
            ],
            axis=0,
        ).mean()

    assert occupied((10.5, 2.5), (17.5, 2.5), (0, 1)) > 0.95
    assert occupied((15.05, -0.2), (15.05, 0.2), (1, 0)) == 1
    assert occupied((12.3, -2.5), (13.7, -2.5), (0, 1)) > 0.9
    assert occupied((5.7, -2), (6.3, -2), (0, 1)) > 0
    assert (cells_at(grid, np.mgrid[-1:14.5:0.1, -1:1:0.1].reshape(2, -1).T) == FREE).all()


def test_movers_leave_the_map_in_hindsight():
    scores = Scorecard(Simulator("crowd", 504, duration=20)).drive().map_scores()
    assert scores["map_sa"] > 99.5
    assert scores["map_aa"] > 98.5
    assert min(scores["floor_free"], scores["walls_occupied"]) > 99
