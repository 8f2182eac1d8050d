"""Search a recipe's six settings for the best validation score under a latency limit."""

import json
from collections.abc import Callable
from pathlib import Path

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
FALSE_ALARM = 20.0  # points of IoU lost for each percent of static pixels called moving
TOO_SLOW = 1000.0  # a cost


def merit(result: LabelScore) -> float:
    """The tracker makes up for a mover that is missed, but nothing undoes a false one."""
    scores = result.scores()
    return (scores["moving_iou"] or 0.0) - FALSE_ALARM * (scores["static_called_moving"] or 0.0)


def recipe_at(point: np.ndarray, centre: Recipe) -> Recipe:
    values = {name: getattr(centre, name) for name in REACH} | {
        "threshold": centre.threshold / (1 - centre.threshold)
    }
    values = {
        name: value * REACH[name] ** place for (name, value), place in zip(values.items(), point, strict=True)
    }
    values["threshold"] /= 1 + values["threshold"]
    rounded = {name: float(f"{value:.3g}") for name, value in values.items()}
    return centre.model_copy(
        update=rounded | {"width": 8 * max(round(values["width"] / 8), 1)}
    )  # as vector units want


class Search:
    """Each trial's result is kept. The search is seeded, so a second run retraces them at once."""

    def __init__(
        self, centre: Recipe, curriculum: Curriculum, folder: Path, steps: int, latency_limit: float
    ) -> None:
        self._centre, self._curriculum, self._folder = centre, curriculum, folder
        self._steps, self._latency_limit = steps, latency_limit
        file = folder / "trials.json"
        self.trials: dict[str, dict[str, float]] = json.loads(file.read_bytes()) if file.exists() else {}

    def run(self, method: str, trials: int, on_trial: Callable[[], None] = lambda: None) -> Recipe:
        """Also writes the best recipe to the folder."""

        def cost(point: np.ndarray) -> float:
            result = self._trial(recipe_at(point, self._centre))
            on_trial()
            return TOO_SLOW + result["ms"] if result["ms"] > self._latency_limit else -result["merit"]

        point = METHODS[method](cost, np.zeros(len(REACH)), trials, np.random.default_rng(self._centre.seed))
        best = recipe_at(point, self._centre)
        if (fastest := self._trial(best)["ms"]) > self._latency_limit:
            raise UserError(f"The fastest network took {fastest:.1f} ms. Raise the latency limit.")
        self._write("recipe.yaml", yaml.safe_dump(best.model_dump(), sort_keys=False))
        return best

    def _trial(self, recipe: Recipe) -> dict[str, float]:
        recipe, validation = recipe.model_copy(update={"steps": self._steps}), self._curriculum.validation
        if (key := recipe.model_dump_json()) not in self.trials:
            self.trials[key] = {
                "ms": latency(Network(exported(Training(recipe).generator, recipe)), validation)
            }
        result = self.trials[key]
        if "merit" not in result and result["ms"] <= self._latency_limit:
            model = exported(Training(recipe).run(self._curriculum.crops), recipe)
            result["merit"] = merit(score(Network(model), validation))
        self._write("trials.json", json.dumps(self.trials, indent=1))
        return result

    def _write(self, name: str, text: str) -> None:
        with staged(self._folder) as staging:
            (staging / name).write_text(text)
