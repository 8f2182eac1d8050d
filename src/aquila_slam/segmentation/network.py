"""The trained generator, run through ONNX Runtime."""

from pathlib import Path

import numpy as np

from aquila_slam.core.belief import PLAIN
from aquila_slam.core.errors import UserError
from aquila_slam.core.range_image import RangeImage
from aquila_slam.segmentation.channels import channels
from aquila_slam.segmentation.evidence import Evidence

SHIPPED = Path(__file__).with_name("gan_ao.onnx")
FORMAT_KEY, VERSION = "aquila_slam_segmentation", 2
ROWS = 16


def interleaved(stack: np.ndarray) -> np.ndarray:
    """A denser LiDAR's image as several of 16 beams, each over its whole height, as in training."""
    images = -(-stack.shape[1] // ROWS)
    padded = np.zeros((len(stack), ROWS * images, stack.shape[2]), stack.dtype)
    padded[:, : stack.shape[1]] = stack
    return np.ascontiguousarray(padded.reshape(len(stack), ROWS, images, -1).transpose(2, 0, 1, 3))


class Network:
    """Its threshold is built in: a positive score is a mover."""

    def __init__(self, file: Path | bytes = SHIPPED) -> None:
        import onnxruntime  # large, and three of the four nodes do without it

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            model = file if isinstance(file, bytes) else file.read_bytes()
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no base
            cause = getattr(error, "strerror", "it is not an ONNX model")
            raise UserError(
                f"Cannot load the model {file!s}: {cause}. Give one that aquila-slam train wrote."
            ) from None
        version = self._session.get_modelmeta().custom_metadata_map.get(FORMAT_KEY)
        if version not in map(str, range(1, VERSION + 1)):
            remedy = "Upgrade aquila-slam to use it." if version else "Give one that aquila-slam train wrote."
            raise UserError(f"{file!s} is no segmentation model of format version 1 to {VERSION}. {remedy}")
        self._channels = self._session.get_inputs()[0].shape[1]

    def scores(self, images: np.ndarray) -> np.ndarray:
        known = images[:, None, : self._channels]
        return np.concatenate([self._session.run(None, {"channels": image})[0] for image in known])

    def __call__(self, evidence: Evidence, image: RangeImage) -> np.ndarray:
        """The log-odds that each pixel moves."""
        stack = channels(evidence, image)
        scores = self.scores(interleaved(stack)).transpose(1, 0, 2).ravel()[: image.range.size]
        return np.where(image.range.ravel() > 0, scores, -PLAIN)
