"""The generator, the discriminator that judges its masks, and a per-pixel baseline."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aquila_slam.segmentation.channels import CHANNELS, FULL_SCALE

MARGIN = 30  # columns by which the image is wrapped round at each end: more than the generator can see


def _layer(given: int, made: int, size: tuple[int, int], stride: tuple[int, int] = (1, 1)) -> nn.Sequential:
    padding = ((size[0] - stride[0] + 1) // 2, (size[1] - stride[1] + 1) // 2)
    return nn.Sequential(
        nn.Conv2d(given, made, size, stride, padding, bias=False), nn.BatchNorm2d(made), nn.ReLU()
    )


class Generator(nn.Module):
    """A small U-Net. It narrows faster than it flattens, since columns are five times as dense as beams."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = _layer(CHANNELS, width, (1, 1))
        self.near = nn.Sequential(_layer(width, width, (1, 3), (1, 3)), _layer(width, width, (3, 3)))
        self.far = nn.Sequential(
            _layer(width, 2 * width, (2, 2), (2, 2)),
            _layer(2 * width, 2 * width, (3, 3)),
            _layer(2 * width, width, (3, 3)),
        )
        self.merge = _layer(width, width, (3, 1))
        self.head = nn.Sequential(_layer(width, 8, (1, 1)), nn.Conv2d(8, 1, 1))

    def forward(self, channels: Tensor) -> Tensor:
        """Logits, for images whose width is a multiple of six."""
        fine = self.stem(channels)
        near = self.near(fine)
        near = self.merge(near + functional.interpolate(self.far(near), scale_factor=(2, 2)))
        return self.head(fine + functional.interpolate(near, scale_factor=(1, 3)))


def per_pixel(width: int) -> nn.Module:
    return nn.Sequential(
        _layer(CHANNELS, 2 * width, (1, 1)), _layer(2 * width, 2 * width, (1, 1)), nn.Conv2d(2 * width, 1, 1)
    )


class Discriminator(nn.Module):
    """Says of each patch whether its mask is the true one, given the evidence."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        norm = nn.utils.parametrizations.spectral_norm
        self.layers = nn.Sequential(
            norm(nn.Conv2d(CHANNELS + 1, width, (1, 3), (1, 3))),
            nn.LeakyReLU(0.2),
            norm(nn.Conv2d(width, 2 * width, 4, 2, 1)),
            nn.LeakyReLU(0.2),
            norm(nn.Conv2d(2 * width, 1, 3, padding=1)),
        )

    def forward(self, channels: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Its verdicts, and the features that they rest on."""
        features = self.layers[:-1](torch.cat([channels, 4.0 * mask], dim=1))
        return self.layers[-1](features), features


class Deployed(nn.Module):
    """From bytes to scores that are positive for movers, on a full circle."""

    def __init__(self, generator: nn.Module, threshold: float) -> None:
        super().__init__()
        self.generator, self.logit = generator, torch.logit(torch.tensor(threshold)).item()

    def forward(self, channels: Tensor) -> Tensor:
        wrapped = torch.cat([channels[..., -MARGIN:], channels, channels[..., :MARGIN]], dim=3)
        return self.generator(wrapped.float() / FULL_SCALE)[:, 0, :, MARGIN:-MARGIN] - self.logit
