"""A page of Plotly figures, as one file that needs no network."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

Figure = dict[str, Any]  # as Plotly's JSON has it. Building its Python objects would take a second.
BLUE, RED, ORANGE, GREY = "#1769c2", "#d6362a", "#e58e00", "#7a8694"


def typed(values: np.ndarray) -> dict[str, str]:
    """Numbers as Plotly's typed arrays, in a third of the space of text."""
    return {"dtype": "f4", "bdata": base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()}


def trace(name: str, rows: np.ndarray, mode: str = "lines", **style: Any) -> dict[str, Any]:
    """`rows` are of x and y, or of x, y and z. Plotly reads `name` as markup, so it is never a user's."""
    columns = {axis: typed(column) for axis, column in zip("xyz", rows.T, strict=False)}
    return (
        {"type": "scatter3d" if "z" in columns else "scatter", "name": name, "mode": mode} | columns | style
    )


def figure(traces: list[dict[str, Any]], x: str, y: str, to_scale: bool = False, **layout: Any) -> Figure:
    axes = {
        "xaxis": {"title": {"text": x}, "zeroline": False},
        "yaxis": {"title": {"text": y}, "zeroline": False, "automargin": True}
        | ({"scaleanchor": "x"} if to_scale else {"rangemode": "tozero"}),
    }
    frame = {"margin": {"l": 50, "r": 10, "t": 10, "b": 45}, "legend": {"orientation": "h", "y": 1.08}}
    return {"data": traces, "layout": axes | frame | layout}


def write_page(file: Path, template: str, figures: dict[str, Figure], **values: Any) -> None:
    """The template escapes every value."""
    from jinja2 import Environment, PackageLoader  # slow to import

    pages = Environment(loader=PackageLoader("aquila_slam", "outputs"), autoescape=True)
    plotly = files("plotly").joinpath("package_data/plotly.min.js").read_text(encoding="utf-8")
    page = pages.get_template(template).render(figures=figures, plotly=plotly, **values)
    file.write_text(page, encoding="utf-8", errors="replace")
