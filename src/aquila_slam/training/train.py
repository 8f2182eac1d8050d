"""Train a model from a recipe. The work so far stays in the output folder, so a second call resumes."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property, partial
from pathlib import Path

import torch

from aquila_slam.evaluation.points import LabelScore
from aquila_slam.outputs.atomic import staged
from aquila_slam.segmentation.network import VERSION, Network
from aquila_slam.training.examples import Examples, kept_in, simulate_into
from aquila_slam.training.gan import Crops, Training
from aquila_slam.training.model_file import exported
from aquila_slam.training.recipe import Recipe
from aquila_slam.training.scoring import score

MODEL = "model.onnx"


class Curriculum:
    """A recipe's simulated worlds. The first are for validation, and are never learnt from."""

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        torch.set_num_threads(1)  # as quick as two on a network this small, and the same on every machine
        self.folder = folder.absolute()
        self.cache, self._held_out = self.folder / f"worlds-{VERSION}", recipe.validation_worlds
        self.worlds = range(recipe.validation_worlds + recipe.worlds)

    def simulate(self, pool: Executor, on_world: Callable[[], None] = lambda: None) -> None:
        for _ in pool.map(partial(simulate_into, self.cache), self.worlds):
            on_world()

    @cached_property
    def validation(self) -> Examples:
        return Examples.joined(kept_in(self.cache, world) for world in self.worlds[: self._held_out])

    @cached_property
    def lessons(self) -> Examples:
        return Examples.joined(kept_in(self.cache, world) for world in self.worlds[self._held_out :])

    @cached_property
    def crops(self) -> Crops:
        return Crops(self.lessons)


def train(
    recipe: Recipe, curriculum: Curriculum, folder: Path, on_step: Callable[[], None] = lambda: None
) -> LabelScore:
    """Write the model, and return its score on the validation worlds."""
    checkpoint = (
        folder / f"checkpoint-{hashlib.sha256(recipe.model_dump_json().encode()).hexdigest()[:12]}.pt"
    )
    model = exported(Training(recipe).run(curriculum.crops, checkpoint, on_step), recipe)
    write_model(folder, model)
    return score(Network(model), curriculum.validation)


def write_model(folder: Path, model: bytes) -> None:
    with staged(folder) as staging:
        (staging / MODEL).write_bytes(model)
