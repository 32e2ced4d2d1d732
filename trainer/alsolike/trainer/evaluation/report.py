"""An evaluation as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files
from pathlib import Path

from alsolike.trainer.errors import TrainingError
from alsolike.trainer.evaluation import charts
from alsolike.trainer.evaluation.results import Evaluation, Item, Sample
from alsolike.trainer.summary import as_options

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
MEANINGS = {
    "recall": "The share of a user's test likes that their list holds.",
    "ndcg": "Like recall, but a like counts for more near the top. A perfect list scores 1.",
    "precision": "The share of a list's places that hold a test like.",
    "hit_rate": "The share of users whose list holds at least one test like.",
    "coverage": "The share of the liked items that are in somebody's list.",
    "popularity_bias": "How popular the listed items are, against those that users went on to like. 1 is even.",
    "rmse": "The typical error of a predicted rating. Lower is better.",
}


def write_report(evaluation: Evaluation, path: str | Path) -> None:
    try:
        Path(path).write_text(_page(evaluation), encoding="utf-8")
    except OSError as error:
        raise TrainingError(
            f"cannot write the report to {path}: {error.strerror}; give --report another path"
        ) from None


def _page(evaluation: Evaluation) -> str:
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    series = charts.series_classes(evaluation)
    names = [f'<i class="{kind}"></i>{escape(row.name)}' for kind, row in zip(series, evaluation.results, strict=True)]
    panels = (
        f'<div><h3>{title}</h3><p class="note">{MEANINGS[metric]}</p>{charts.bars(evaluation, metric)}</div>'
        for metric, title in evaluation.metrics().items()
    )
    settings = (
        f"<dt>{escape(row.name)}</dt><dd>{escape(as_options(row.settings))}</dd>"
        for row in evaluation.results
        if row.settings
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>alsolike evaluation</title>
<style>{style}</style>
</head>
<body>
<h1>Recommendation quality</h1>
<p class="verdict">{_verdict(evaluation)}</p>
<p class="note">{escape(" ".join(evaluation.describe()))}</p>
<div class="scroll">{_table(evaluation, names)}</div>
<h2>Methods side by side</h2>
<div class="panels">{"".join(panels)}</div>
<h2>NDCG@{evaluation.at} by history length</h2>
<p class="legend">{" ".join(f"<span>{name}</span>" for name in names)}</p>
<div class="scroll">{charts.by_history(evaluation)}</div>
<h2>Sample lists</h2>
<p class="note">Users with a short, a typical and a long history. <mark>Marked</mark> items are test likes.</p>
{"".join(_sample(sample, names) for sample in evaluation.samples)}
<h2>Settings</h2>
<dl>{"".join(settings)}</dl>
</body>
</html>
"""


def _verdict(evaluation: Evaluation) -> str:
    best, *others = sorted(evaluation.results, key=lambda result: -result.ndcg.value)
    popularity = evaluation.results[-1]
    text = f"<b>{escape(best.name)}</b> has the highest NDCG@{evaluation.at}, {best.ndcg.value:.4f}"
    if best is not popularity and popularity.ndcg.value:
        text += f", which is {best.ndcg.value / popularity.ndcg.value:.2f} times that of popularity"
    if close := [escape(other.name) for other in others if other.ndcg.high >= best.ndcg.low]:
        text += f". Its interval overlaps with: {', '.join(close)}"
    return f"{text}."


def _table(evaluation: Evaluation, names: list[str]) -> str:
    def cell(text: str) -> str:
        value, sign, margin = text.partition("±")
        return f"<td>{value}<small>{sign}{margin}</small></td>"

    header, *rows = evaluation.table()
    head = "".join(f"<th>{title}</th>" for title in header)
    body = (f"<tr><th>{name}</th>{''.join(map(cell, row[1:]))}</tr>" for name, row in zip(names, rows, strict=True))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(body)}</tbody></table>"


def _list(heading: str, items: Iterable[Item], tag: str) -> str:
    def entry(item: Item) -> str:
        label = escape(item.title or item.id)
        return f'<li title="{escape(item.id)}">{f"<mark>{label}</mark>" if item.hit else label}</li>'

    return f"<div><h4>{heading}</h4><{tag}>{''.join(map(entry, items))}</{tag}></div>"


def _sample(sample: Sample, names: list[str]) -> str:
    lists = [
        _list(f"Likes <small>{len(sample.likes)} of {sample.like_count:,}</small>", sample.likes, "ul"),
        _list(
            f"Test likes <small>{len(sample.test_likes)} of {sample.test_like_count:,}</small>", sample.test_likes, "ul"
        ),
        *(_list(name, ranking, "ol") for name, ranking in zip(names, sample.rankings, strict=True)),
    ]
    return f'<h3>User {escape(sample.user_id)}</h3><div class="lists">{"".join(lists)}</div>'
