"""Which topic and which frame are the sensor's. Bags and live nodes choose alike."""

from collections.abc import Iterable, Mapping

from aquila_slam.core.errors import UserError
from aquila_slam.inputs.radars import DECODERS


def choose_topic(sensor: str, candidates: Mapping[str, str], wanted: str) -> str:
    """From message types by topic. Empty if there is none, and none was asked for."""
    option, listed = f"--{sensor.lower()}-topic ({sensor.lower()}_topic)", ", ".join(candidates) or "none"
    if wanted:
        topics = [name for name in candidates if name.lstrip("/") == wanted.lstrip("/")]
        if not topics:
            raise UserError(f"There is no {sensor} on {wanted}. The topics for {option} are: {listed}.")
    else:
        # A driver often publishes one sensor in several forms.
        best = next((kind for kind in DECODERS if kind in candidates.values()), None)
        topics = [name for name, kind in candidates.items() if kind == best or best is None]
    if len(topics) > 1:
        raise UserError(f"There are several {sensor} topics: {', '.join(topics)}. Choose one with {option}.")
    return topics[0] if topics else ""


def radar_frame(stated: str, wanted: str, known: Iterable[str]) -> str:
    """CAN frames name the bus, not the radar. Then the only frame in tf that is named like one will do."""
    stated, known = stated.lstrip("/"), set(known)
    likely = [frame for frame in known if "radar" in frame.lower() or "esr" in frame.lower()]
    return wanted or (likely[0] if stated not in known and len(likely) == 1 else stated)
