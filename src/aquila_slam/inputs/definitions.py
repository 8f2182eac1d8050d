"""Messages that a ROS installation lacks. Older bags do not carry their definitions."""


def _fields(kind: str, names: str) -> str:
    return "".join(f"{kind} {name}\n" for name in names.split())


_HEADER = "std_msgs/Header header\n"

DEFINITIONS = {
    "radar_msgs/msg/RadarReturn": _fields("float32", "range azimuth elevation doppler_velocity amplitude"),
    "radar_msgs/msg/RadarScan": _HEADER + "radar_msgs/RadarReturn[] returns\n",
    "can_msgs/msg/Frame": _HEADER
    + "uint32 id\n"
    + _fields("bool", "is_rtr is_extended is_error")
    + "uint8 dlc\nuint8[8] data\n",
}
