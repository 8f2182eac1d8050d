"""Raw Velodyne packets, from a bag or a pcap. The model is read from the packets themselves."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aquila_slam.core.errors import UserError
from aquila_slam.core.records import Rig, Scan
from aquila_slam.inputs.clouds import scan_from_fields
from aquila_slam.inputs.messages import seconds_of, stamp_of

PACKETS = "velodyne_msgs/msg/VelodyneScan"


def decode_packets(message: Any) -> Scan:
    import velodyne_decoder as velodyne  # slow to import

    try:
        packets = [
            velodyne.VelodynePacket(seconds_of(each.stamp), each.data.tobytes()) for each in message.packets
        ]
        stamp, points = velodyne.ScanDecoder(velodyne.Config()).decode(velodyne.PacketVector(packets), True)
    except (RuntimeError, ValueError, IndexError):
        return Scan.unusable(stamp_of(message), "packets that are no Velodyne's")
    return scan_from_fields(points, stamp.host)


class Capture:
    """A pcap file."""

    def __init__(self, path: Path) -> None:
        self._path, self.rig, self.damage = path, Rig(), list[str]()
        self.scan_count = sum(1 for _ in self)
        if not self.scan_count:
            raise UserError(f"{path} holds no Velodyne packets. Give a pcap of the sensor's UDP traffic.")
        self.choices = {
            "input": str(path),
            "lidar": f"{self.scan_count} turns of Velodyne packets",
            "radar": "none",
        }

    def __iter__(self) -> Iterator[Scan]:
        import velodyne_decoder as velodyne

        try:
            for stamp, points in velodyne.read_pcap(self._path, as_pcl_structs=True):
                yield scan_from_fields(points, stamp.host)
        except Exception:  # neither the decoder nor its pcap library has an exception type of its own
            self.damage = [f"{self._path.name} is cut off or damaged, and was read as far as it goes."]
