"""`train` and `tune`."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from aquila_slam.commands.shared import (
    Assignments,
    Cluster,
    Config,
    Output,
    Topic,
    console,
    print_scores,
    progress,
)
from aquila_slam.core.errors import UserError

if TYPE_CHECKING:
    from aquila_slam.training.recipe import Recipe
    from aquila_slam.training.train import Curriculum

RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="A YAML recipe. The shipped model's unless given.")
]
RecipeSeed = Annotated[int | None, typer.Option(min=0, help="In place of the recipe's.")]
ADAPTING = {"steps": 600, "worlds": 11, "validation_worlds": 1}


def train(
    output: Output = Path("training"),
    recording: Annotated[
        Path | None, typer.Option("--from", metavar="BAG", help="Adapt the model to this recording.")
    ] = None,
    recipe_file: RecipeFile = None,
    seed: RecipeSeed = None,
    config: Config = None,
    assignments: Assignments = None,
    lidar_topic: Topic = None,
) -> None:
    """Train the segmentation network on simulated worlds or, with --from, adapt it to your own recording."""
    recipe = _recipe(recipe_file, seed)
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording
    from aquila_slam.training.adapt import adapt
    from aquila_slam.training.train import MODEL, train

    if recording is None:
        curriculum = _curriculum(recipe, output)
        with progress("Training", recipe.steps) as advance:
            result = train(recipe, curriculum, output, advance)
        print_scores(result.scores())
    else:
        settings = load_settings(config, assignments or (), lidar_topic=lidar_topic)
        bag = open_recording(recording, settings)
        recipe = recipe if recipe_file else recipe.model_copy(update=ADAPTING)
        curriculum = _curriculum(recipe, output)
        with progress("Adapting", recipe.steps) as advance:
            adaptation = adapt(bag, settings, curriculum, recipe.steps, output, advance)
        for when, score in adaptation._asdict().items():
            console.print(f"On the held-out part, against model-labelled hindsight, {when}:")
            print_scores(score.scores())
        console.print(
            "The adapted model is better." if adaptation.improved else "The old model is better, and is kept."
        )
    console.print(f"Use it with: --set model={output / MODEL}")


def tune(
    output: Output = Path("training"),
    recipe_file: RecipeFile = None,
    seed: RecipeSeed = None,
    trials: Annotated[int, typer.Option(min=1, help="Networks to train.")] = 24,
    steps: Annotated[int, typer.Option(min=1, help="For each of them.")] = 300,
    latency: Annotated[
        float, typer.Option(help="Milliseconds that a VLP-16 scan may take on one core.")
    ] = 4.0,
    method: Annotated[Literal["aquila", "random"], typer.Option()] = "aquila",
    agents: Annotated[int, typer.Option(min=2, help="Trials in each round, which run side by side.")] = 3,
    cluster: Cluster = None,
) -> None:
    """Search for a better recipe with the Aquila Optimizer. After an interruption, run it again to resume."""
    recipe = _recipe(recipe_file, seed)
    from aquila_slam.jobs.workers import workers
    from aquila_slam.training.tune import Search

    search = Search(recipe, _curriculum(recipe, output, cluster), output, steps, latency)
    with workers(cluster) as pool, progress("Searching", trials) as advance:
        search.run(method, trials, pool, agents, advance)
    console.print(f"Train the best with: aquila-slam train --recipe {output / 'recipe.yaml'} -o {output}")


def _recipe(file: Path | None, seed: int | None) -> "Recipe":
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise UserError("Training needs PyTorch and ONNX. In the repository, run: pip install '.[train]'")
    from aquila_slam.training.recipe import SHIPPED_RECIPE, Recipe

    recipe = Recipe.read(file or SHIPPED_RECIPE)
    return recipe if seed is None else recipe.model_copy(update={"seed": seed})


def _curriculum(recipe: "Recipe", folder: Path, cluster: str | None = None) -> "Curriculum":
    from aquila_slam.jobs.warm_up import warm_up
    from aquila_slam.jobs.workers import workers
    from aquila_slam.outputs.atomic import staged
    from aquila_slam.training.train import Curriculum

    warm_up("segmentation")
    curriculum = Curriculum(recipe, folder)
    with staged(folder), workers(cluster) as pool, progress("Simulating", len(curriculum.worlds)) as advance:
        curriculum.simulate(pool, advance)
    return curriculum
