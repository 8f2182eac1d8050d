"""calibration.yaml: written by every run with a radar, and read by later ones."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from aquila_slam.core.calibration import BY_EYE, Calibration, Unknown, mounted_at
from aquila_slam.core.errors import UserError
from aquila_slam.core.settings import read_yaml, validated

VERSION = 1
NAMES = [unknown.name.lower() for unknown in Unknown]
SIGN_NAMES = {1.0: "as reported", -1.0: "reversed", 0.0: "unchecked"}
MANOEUVRES = {
    "x": "Drive through some turns, or turn on the spot.",
    "y": "Drive through some turns, or turn on the spot.",
    "z": "No driving on level ground reveals it. Measure it.",
    "yaw": "Drive for half a minute past walls, poles or parked cars.",
    "delay": "Start and stop briskly, a few times.",
}
Name = Literal["x", "y", "z", "yaw", "delay"]
Sign = Literal["as reported", "reversed", "unchecked"]


class Radar(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    x: float = Field(ge=-50, le=50)
    y: float = Field(ge=-50, le=50)
    z: float = Field(ge=-50, le=50)
    yaw: float = Field(ge=-6.3, le=6.3)  # so that most angles in degrees are refused
    delay: float = 0.0


class CalibrationFile(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    version: int = VERSION
    radar: dict[str, Any]
    uncertainty: dict[Name, PositiveFloat] = {}
    estimated: list[Name] = []
    not_revealed: dict[Name, str] = {}
    azimuth_sign: Sign = "unchecked"
    doppler_sign: Sign = "unchecked"
    agrees_with_lidar: bool = True


def described(calibration: Calibration) -> CalibrationFile:
    x, y, z = calibration.T_lidar_radar[:3, 3].round(4).tolist()
    estimated = [name for name, known in zip(NAMES, calibration.estimated, strict=True) if known]
    return CalibrationFile.model_validate(
        {
            "radar": {
                "x": x,
                "y": y,
                "z": z,
                "yaw": round(calibration.yaw, 6),
                "delay": round(float(calibration.delay), 5),
            },
            "uncertainty": dict(zip(NAMES, calibration.deviations.round(6).tolist(), strict=True)),
            "estimated": estimated,
            "not_revealed": {name: text for name, text in MANOEUVRES.items() if name not in estimated},
            "azimuth_sign": SIGN_NAMES[calibration.signs[0]],
            "doppler_sign": SIGN_NAMES[calibration.signs[1]],
            "agrees_with_lidar": calibration.trusted,
        }
    )


def write_calibration(file: Path, calibration: Calibration) -> None:
    heading = (
        "# The radar in the LiDAR's frame: metres, radians, seconds. Uncertainties are standard deviations.\n"
    )
    file.write_text(heading + yaml.safe_dump(described(calibration).model_dump(), sort_keys=False))


def read_calibration(file: Path, stated_mount: np.ndarray | None) -> Calibration:
    """`file` may be the folder of an earlier run."""
    values = read_yaml(file := file / "calibration.yaml" if file.is_dir() else file)
    if str(values.get("version", VERSION)) != str(VERSION):
        raise UserError(f"{file} has format version {values['version']}. Upgrade aquila-slam to read it.")
    try:
        stored = validated(CalibrationFile, values)
        radar = validated(Radar, stored.radar)
    except UserError as error:
        raise UserError(f"In {file}: {error}") from None
    signs = {name: sign for sign, name in SIGN_NAMES.items()}
    uncertainty = dict(zip(NAMES, BY_EYE, strict=True))
    return Calibration(
        mounted_at(radar.x, radar.y, radar.z, radar.yaw, stated_mount),
        radar.delay,
        np.array([stored.uncertainty.get(name, by_eye) for name, by_eye in uncertainty.items()]),  # type: ignore[call-overload]
        estimated=np.isin(NAMES, stored.estimated),
        signs=np.array([signs[stored.azimuth_sign], signs[stored.doppler_sign]]),
    )
