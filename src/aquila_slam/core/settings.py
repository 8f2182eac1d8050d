"""Every setting, declared once: for YAML files, the command line and the docs."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from aquila_slam.core.errors import UserError

NODE_NAMES = ("**", "*", "sync_node", "segmentation_node", "doppler_node", "mapping_node")


class Settings(BaseModel):
    """Lengths are in metres, times in seconds and angles in radians."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    lidar_topic: str = Field(
        default="", description="The LiDAR's topic. Empty: a bag's only one, or `/velodyne_points` live."
    )
    radar_topic: str = Field(default="", description="The radar's topic. Empty: the only one.")
    use_radar: bool = Field(default=True, description="Whether to use the radar, where there is one.")
    base_frame: str = Field(default="base_link", description="The frame whose first pose is the map frame.")
    lidar_mount: tuple[float, float, float, float, float, float] | None = Field(
        default=None,
        description="The LiDAR's `[x, y, z, roll, pitch, yaw]` in `base_frame`. Unset: from `/tf_static`.",
    )
    radar_mount: tuple[float, float, float, float] | None = Field(
        default=None, description="The radar's `[x, y, z, yaw]` in the LiDAR frame. Unset: from `/tf_static`."
    )
    radar_frame: str = Field(
        default="",
        description="The radar's frame in tf. Empty: its messages', or the only one named like a radar.",
    )
    calibration: str = Field(
        default="", description="A `calibration.yaml` to start from, in place of tf and `radar_mount`."
    )
    wheel_topic: str = Field(
        default="", description="Wheel odometry's topic, or `none`. Empty: `odom`, or the only one."
    )
    imu_topic: str = Field(
        default="", description="The IMU's topic, or `none`. Empty: `imu`, or the only one."
    )
    gnss_topic: str = Field(
        default="", description="The GNSS receiver's topic, or `none`. Empty: `fix`, or the only one."
    )
    footprint: tuple[float, float, float, float] | None = Field(
        default=None,
        description="The robot's `[back, front, right, left]` in `base_frame`. Points within are unusable.",
    )
    map: str = Field(default="", description="An earlier run's folder, to localise in.")
    extend: bool = Field(default=False, description="Whether to go on mapping in that map.")
    max_change: float = Field(
        default=0.07, gt=0, le=1, description="If a larger share of a saved map is gone, it is another place."
    )
    initial_pose: tuple[float, float, float] | None = Field(
        default=None,
        description="Roughly the robot's first `[x, y, yaw]` in that map, where places look alike.",
    )
    rate: float = Field(default=10.0, ge=1, le=100, description="Scans a second, for files without stamps.")
    min_range: float = Field(default=0.5, ge=0.05, description="Nearer points are unusable.")
    max_range: float = Field(default=120.0, le=500, description="Farther points are unusable.")
    max_speed: float = Field(
        default=40.0, gt=0, le=100, description="The highest speed searched for at the start and after a gap."
    )
    model: str = Field(
        default="", description="The segmentation network's ONNX file, or `rule`. Empty: the shipped one."
    )
    hold_time: float = Field(default=30.0, ge=0, description="How long a paused mover stays out of the map.")
    motion_model: Literal["constant", "lstm"] = Field(
        default="lstm", description="How the tracker predicts: `lstm`, or `constant` velocity."
    )
    map_range: float = Field(default=50.0, ge=1, le=150, description="Farther points are not mapped.")
    voxel_size: float = Field(default=0.1, ge=0.02, le=1, description="The resolution of the 3-D map.")
    grid_resolution: float = Field(default=0.1, ge=0.02, le=1, description="The side of a grid cell.")
    min_obstacle_height: float = Field(default=0.12, gt=0, description="Lower things are free in the grid.")
    robot_height: float = Field(default=1.5, gt=0, le=5, description="Higher things are free in the grid.")
    max_slope: float = Field(
        default=0.3, gt=0, le=1, description="Steeper ground, as rise over run, is occupied."
    )

    map_frame: str = Field(default="map", description="Nodes only: the frame of the poses and the maps.")
    odom_frame: str = Field(default="odom", description="Nodes only: the frame that drifts but never jumps.")
    output_dir: str = Field(default="~/aquila_slam_maps", description="Nodes only: where the map is saved.")
    queue_size: int = Field(
        default=5, ge=1, le=1000, description="Nodes only: how many scans may wait for each."
    )

    @property
    def only_localising(self) -> bool:
        return bool(self.map) and not self.extend

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for low, high in (("min_range", "max_range"), ("min_obstacle_height", "robot_height")):
            if getattr(self, low) >= getattr(self, high):
                raise ValueError(f"{low} must be less than {high}")
        if self.extend and not self.map:
            raise ValueError("extend needs a map to extend")
        return self


def load_settings(file: Path | None = None, assignments: Iterable[str] = (), **overrides: Any) -> Settings:
    """The defaults, changed in turn by a YAML file, `KEY=VALUE` texts and the keywords that are not None."""
    values = _our_part(read_yaml(file)) if file else {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"'{assignment}' sets nothing: write it as KEY=VALUE.")
        values[key.strip()] = _parse(text, assignment) if text.strip() else ""
    values |= {key: value for key, value in overrides.items() if value is not None}
    return validated(Settings, values)


def validated[Schema: BaseModel](schema: type[Schema], values: Mapping[str, Any]) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] == "missing")  # a misspelling goes first
        raise UserError(_explain(problem, list(schema.model_fields))) from None


def read_yaml(file: Path) -> dict[str, Any]:
    try:
        values = _parse(file.read_bytes(), str(file)) or {}
    except OSError as error:
        raise UserError(f"Cannot read the settings in {file}: {error.strerror}. Check the path.") from None
    if not isinstance(values, dict):
        raise UserError(f"{file} holds no settings: write one 'key: value' on each line.")
    return values


def _our_part(values: dict[str, Any]) -> dict[str, Any]:
    if not (sections := dict(_ros_sections(values))):
        return values
    ours = (section for node, section in sections.items() if node in NODE_NAMES)
    return {key: value for section in ours for key, value in section.items() if key != "use_sim_time"}


def _ros_sections(values: dict[Any, Any], path: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """In a ROS parameter file, each node's name and parameters. Other packages may share the file."""
    for key, value in values.items():
        if key == "ros__parameters":
            yield path.rpartition("/")[2], value if isinstance(value, dict) else {}
        elif isinstance(value, dict):
            yield from _ros_sections(value, str(key))


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """YAML would silently take the last of two values for one key."""
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise yaml.YAMLError(f"{twice} is given twice")
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"Correct the YAML in {source}: {' '.join(str(error).split())}") from None


def _explain(problem: Mapping[str, Any], keys: list[str]) -> str:
    if not problem["loc"]:
        return f"The settings disagree: {problem['ctx']['error']}."
    key = str(problem["loc"][0])
    if problem["type"] == "missing" and len(problem["loc"]) == 1:
        return f"The setting {key} is missing. Add it."
    if key in keys:
        return f"The setting {key} cannot be {problem['input']!r}. {problem['msg']}."
    nearest = difflib.get_close_matches(key, keys, n=1)
    remedy = f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(keys)}."
    return f"There is no setting '{key}'. {remedy}"
