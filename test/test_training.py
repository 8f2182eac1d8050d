"""The optimizer, the GAN, the model file, and the commands that use them."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import yaml
from helpers import cluster, command, truths_of

from aquila_slam import Settings, UserError
from aquila_slam.segmentation.network import SHIPPED, Network
from aquila_slam.segmentation.rule import plain_rule
from aquila_slam.simulation.bag_writer import write_simulation
from aquila_slam.simulation.simulator import Simulator
from aquila_slam.training import aquila, gan, tune
from aquila_slam.training.aquila import Hunt, aquila_search, random_search
from aquila_slam.training.examples import MOVING, STATIC, Examples, by_pixel, glimpses, simulated
from aquila_slam.training.gan import Training
from aquila_slam.training.hindsight import SPAN, labelled_in_hindsight
from aquila_slam.training.model_file import exported, imported
from aquila_slam.training.recipe import SHIPPED_RECIPE, Recipe
from aquila_slam.training.scoring import score, score_masks
from aquila_slam.training.train import Curriculum

TINY = Recipe(worlds=1, validation_worlds=1, steps=6, width=8)
SHIFTED = {
    "sphere": lambda x: (x**2).sum(),
    "ridge": lambda x: (np.cumsum(x) ** 2).sum(),
    "rastrigin": lambda x: ((2 * x) ** 2 + 0.3 * (1 - np.cos(4 * np.pi * x))).sum(),
}


@pytest.mark.parametrize("name", SHIFTED)
def test_aquila_beats_random_search_wherever_the_optimum_is(name):
    def cost_found(search, rng):
        optimum = rng.uniform(-0.8, 0.8, 6)

        def costs_of(points):
            return np.array([SHIFTED[name](point - optimum) for point in points])

        return costs_of([search(costs_of, np.zeros(6), 80, rng)])

    def median_cost(search):
        return np.median([cost_found(search, np.random.default_rng(seed)) for seed in range(60)])

    assert median_cost(aquila_search) < 0.9 * median_cost(random_search)


def test_the_moves_come_in_their_phases_within_the_budget_and_the_bounds(monkeypatch):
    moves, tried = [], []
    for move in (Hunt.high_soar, Hunt.contour_flight, Hunt.low_flight, Hunt.walk_and_grab):
        monkeypatch.setattr(
            Hunt, move.__name__, lambda *given, move=move: moves.append(move.__name__) or move(*given)
        )
    aquila_search(lambda x: tried.extend(x) or x.sum(axis=1), np.zeros(3), 93, np.random.default_rng(0))
    assert (set(moves[:60]), set(moves[60:])) == (
        {"high_soar", "contour_flight"},
        {"low_flight", "walk_and_grab"},
    )
    assert len(tried) == 93 and np.abs(tried).max() <= 1
    assert pytest.approx(0.6966, abs=1e-4) == aquila.LEVY_SIGMA


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("training")


@pytest.fixture(scope="module")
def curriculum(folder):
    return Curriculum(TINY, folder)


def test_the_shipped_model_is_small_is_the_recipes_and_beats_the_rule(curriculum):
    assert SHIPPED.stat().st_size < 2e6
    assert imported(SHIPPED)[1] == Recipe.read(SHIPPED_RECIPE)
    # A crowd, an office and an avenue, all held out. On the first two alone, the rule is as good.
    unseen = Examples.joined([curriculum.validation, curriculum.lessons, simulated(2)])
    assert tune.merit(score(Network(), unseen)) > tune.merit(score_masks(unseen.rule, unseen))


def test_it_has_no_seam_in_azimuth(curriculum):
    images = curriculum.validation.channels[-1:]
    assert np.allclose(
        np.roll(Network().scores(images), 222, axis=2),
        Network().scores(np.roll(images, 222, axis=3)),
        atol=1e-3,
    )


def test_a_model_file_holds_its_generator_whole(curriculum):
    images = curriculum.validation.channels[-1:]
    assert np.allclose(
        Network(exported(*imported(SHIPPED))).scores(images), Network().scores(images), atol=1e-5
    )


def test_other_files_are_refused_as_models(tmp_path):
    (tmp_path / "noise.onnx").write_bytes(b"noise")
    for name in ("noise.onnx", "absent.onnx"):
        with pytest.raises(UserError, match="Cannot load the model"):
            Network(tmp_path / name)


def test_the_gan_learns(curriculum):
    recipe = TINY.model_copy(update={"steps": 150, "generator_rate": 1e-2})
    assert (
        score(
            Network(exported(Training(recipe).run(gan.Crops(curriculum.validation)), recipe)),
            curriculum.validation,
        ).scores()["moving_iou"]
        > 60
    )


def test_a_resumed_run_is_the_same_run_and_the_discriminator_has_a_say(curriculum, tmp_path, monkeypatch):
    def weights(recipe=TINY, **options):
        return torch.cat(
            [each.flatten() for each in Training(recipe).run(curriculum.crops, **options).parameters()]
        )

    monkeypatch.setattr(gan, "CHECKPOINT_STEPS", 4)
    whole, steps = weights(checkpoint=tmp_path / "checkpoint.pt"), []
    assert torch.equal(weights(checkpoint=tmp_path / "checkpoint.pt", on_step=lambda: steps.append(1)), whole)
    assert len(steps) == 2
    assert not torch.allclose(weights(TINY.model_copy(update={"network": "generator"})), whole)


def test_a_search_resumes_and_keeps_to_its_latency_limit(curriculum, tmp_path, monkeypatch):
    def search(method, trials, limit=1e3, **options):
        with ThreadPoolExecutor(1) as pool:
            return tune.Search(TINY, curriculum, tmp_path, 2, limit).run(method, trials, pool, **options)

    def interrupt():
        if (tmp_path / "trials.json").read_text().count("merit") == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search("aquila", 5, on_trial=interrupt)
    runs, run = [], Training.run
    monkeypatch.setattr(Training, "run", lambda *given: runs.append(1) or run(*given))
    assert search("aquila", 5) == Recipe.read(tmp_path / "recipe.yaml")
    assert len(runs) == 2
    with pytest.raises(UserError, match="latency limit"):
        search("random", 2, limit=1e-6)


def test_tune_on_a_cluster_and_train_what_it_found(folder, tmp_path):
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(TINY.model_dump()))
    with cluster() as workers:
        options = ("--trials", 4, "--steps", 2, "--latency", 1000, "--cluster", workers.scheduler_address)
        tuned = command("tune", "--recipe", tmp_path / "tiny.yaml", "-o", folder, *options)
    assert tuned.returncode == 0, tuned.stderr
    assert sum("merit" in trial for trial in json.loads((folder / "trials.json").read_text()).values()) == 4
    assert command("train", "--recipe", folder / "recipe.yaml", "-o", folder).returncode == 0
    assert imported(folder / "model.onnx")[1] == Recipe.read(folder / "recipe.yaml")


def test_hindsight_labels_are_true():
    simulator = Simulator("crowd", 602, "none", start=10, duration=8)
    seen, truths = list(glimpses(simulator, simulator.rig, Settings(), plain_rule)), truths_of(simulator)
    ours = np.concatenate([each.truth.ravel() for each in labelled_in_hindsight(seen, every=10)])
    true = np.concatenate(
        [
            by_pixel(truths[n]["class"][seen[n].frame.usable], seen[n].image)
            for n in range(0, len(seen) - SPAN, 10)
        ]
    )
    assert (true[ours == MOVING] == STATIC).mean() < 0.03
    assert (true[ours == STATIC] == MOVING).mean() < 0.003
    assert (ours[true == MOVING] == MOVING).mean() > 0.7


def test_leaves_that_were_called_moving_and_stayed_are_learnt_as_static():
    simulator = Simulator("grove", 510, "none", duration=5.3)
    seen = list(glimpses(simulator, simulator.rig, Settings(), plain_rule))

    def labels(called):
        accused = (each._replace(called=np.full_like(each.called, called)) for each in seen)
        return next(labelled_in_hindsight(accused, every=SPAN)).truth.ravel()

    learnt = (labels(True) == STATIC) & (labels(False) != STATIC)
    assert learnt.sum() > 200 and (labels(True) == MOVING).sum() > 0.8 * (labels(False) == MOVING).sum() > 0


def test_adapting_keeps_the_old_model_if_that_is_better(curriculum, folder, tmp_path):
    write_simulation(Simulator("crowd", 602, "none", start=10, duration=6.5), tmp_path)
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(TINY.model_dump()))
    said = command(
        "train", "--from", tmp_path / "bag", "--recipe", tmp_path / "recipe.yaml", "-o", folder
    ).stdout
    assert said.count("Moving IoU") == 2
    assert ((folder / "model.onnx").read_bytes() == SHIPPED.read_bytes()) == ("old model is better" in said)
    assert Network(folder / "model.onnx").scores(curriculum.validation.channels[:1]).shape == (1, 16, 900)
