"""Draw docs/before-and-after.png from the demo's drive. It needs Matplotlib."""

import matplotlib.pyplot as plt
import numpy as np

from aquila_slam import Pipeline
from aquila_slam.commands.mapping import DEMO_SECONDS
from aquila_slam.core import se3
from aquila_slam.mapping.points import compose_points
from aquila_slam.simulation.simulator import Simulator

simulator = Simulator("crowd", duration=DEMO_SECONDS)
pipeline = Pipeline(simulator.rig)
scans = [
    se3.apply(result.estimate.motion.pose, result.scan.deskewed[::3].copy())
    for _, result in pipeline.stream(simulator)
]
maps = {"Every scan": scans, "aquila_slam": [tile[:, :3] for tile in compose_points(pipeline.mapper.atlas())]}
EYE = se3.from_parts((0, 0, 0), (-1.0, 0, 0)) @ se3.from_parts((0, 0, 0), (0, 0, 2.75))

figure, panels = plt.subplots(1, 2, figsize=(12, 3.8), layout="constrained")
for panel, (title, clouds) in zip(panels, maps.items(), strict=True):
    xyz = np.concatenate(clouds) - (20.0, 0.0, 0.0)
    across, up, toward = se3.apply(EYE, xyz).T
    order = np.argsort(toward)
    panel.scatter(across[order], up[order], 1.2, xyz[order, 2], cmap="turbo", vmin=-1.5, vmax=5, linewidths=0)
    panel.set(
        title=title, xlim=(-26, 26), ylim=(-14, 16), aspect=1, xticks=[], yticks=[], facecolor="#14171c"
    )
figure.savefig("docs/before-and-after.png", dpi=110)
