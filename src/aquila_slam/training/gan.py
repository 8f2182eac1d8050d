"""Train the generator against its discriminator, on the loss GAN + gamma * BCE."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus

from aquila_slam.core.range_image import COLUMNS
from aquila_slam.segmentation.channels import CHANNELS, FULL_SCALE, Channel
from aquila_slam.training.examples import MOVING, UNSURE, Examples
from aquila_slam.training.networks import Discriminator, Generator, per_pixel
from aquila_slam.training.recipe import Recipe

BATCH, CROP = 16, 96  # columns
JUDGED = 4  # crops of each batch that the discriminator sees
HARD_SHARE = 0.7  # of crops, centred where the signs of motion mislead
FEATURE_WEIGHT = 30.0
CHECKPOINT_STEPS = 500
MIRRORED = list(range(CHANNELS))
MIRRORED[Channel.STEP_LEFT], MIRRORED[Channel.STEP_RIGHT] = Channel.STEP_RIGHT, Channel.STEP_LEFT


def _evident(channels: np.ndarray) -> np.ndarray:
    """The pixels that show some sign of motion, true or not."""

    def above(channel: int, share: float) -> np.ndarray:
        return channels[:, channel] > share * FULL_SCALE

    evident = above(Channel.ARRIVED, 0) | above(Channel.OBJECT_ARRIVED, 0.55) | above(Channel.VACATED, 0.4)
    evident |= above(Channel.OBJECT_LEADING, 0.25) | above(Channel.OBJECT_TRAILING, 0.25)
    small = ~above(Channel.OBJECT_SIZE, 0.38)
    evident |= small & (above(Channel.OBJECT_ARRIVED, 0.2) | above(Channel.DOPPLER_MOVING, 0.5))
    evident[:, :-1] |= evident[:, 1:] & (channels[:, Channel.SURFACE, :-1] < 0)  # feet
    return evident


class Crops:
    """Most of any scan is easy, so most crops are taken where something is not."""

    def __init__(self, examples: Examples) -> None:
        # Asked for movers that show no sign of it, a network guesses by shape, and takes a wall for a bus.
        evident, moving = _evident(examples.channels), examples.truth == MOVING
        self._examples = examples._replace(truth=np.where(moving & ~evident, np.int8(UNSURE), examples.truth))
        mistakes = np.where(
            moving, evident & ~examples.rule, (evident | examples.rule) & (examples.truth != UNSURE)
        )
        difficulty = np.sqrt(mistakes.sum(axis=1, dtype=np.float32)).ravel().astype(float)
        chance = HARD_SHARE * difficulty / max(difficulty.sum(), 1.0) + (1 - HARD_SHARE) / len(difficulty)
        self._cumulative = np.cumsum(chance / chance.sum())

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Half of them are mirrored."""
        images, columns = np.divmod(np.searchsorted(self._cumulative[:-1], rng.random(BATCH)), COLUMNS)
        starts = np.clip(columns - rng.integers(CROP, size=BATCH), 0, COLUMNS - CROP)
        channels, truths = (
            torch.from_numpy(sliding_window_view(field, CROP, axis=-1)[images, ..., starts, :])
            for field in self._examples[:2]
        )
        channels[::2], truths[::2] = channels[::2, MIRRORED].flip(-1), truths[::2].flip(-1)
        return channels.contiguous(memory_format=torch.channels_last).float() / FULL_SCALE, truths[:, None]


class Training:
    """Each step's batch depends on the seed and the step alone, so a resumed run is the same run."""

    def __init__(self, recipe: Recipe, generator: nn.Module | None = None) -> None:
        torch.manual_seed(recipe.seed)
        self._recipe, self._step = recipe, 0
        make = per_pixel if recipe.network == "per-pixel" else Generator
        self.generator, self._discriminator = generator or make(recipe.width), Discriminator()
        for network in (self.generator, self._discriminator):
            network.to(memory_format=torch.channels_last)
        self._optimizers = [
            torch.optim.Adam(network.parameters(), betas=betas, fused=True)
            for network, betas in ((self.generator, (0.9, 0.99)), (self._discriminator, (0.5, 0.99)))
        ]

    def run(
        self, crops: Crops, checkpoint: Path | None = None, on_step: Callable[[], None] = lambda: None
    ) -> nn.Module:
        recipe, parts = self._recipe, [self.generator, self._discriminator, *self._optimizers]
        if checkpoint and checkpoint.exists():
            self._step, states = torch.load(checkpoint, weights_only=True)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        self.generator.train()
        while self._step < recipe.steps:
            pace = min((self._step + 1) / (0.05 * recipe.steps), 1 - self._step / recipe.steps)
            for optimizer, rate in zip(
                self._optimizers, (recipe.generator_rate, recipe.discriminator_rate), strict=True
            ):
                optimizer.param_groups[0]["lr"] = rate * pace
            self._learn(*crops.batch(np.random.default_rng([recipe.seed, self._step])))
            self._step += 1
            on_step()
            if checkpoint and self._step % CHECKPOINT_STEPS == 0:
                torch.save(
                    (self._step, [part.state_dict() for part in parts]), checkpoint.with_suffix(".part")
                )
                checkpoint.with_suffix(".part").replace(checkpoint)
        return self.generator.eval()

    def _learn(self, channels: Tensor, truth: Tensor) -> None:
        known, moving = (truth != UNSURE).float(), (truth == MOVING).float()
        logits = self.generator(channels)
        loss = cross_entropy(logits, moving, known * (1 + (self._recipe.moving_weight - 1) * moving))
        if self._recipe.network == "gan":
            judged = slice(JUDGED)
            made = (torch.sigmoid(logits) * known)[judged]
            loss = self._adversarial_loss(channels[judged], moving[judged], made) + self._recipe.gamma * loss
        _descend(self._optimizers[0], loss)

    def _adversarial_loss(self, evidence: Tensor, true: Tensor, made: Tensor) -> Tensor:
        """The generator's, after a step of the discriminator."""
        if self._recipe.critique != "soft":  # or any grey gives a mask away, right or wrong
            made = made + (made.round() - made).detach()
        evidence = evidence.repeat(2, 1, 1, 1)
        of_true, of_made = self._discriminator(evidence, torch.cat([true, made.detach()]))[0].chunk(2)
        _descend(self._optimizers[1], softplus(-of_true).mean() + softplus(of_made).mean())
        if self._recipe.critique == "features":
            of_true, of_made = self._discriminator(evidence, torch.cat([true, made]))[1].chunk(2)
            return FEATURE_WEIGHT * (of_true - of_made).abs().mean()
        # -log D has the fixed point of log(1 - D), and keeps its slope while D is winning.
        return softplus(-self._discriminator(evidence[: len(made)], made)[0]).mean()


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
