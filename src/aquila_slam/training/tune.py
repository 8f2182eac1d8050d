"""Search a recipe's six settings for the best validation score under a latency limit."""

import json
from collections.abc import Callable
from concurrent.futures import Executor, as_completed
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import yaml

from aquila_slam.core.errors import UserError
from aquila_slam.evaluation.points import LabelScore
from aquila_slam.outputs.atomic import staged
from aquila_slam.segmentation.network import Network
from aquila_slam.training.aquila import aquila_search, random_search
from aquila_slam.training.gan import Training
from aquila_slam.training.model_file import exported
from aquila_slam.training.recipe import Recipe
from aquila_slam.training.scoring import latency, score
from aquila_slam.training.train import Curriculum

METHODS = {"aquila": aquila_search, "random": random_search}
# The factor by which each may stray from the recipe's value. For the threshold, it applies to the odds.
REACH = {
    "generator_rate": 6.0,
    "discriminator_rate": 10.0,
    "gamma": 10.0,
    "moving_weight": 4.0,
    "width": 2.0,
    "threshold": 4.0,
}
FALSE_ALARM = 5.0  # points of IoU lost for each percent of static pixels called moving
TOO_SLOW = 1000.0  # a cost
_ONE_AT_A_TIME = Lock()  # the threads of a Dask worker would share PyTorch's seed


def merit(result: LabelScore) -> float:
    """IoU alone would forgive false alarms wherever much moves."""
    scores = result.scores()
    return (scores["moving_iou"] or 0.0) - FALSE_ALARM * (scores["static_called_moving"] or 0.0)


def recipe_at(point: np.ndarray, centre: Recipe) -> Recipe:
    values = centre.model_dump(include=set(REACH)) | {"threshold": centre.threshold / (1 - centre.threshold)}
    values = {name: values[name] * REACH[name] ** place for name, place in zip(REACH, point, strict=True)}
    values["threshold"] /= 1 + values["threshold"]
    rounded = {name: float(f"{value:.3g}") for name, value in values.items()}
    width = 8 * max(round(values["width"] / 8), 1)  # as vector units want
    return centre.model_copy(update=rounded | {"width": width})


@lru_cache(maxsize=1)
def _curriculum(worlds: int, validation_worlds: int, folder: Path) -> Curriculum:
    """A worker reads the worlds once, for all of its trials."""
    return Curriculum(Recipe(worlds=worlds, validation_worlds=validation_worlds), folder)


def _merit_of(recipe: Recipe, folder: Path) -> float:
    with _ONE_AT_A_TIME:
        curriculum = _curriculum(recipe.worlds, recipe.validation_worlds, folder)
        model = exported(Training(recipe).run(curriculum.crops), recipe)
        return merit(score(Network(model), curriculum.validation))


class Search:
    """Each trial's result is kept. The search is seeded, so a second run retraces them at once."""

    def __init__(
        self, centre: Recipe, curriculum: Curriculum, folder: Path, steps: int, latency_limit: float
    ) -> None:
        self._centre, self._curriculum, self._folder = centre, curriculum, folder
        self._steps, self._latency_limit = steps, latency_limit
        file = folder / "trials.json"
        self.trials: dict[str, dict[str, float]] = json.loads(file.read_bytes()) if file.exists() else {}

    def run(
        self,
        method: str,
        trials: int,
        pool: Executor,
        agents: int = 3,
        on_trial: Callable[[], None] = lambda: None,
    ) -> Recipe:
        """Also writes the best recipe to the folder."""

        def costs_of(points: np.ndarray) -> np.ndarray:
            recipes = [recipe_at(point, self._centre) for point in points]
            return np.array([self._cost(result) for result in self._tried(recipes, pool, on_trial)])

        rng = np.random.default_rng(self._centre.seed)
        best = recipe_at(METHODS[method](costs_of, np.zeros(len(REACH)), trials, rng, agents), self._centre)
        (result,) = self._tried([best], pool, lambda: None)
        if result["ms"] > self._latency_limit:
            raise UserError(f"The fastest network took {result['ms']:.1f} ms. Raise the latency limit.")
        self._write("recipe.yaml", yaml.safe_dump(best.model_dump(), sort_keys=False))
        return best

    def _cost(self, result: dict[str, float]) -> float:
        return TOO_SLOW + result["ms"] if result["ms"] > self._latency_limit else -result["merit"]

    def _tried(
        self, recipes: list[Recipe], pool: Executor, on_trial: Callable[[], None]
    ) -> list[dict[str, float]]:
        """Latency is timed here, while the workers are idle, and only what is quick enough is trained."""
        brief = [recipe.model_copy(update={"steps": self._steps}) for recipe in recipes]
        for recipe in brief:
            if (key := recipe.model_dump_json()) not in self.trials:
                self.trials[key] = {"ms": latency(Network(exported(Training(recipe).generator, recipe)))}
        results = [self.trials[recipe.model_dump_json()] for recipe in brief]
        jobs = {
            pool.submit(_merit_of, recipe, self._curriculum.folder): result
            for recipe, result in zip(brief, results, strict=True)
            if "merit" not in result and result["ms"] <= self._latency_limit
        }
        for _ in range(len(results) - len(jobs)):
            on_trial()
        for job in as_completed(jobs):
            jobs[job]["merit"] = job.result()
            self._write("trials.json", json.dumps(self.trials, indent=1))
            on_trial()
        return results

    def _write(self, name: str, text: str) -> None:
        with staged(self._folder) as staging:
            (staging / name).write_text(text)
