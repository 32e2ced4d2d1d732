"""The report's plots, as inline SVG. The page's style sheet colours the class `series-N`."""

import math
from collections.abc import Sequence
from html import escape

from alsolike.trainer.evaluation.results import Estimate, Evaluation, Group

COLOURS = 10


def series_classes(evaluation: Evaluation) -> list[str]:
    """A class for each result. The last is popularity, the baseline."""
    return [*(f"series-{n % COLOURS}" for n in range(len(evaluation.results) - 1)), "baseline"]


def _svg(width: int, height: int, label: str, parts: Sequence[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(label)}">{"".join(parts)}</svg>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str) -> str:
    return f'<line class="{kind}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def bars(evaluation: Evaluation, metric: str) -> str:
    """One metric for every method, from zero, with its intervals."""
    width, step = 340, 26
    estimates: list[Estimate | None] = [getattr(result, metric) for result in evaluation.results]
    left = 14 + 6.5 * max(len(result.name) for result in evaluation.results)
    unit = (width - left - 52) / (max(estimate.high for estimate in estimates if estimate) or 1)
    parts = []
    for n, (result, estimate, series) in enumerate(
        zip(evaluation.results, estimates, series_classes(evaluation), strict=True)
    ):
        middle = step * (n + 0.5)
        parts.append(_text(left - 8, middle + 4, result.name, "end"))
        if estimate:
            end = left + estimate.high * unit
            size = f'width="{estimate.value * unit:.1f}" height="16"'
            parts += [
                f'<rect class="{series}" x="{left}" y="{middle - 8}" {size} rx="2"/>',
                _line(left + estimate.low * unit, middle, end, middle, "whisker"),
                _text(end + 6, middle + 4, estimate.describe().split()[0], "start"),
            ]
    return _svg(width, step * len(estimates), evaluation.metrics()[metric], parts)


def _ticks(highest: float) -> list[float]:
    """From zero to at least `highest`, in three to six round steps."""
    power = 10 ** math.floor(math.log10(highest / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if highest <= 6 * power * factor)
    return [step * n for n in range(math.ceil(highest / step) + 1)]


def _span(group: Group) -> str:
    return f"{group.least:,}" if group.least == group.most else f"{group.least:,} to {group.most:,}"


def by_history(evaluation: Evaluation) -> str:
    """NDCG against the number of training likes, a line for each method."""
    width, height, left, top, bottom = 1040, 360, 48, 12, 296
    results, groups = evaluation.results, evaluation.groups
    ticks = _ticks(max(estimate.high for result in results for estimate in result.ndcg_by_group) or 1)
    column = (width - left) / len(groups)

    def height_of(value: float) -> float:
        return bottom - (bottom - top) * value / ticks[-1]

    parts = [_text((width + left) / 2, height - 4, "Likes in the training data", "middle")]
    for tick in ticks:
        y = height_of(tick)
        parts += [_line(left, y, width, y, "grid"), _text(left - 8, y + 4, f"{tick:g}", "end")]
    for n, group in enumerate(groups):
        x = left + column * (n + 0.5)
        parts += [
            _text(x, bottom + 20, _span(group), "middle"),
            _text(x, bottom + 36, f"{group.users:,} users", "middle"),
        ]
    for number, (result, series) in enumerate(zip(results, series_classes(evaluation), strict=True)):
        shift = 5 * (number - (len(results) - 1) / 2)  # keeps the intervals from hiding each other
        points = [(left + column * (n + 0.5) + shift, estimate) for n, estimate in enumerate(result.ndcg_by_group)]
        path = " ".join(f"{x:.1f},{height_of(estimate.value):.1f}" for x, estimate in points)
        parts.append(f'<g class="{series}"><polyline points="{path}"/>')
        for x, estimate in points:
            tip = f"<title>{escape(result.name)}: {estimate.describe()}</title>"
            parts.append(_line(x, height_of(estimate.low), x, height_of(estimate.high), "range"))
            parts.append(f'<circle cx="{x:.1f}" cy="{height_of(estimate.value):.1f}" r="3.5">{tip}</circle>')
        parts.append("</g>")
    return _svg(width, height, "NDCG by history length", parts)
