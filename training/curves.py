"""A run's log and curves, for people to read."""

from pathlib import Path

from plotly.subplots import make_subplots

from core.data.journal import json_line, write_atomically
from training.run_folder import History

_STEP_CURVES = {
    "total": "Total loss",
    "reference": "Reference loss",
    "fine": "Fine loss",
    "coarse": "Coarse loss",
    "margin": "Margin",
    "favourite_rouge1": "ROUGE-1 of the favourite candidate",
    "gradient_norm": "Gradient norm",
    "learning_rate": "Learning rate",
}
_VALIDATION_CURVES = {
    "rouge1": "Validation ROUGE-1",
    "rouge2": "Validation ROUGE-2",
    "rougeLsum": "Validation ROUGE-Lsum",
    "words": "Validation words a summary",
}
_COLUMNS = 3


def write_curves(folder: Path, history: History) -> None:
    for name, rows in (("log", history.steps), ("validation", history.validations)):
        write_atomically(folder / f"{name}.jsonl", "".join(map(json_line, rows)).encode())
    curves = [
        (title, [(row["step"], row[name]) for row in rows if name in row])
        for titles, rows in (
            (_STEP_CURVES, history.steps),
            (_VALIDATION_CURVES, history.validations),
        )
        for name, title in titles.items()
        if any(name in row for row in rows)
    ]
    height = -(-len(curves) // _COLUMNS)
    figure = make_subplots(height, _COLUMNS, subplot_titles=[title for title, _ in curves])
    for position, (title, points) in enumerate(curves):
        steps, values = zip(*points, strict=True)
        row, column = divmod(position, _COLUMNS)
        figure.add_scatter(x=steps, y=values, name=title, row=row + 1, col=column + 1)
    figure.update_layout(showlegend=False, height=280 * height + 100, template="plotly_white")
    write_atomically(folder / "curves.html", figure.to_html().encode())
