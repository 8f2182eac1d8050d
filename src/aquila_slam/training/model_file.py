"""A generator as an ONNX file, and back."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import nn

from aquila_slam.core.errors import UserError
from aquila_slam.core.range_image import COLUMNS
from aquila_slam.segmentation.channels import CHANNELS
from aquila_slam.segmentation.network import FORMAT_KEY, ROWS, VERSION
from aquila_slam.training.networks import Deployed, Generator
from aquila_slam.training.recipe import Recipe

STEM = "generator.stem.0.weight"


def exported(generator: nn.Module, recipe: Recipe) -> bytes:
    """The weights keep their names and are not folded, so that training can go on from the file."""
    stream, blank = io.BytesIO(), torch.zeros((1, CHANNELS, ROWS, COLUMNS), dtype=torch.int8)
    # The tracing exporter is deprecated, but needs no further package.
    with warnings.catch_warnings(action="ignore"):
        deployed = Deployed(generator, recipe.threshold).eval()
        torch.onnx.export(
            deployed,
            (blank,),
            stream,
            input_names=["channels"],
            do_constant_folding=False,
            dynamo=False,
            training=torch.onnx.TrainingMode.PRESERVE,
        )
    model = onnx.load_from_string(stream.getvalue())
    onnx.helper.set_model_props(model, {FORMAT_KEY: str(VERSION), "recipe": recipe.model_dump_json()})
    return model.SerializeToString()


def imported(file: Path) -> tuple[nn.Module, Recipe]:
    model = onnx.load_from_string(file.read_bytes())
    try:
        recipe = Recipe.model_validate_json({each.key: each.value for each in model.metadata_props}["recipe"])
        weights = {each.name: torch.tensor(numpy_helper.to_array(each)) for each in model.graph.initializer}
        stem = weights[STEM]  # an earlier version's model starts out blind to the later channels
        weights[STEM] = nn.functional.pad(stem, (0, 0, 0, 0, 0, CHANNELS - stem.shape[1]))
        generator = Generator(recipe.width)
        generator.load_state_dict({name.removeprefix("generator."): value for name, value in weights.items()})
    except (KeyError, ValueError, RuntimeError):
        raise UserError(
            f"{file} cannot be trained further. Give a model that aquila-slam train wrote."
        ) from None
    return generator.eval(), recipe
