"""Adapt a model to the user's own robot and site, from one recording and no labelling."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import Settings
from aquila_slam.evaluation.points import LabelScore
from aquila_slam.inputs.recording import Recording
from aquila_slam.segmentation.network import SHIPPED, Network
from aquila_slam.training.examples import Examples, glimpses
from aquila_slam.training.gan import Crops, Training
from aquila_slam.training.hindsight import SPAN, labelled_in_hindsight
from aquila_slam.training.model_file import exported, imported
from aquila_slam.training.scoring import score
from aquila_slam.training.train import Curriculum, write_model
from aquila_slam.training.tune import merit

MOST_SCANS = 400  # that are labelled, spread over the recording
FEWEST_SCANS = 10
HELD_OUT = 0.3  # of the recording, at its end
GENTLENESS = 0.1  # of the learning rates


class Adaptation(NamedTuple):
    """Scores on the held-out part, against its hindsight labels."""

    before: LabelScore
    after: LabelScore

    @property
    def improved(self) -> bool:
        return merit(self.after) > merit(self.before)


def adapt(
    recording: Recording,
    settings: Settings,
    curriculum: Curriculum,
    steps: int,
    folder: Path,
    on_step: Callable[[], None] = lambda: None,
) -> Adaptation:
    """Write the better of the old model and the new. Simulated worlds keep it from forgetting the rest."""
    file = Path(settings.model).expanduser() if settings.model else SHIPPED
    old = Network(file)
    generator, recipe = imported(file)
    seen = glimpses(recording, recording.rig, settings, old)
    scans = list(labelled_in_hindsight(seen, every=recording.scan_count // MOST_SCANS + 1))
    if len(scans) < FEWEST_SCANS:
        raise UserError(
            f"That recording is too short to learn from. Give one of {SPAN + FEWEST_SCANS} scans or more."
        )
    split = round(len(scans) * (1 - HELD_OUT))
    held_out = Examples.joined(scans[split:])
    rates = {name: GENTLENESS * getattr(recipe, name) for name in ("generator_rate", "discriminator_rate")}
    training = Training(recipe.model_copy(update=rates | {"steps": steps}), generator)
    model = exported(
        training.run(Crops(Examples.joined([*scans[:split], curriculum.lessons])), on_step=on_step), recipe
    )
    result = Adaptation(score(old, held_out), score(Network(model), held_out))
    write_model(folder, model if result.improved else file.read_bytes())
    return result
