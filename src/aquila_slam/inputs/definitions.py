"""Messages that a ROS installation lacks. Older bags do not carry their definitions."""


def _fields(kind: str, names: str) -> str:
    return "".join(f"{kind} {name}\n" for name in names.split())


_HEADER = "std_msgs/Header header\n"

DEFINITIONS = {
    "radar_msgs/msg/RadarReturn": _fields("float32", "range azimuth elevation doppler_velocity amplitude"),
    "radar_msgs/msg/RadarScan": _HEADER + "radar_msgs/RadarReturn[] returns\n",
    "radar_msgs/msg/RadarTrack": "unique_identifier_msgs/UUID uuid\ngeometry_msgs/Point position\n"
    + _fields("geometry_msgs/Vector3", "velocity acceleration size")
    + "uint16 classification\n"
    + _fields(
        "float32[6]", "position_covariance velocity_covariance acceleration_covariance size_covariance"
    ),
    "radar_msgs/msg/RadarTracks": _HEADER + "radar_msgs/RadarTrack[] tracks\n",
    # AutonomouStuff's package of the same name calls this RadarTrack too. Names are not on the wire.
    "radar_msgs/msg/OlderRadarTrack": "uint16 track_id\ngeometry_msgs/Polygon track_shape\n"
    + _fields("geometry_msgs/Vector3", "linear_velocity linear_acceleration"),
    "radar_msgs/msg/RadarTrackArray": _HEADER + "radar_msgs/OlderRadarTrack[] tracks\n",
    # `oncoming` is a bool. The older layout has its status in that byte, and is of the same length.
    "delphi_esr_msgs/msg/EsrTrack": _HEADER
    + "string canmsg\nuint8 id\nfloat32 lat_rate\nbool grouping_changed\nuint8 oncoming\nuint8 status\n"
    + "float32 angle\nfloat32 range\nbool bridge_object\nbool rolling_count\nfloat32 width\n"
    + "float32 range_accel\nuint8 med_range_mode\nfloat32 range_rate\n",
    "velodyne_msgs/msg/VelodynePacket": "builtin_interfaces/Time stamp\nuint8[1206] data\n",
    "velodyne_msgs/msg/VelodyneScan": _HEADER + "velodyne_msgs/VelodynePacket[] packets\n",
    "can_msgs/msg/Frame": _HEADER
    + "uint32 id\n"
    + _fields("bool", "is_rtr is_extended is_error")
    + "uint8 dlc\nuint8[8] data\n",
}
