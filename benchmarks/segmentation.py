"""What each part of GAN-AO adds, over several seeds. See docs/training.md."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

from aquila_slam.jobs.workers import workers
from aquila_slam.segmentation.network import Network
from aquila_slam.training.examples import Examples, kept_in
from aquila_slam.training.gan import Training
from aquila_slam.training.model_file import exported
from aquila_slam.training.recipe import Recipe
from aquila_slam.training.scoring import latency, score, score_masks
from aquila_slam.training.train import Curriculum
from aquila_slam.training.tune import Search, merit

TEST_WORLDS = range(1311, 1334)  # that neither training nor the search has seen
HEADINGS = [
    "IoU",
    "Precision",
    "Recall",
    "Static called moving, %",
    "Accuracy",
    "Balanced accuracy",
    "Merit",
    "ms",
]


def figures(result, milliseconds):
    scores, right = result.scores(), result.found + result.static - result.false
    accuracy = 100 * right / (result.found + result.missed + result.static)
    balanced = (scores["moving_recall"] + 100 - scores["static_called_moving"]) / 2
    return [*scores.values(), accuracy, balanced, merit(result), milliseconds]


def contenders(curriculum, pool, arguments):
    """Each search runs once. What it finds is trained on other seeds, so that its luck does not count."""
    centre = Recipe(steps=arguments.steps)
    for name, method in (("GAN-AO", "aquila"), ("GAN, random search", "random")):
        search = Search(centre, curriculum, arguments.folder / method, arguments.trial_steps, np.inf)
        yield name, search.run(method, arguments.trials, pool)
    yield "GAN", centre
    yield "Generator alone", centre.model_copy(update={"network": "generator"})
    yield "Per-pixel MLP", centre.model_copy(update={"network": "per-pixel"})
    yield "GAN, gamma 10", centre.model_copy(update={"gamma": 10.0})
    for critique in ("hard", "features"):
        yield f"GAN, gamma 10, {critique}", centre.model_copy(update={"gamma": 10.0, "critique": critique})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cache/training"))
    for name, default in (("seeds", 3), ("steps", 700), ("trials", 36), ("trial-steps", 300)):
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments = parser.parse_args()
    curriculum, file = Curriculum(Recipe(), arguments.folder), arguments.folder / "results.json"
    results = json.loads(file.read_text()) if file.exists() else {}
    with workers(None) as pool:
        curriculum.simulate(pool)
        test = Examples.joined(pool.map(partial(kept_in, curriculum.cache), TEST_WORLDS))
        for name, found in contenders(curriculum, pool, arguments):
            for seed in range(1, 1 + arguments.seeds):
                if str(seed) not in results.setdefault(name, {}):
                    recipe = found.model_copy(update={"seed": seed})
                    network = Network(exported(Training(recipe).run(curriculum.crops), recipe))
                    results[name][str(seed)] = figures(score(network, test), latency(network))
                    file.write_text(json.dumps(results))
    rows = {"Plain rule": [figures(score_masks(test.rule, test), np.nan)]} | {
        name: list(each.values()) for name, each in results.items()
    }
    rows["The shipped model"] = [figures(score(Network(), test), latency(Network()))]
    print(f"| Method | {' | '.join(HEADINGS)} |\n|{'---|' * (len(HEADINGS) + 1)}")
    for name, runs in rows.items():
        cells = (
            f"{np.mean(each):.2f}" + f" ± {np.std(each):.2f}" * (len(runs) > 1) for each in np.transpose(runs)
        )
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
