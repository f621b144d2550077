"""Plotly figures, in colours that read on a light and on a dark page."""

import html
import textwrap
from collections.abc import Sequence
from itertools import cycle, groupby
from typing import Any

import numpy as np
import plotly.graph_objects as go

from annotation.measures import VersionMeasure
from recover import Recovery

_ACCENT, _MUTED, _GRID = "#0d9488", "#7b8494", "rgba(128, 136, 150, 0.2)"
_REGION_COLOURS = {"easy": _ACCENT, "ambiguous": "#d97706", "hard": "#e11d48"}


def _figure(x_title: str, y_title: str, legend: bool = False) -> go.Figure:
    axis = {"gridcolor": _GRID, "zeroline": False, "fixedrange": True, "automargin": True}
    return go.Figure(
        layout={
            "template": "none",
            "height": 280,
            "margin": {"l": 56, "r": 16, "t": 16, "b": 60},
            "paper_bgcolor": "rgba(0,0,0,0)",
            "plot_bgcolor": "rgba(0,0,0,0)",
            "font": {"color": _MUTED, "family": "system-ui, sans-serif"},
            "xaxis": axis | {"title": {"text": x_title, "standoff": 10}},
            "yaxis": axis | {"title": {"text": y_title, "standoff": 10}},
            "showlegend": legend,
            "legend": {"orientation": "h", "y": 1.15},
        }
    )


def _hover(text: str) -> str:
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, 44, max_lines=5))


def candidates_chart(result: Recovery) -> go.Figure:
    candidates = result.candidates
    figure = _figure("Perplexity (lower is better)", "SCS" if result.has_reference else "Expected SCS (estimate)")
    return figure.add_scatter(
        x=[one.perplexity for one in candidates],
        y=[one.shown_scs for one in candidates],
        text=[str(rank) for rank in range(1, len(candidates) + 1)],
        hovertext=[_hover(one.prompt) for one in candidates],
        hoverinfo="text",
        mode="markers+text",
        textfont={"color": "white"},
        marker={"size": 24, "color": [_ACCENT] + [_MUTED] * (len(candidates) - 1)},
        cliponaxis=False,
    )


def loss_chart(losses: Sequence[Sequence[Any]]) -> go.Figure:
    """From (phase, share done, loss) points: a line for each model."""
    figure = _figure("Share of training done", "Loss (lower is better)", legend=True)
    for (phase, points), colour in zip(
        groupby(losses, lambda point: point[0]), cycle(_REGION_COLOURS.values()), strict=False
    ):
        _, done, loss = zip(*points, strict=True)
        figure.add_scatter(x=done, y=loss, name=_hover(phase), mode="lines", line={"color": colour})
    return figure.update_xaxes(range=[0, 1], tickformat=".0%")


def data_map_chart(points: Sequence[dict[str, Any]]) -> go.Figure:
    figure = _figure("Variability between passes", "Confidence in the label", legend=True)
    for region, colour in _REGION_COLOURS.items():
        own = [point for point in points if point["region"] == region]
        figure.add_scatter(
            x=[point["variability"] for point in own],
            y=[point["confidence"] for point in own],
            hovertext=[_hover(point["prompt"]) for point in own],
            hoverinfo="text",
            name=region,
            mode="markers",
            marker={
                "color": colour,
                "opacity": 0.7,
                "symbol": ["x" if point["doubtful"] else "circle" for point in own],
            },
        )
    return figure


def progress_chart(totals: Sequence[tuple[str, int]], pairs: int) -> go.Figure:
    days, counts = zip(*totals, strict=True)
    figure = _figure("Day (UTC)", "Labels").add_bar(x=days, y=counts, marker={"color": _ACCENT}, width=0.5)
    figure.add_hline(pairs, line={"color": _MUTED, "dash": "dot"}, annotation_text="All pairs")
    return figure.update_xaxes(type="category").update_yaxes(range=[0, pairs * 1.15])


def agreement_chart(agreements: Sequence[float], enough: float) -> go.Figure:
    counts, edges = np.histogram(np.clip(agreements, 0, 1), 25, (0, 1))
    colours = [_ACCENT if round(edge, 2) >= enough else _REGION_COLOURS["ambiguous"] for edge in edges[:-1]]
    middles = (edges[:-1] + edges[1:]) / 2
    return _figure("Agreement (SCS)", "Pairs").add_bar(x=middles.tolist(), y=counts.tolist(), marker={"color": colours})


def first_suggestion_chart(versions: Sequence[VersionMeasure]) -> go.Figure:
    figure = _figure("Model version", "", legend=True)
    names = [f"{_hover(one.version)}<br>{one.answers:,} answers" for one in versions]
    for label, values, colour, style in (
        ("Taken as it was", [one.accepted for one in versions], _ACCENT, ".0%"),
        ("Mean SCS", [one.scs for one in versions], _MUTED, ".2f"),
    ):
        figure.add_bar(x=names, y=values, name=label, marker={"color": colour}, texttemplate=f"%{{y:{style}}}")
    return figure.update_traces(textposition="outside").update_yaxes(range=[0, 1.15]).update_layout(bargap=0.5)
