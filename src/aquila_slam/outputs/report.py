"""report.html: the run at a glance."""

import base64
import io
import math
from pathlib import Path
from typing import Any

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.logbook import Logbook
from aquila_slam.mapping.grid import FREE, OCCUPIED, Grid
from aquila_slam.outputs.findings import calibration_rows, radar_signs, troubles, verdict
from aquila_slam.outputs.page import BLUE, ORANGE, RED, Figure, figure, trace, typed, write_page

REPORT = "report.html"
MOST_POINTS, MOST_VERTICES, MOST_PIXELS = 150_000, 5000, 2000  # in 3-D; on a line; along an image's side
TRACK_STEP = 5  # scans, at least, between the places drawn of a track
PALETTE = "dfe3e8" + "ffffff" + "1d2733" + RED[1:]  # unknown, free, occupied and movers
SPEED_SPAN = 5  # scans


def write_report(
    file: Path, summary: dict[str, Any], logbook: Logbook, poses: np.ndarray, grid: Grid, points: np.ndarray
) -> None:
    trails, found = logbook.trails.sample(), summary["calibration"]
    movers = se3.apply_each(poses[trails["scan"]], trails["xyz"])
    tracks, track_count = _tracks(logbook, poses)
    path = _thinned(poses[:, :3, 3])
    figures = {
        "plan": _plan(grid, movers, path, tracks, np.reshape(summary["loop_closure_places"], (-1, 3))),
        "cloud": _cloud(points, movers[:: len(movers) // (MOST_POINTS // 3) + 1], path),
        "speed": _speed(np.array(logbook.stamps), poses),
        "stages": _stages(summary),
    }
    radar = {"calibration": calibration_rows(found), "signs": radar_signs(found)} if found else {}
    write_page(
        file,
        "report.html",
        figures,
        summary=summary,
        verdict=verdict(summary),
        troubles=troubles(summary),
        track_count=track_count,
        **radar,
    )


def _thinned(rows: np.ndarray) -> np.ndarray:
    return np.r_[rows[:: len(rows) // MOST_VERTICES + 1], rows[-1:]]


def _tracks(logbook: Logbook, poses: np.ndarray) -> tuple[np.ndarray, int]:
    """Their paths as one line, with NaN between them, and how many there are."""
    step, ids, places = max(TRACK_STEP, len(poses) // 1000), [np.empty(0, int)], [np.empty((0, 3))]
    seen: set[int] = set()
    for rows in logbook.tracks:
        seen.update(rows["track"]["id"].tolist())
        drawn = rows[rows["scan"] % step == 0]
        ids.append(drawn["track"]["id"])
        places.append(se3.apply_each(poses[drawn["scan"]], drawn["track"]["xyz"]))
    order = np.argsort(numbers := np.concatenate(ids), kind="stable")
    breaks = np.flatnonzero(np.diff(numbers[order])) + 1
    return np.insert(np.concatenate(places)[order, :2], breaks, np.nan, axis=0), len(seen)


def _plan(
    grid: Grid, movers: np.ndarray, path: np.ndarray, tracks: np.ndarray, closures: np.ndarray
) -> Figure:
    step = math.ceil(max(grid.cells.shape) / MOST_PIXELS)
    coarse = grid.cells[::step, ::step].copy()
    for row, column in np.ndindex(step, step):  # a thin wall must outlast the thinning
        part = grid.cells[row::step, column::step]
        np.maximum(window := coarse[: part.shape[0], : part.shape[1]], part, out=window)
    after = (coarse >= FREE).astype(np.uint8) + (coarse == OCCUPIED)
    before = after.copy()
    cells = grid.cell(movers[:, :2]) // step
    columns, rows = cells[((cells >= 0) & (cells < coarse.shape[::-1])).all(axis=1)].T
    before[rows, columns] = 3
    (x, y), (height, width) = grid.origin, np.multiply(coarse.shape, step * grid.resolution).tolist()
    placing = {"xref": "x", "yref": "y", "x": x, "y": y + height, "sizex": width, "sizey": height}
    placing |= {"layer": "below", "sizing": "stretch"}
    seen = np.array([(x, y), (x + width, y + height)])
    traces = [
        trace("Tracks", tracks, line={"color": ORANGE, "width": 1}, visible="legendonly"),
        trace("Trajectory", path[:, :2], line={"color": BLUE, "width": 2}),
        trace("Start", path[:1, :2], "markers", marker={"color": BLUE, "size": 10}),
        trace(
            "Loop closures",
            closures[:, :2],
            "markers",
            marker={"color": "#2e9e5b", "size": 13, "symbol": "star"},
        ),
        trace("", seen, "markers", opacity=0, showlegend=False, hoverinfo="skip"),  # images set no range
    ]
    images, meta = [placing | {"source": _png(after)}], {"before": _png(before)}
    plan = figure(
        traces, "x, m", "y, m", to_scale=True, images=images, meta=meta, plot_bgcolor=f"#{PALETTE[:6]}"
    )
    for axis in ("xaxis", "yaxis"):
        plan["layout"][axis]["showgrid"] = False
    return plan


def _png(colours: np.ndarray) -> str:
    """From places in PALETTE, by y and then x. The first colour is clear."""
    from PIL import Image  # slow to import

    picture, stream = Image.fromarray(colours[::-1].copy()), io.BytesIO()
    picture.putpalette(bytes.fromhex(PALETTE))
    picture.save(stream, "png", transparency=0, compress_level=1)
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def _cloud(points: np.ndarray, movers: np.ndarray, path: np.ndarray) -> Figure:
    low, high = np.percentile(np.r_[points[::10, 2], path[:, 2]], [2, 98]).tolist()
    by_height = {
        "size": 1.2,
        "color": typed(points[:, 2]),
        "cmin": low,
        "cmax": high,
        "colorscale": "Viridis",
    }
    traces = [
        trace("Map", points, "markers", marker=by_height, hoverinfo="skip"),
        trace(
            "Movers", movers, "markers", marker={"size": 1.5, "color": RED}, hoverinfo="skip", visible=False
        ),
        trace("Trajectory", path, line={"color": BLUE, "width": 5}),
    ]
    extent = np.ptp(np.r_[points[::10], path], axis=0) + 1.0
    x, y, z = np.multiply((-0.25, -0.55, 0.5), extent.max() / extent.prod() ** (1 / 3)).tolist()
    scene = {"aspectmode": "data", "camera": {"eye": {"x": x, "y": y, "z": z}}}
    scene |= {f"{axis}axis": {"visible": False} for axis in "xyz"}
    return figure(traces, "", "", scene=scene, showlegend=False, margin=dict.fromkeys("lrtb", 0))


def _speed(stamps: np.ndarray, poses: np.ndarray) -> Figure:
    elapsed = stamps[SPEED_SPAN:] - stamps[:-SPEED_SPAN]
    travel = np.linalg.norm(poses[SPEED_SPAN:, :3, 3] - poses[:-SPEED_SPAN, :3, 3], axis=1)
    rows = np.c_[
        stamps[:-SPEED_SPAN] + elapsed / 2 - stamps[0], travel / np.where(elapsed > 0, elapsed, np.nan)
    ]
    return figure([trace("Speed", _thinned(rows), line={"color": BLUE})], "seconds", "m/s")


def _stages(summary: dict[str, Any]) -> Figure:
    seconds = summary["seconds_per_stage"]
    times = [round(1e3 * each / summary["scans"]["read"], 1) for each in seconds.values()]
    bars = {"type": "bar", "x": list(seconds), "y": times, "text": times, "marker": {"color": BLUE}}
    return figure([bars], "", "ms a scan")
