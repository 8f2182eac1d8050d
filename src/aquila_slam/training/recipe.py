"""Everything that decides what a training run makes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from aquila_slam.core.settings import read_yaml, validated

SHIPPED_RECIPE = Path(__file__).with_name("recipe.yaml")


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seed: int = Field(default=0, ge=0)
    worlds: int = Field(default=207, ge=1)  # to learn from
    validation_worlds: int = Field(default=46, ge=1)
    steps: int = Field(default=6000, ge=1)
    network: Literal["gan", "generator", "per-pixel"] = "gan"
    # What the discriminator is shown and asked: see docs/training.md.
    critique: Literal["soft", "hard", "features"] = "soft"
    generator_rate: float = Field(default=8e-3, gt=0)
    discriminator_rate: float = Field(default=1e-3, gt=0)
    gamma: float = Field(default=100.0, gt=0)  # the weight of the cross-entropy, beside the adversarial loss
    moving_weight: float = Field(default=1.0, gt=0)  # of a moving pixel, beside a static one
    width: int = Field(default=16, ge=4, le=128)
    threshold: float = Field(default=0.5, gt=0, lt=1)

    @staticmethod
    def read(file: Path) -> "Recipe":
        return validated(Recipe, read_yaml(file))
