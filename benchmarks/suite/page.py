"""Results as one self-contained page."""

import math
from html import escape
from typing import Any

from .measure import KEEL, Row

STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 92em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; width: 100% }
td, th { padding: 2px 8px; text-align: left; white-space: nowrap }
tbody { border-top: 1px solid #ddd }
.plot { width: 30%; min-width: 14em }
.plot div { height: 12px; background: #aaa; position: relative } .plot .keel { background: #27a }
.plot i { position: absolute; top: 5px; height: 2px; background: #000 }
.met { color: #171 } .missed { color: #b22 } small { color: #666 }
"""


def duration(seconds: float) -> str:
    power = min(max(math.floor(math.log10(seconds) / 3), -3), 0)
    return f"{seconds / 1000**power:.3g} {['s', 'ms', 'µs', 'ns'][-power]}"


def _judged(text: str, met: bool | None) -> str:
    return (
        text
        if met is None
        else f'<span class="{"met" if met else "missed"}">{text}, {"met" if met else "missed"}</span>'
    )


def _lines(row: Row) -> str:
    longest = max(max(samples) for samples in row.seconds.values())
    lines: list[str] = []
    for name, samples in row.seconds.items():
        median, low, high = row.median(name), min(samples), max(samples)
        verdicts = [
            _judged(
                f"{ratio:.{3 if abs(ratio - 1) < 0.01 else 2}f}× {escape(peer)}"
                + (f", target {target}×" if target else ""),
                ratio >= target if target else None,
            )
            for own, peer, ratio, target in row.ratios()
            if own == name
        ]
        if row.limit and name.startswith(KEEL):
            verdicts.append(_judged(f"target {duration(row.limit)}", median < row.limit))
        spread = f'<i style="left:{low / median:.1%};width:{(high - low) / median:.1%}"></i>'
        lines.append(
            f"<tr><td>{'' if lines else escape(row.name)}<td>{escape(name)}"
            f'<td class="plot"><div class="{"keel" * name.startswith(KEEL)}" style="width:{median / longest:.1%}">'
            f"{spread}</div>"
            f"<td>{duration(median)} <small>({duration(low)} to {duration(high)})</small><td>{'<br>'.join(verdicts)}"
        )
    return "<tbody>" + "\n".join(lines)


def render(results: dict[str, Any]) -> str:
    rows = [Row(**row) for row in results["rows"]]
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Benchmarks</title><style>{STYLE}</style>',
        "<h1>Benchmarks</h1><p>Each bar is a median time, so shorter is better, and its line spans the samples.",
        "<ul>",
        *(f"<li>{escape(key)}: {escape(value)}" for key, value in results["machine"].items()),
        *(f'<li class="missed">Not run: {escape(reason)}' for reason in results["not_run"]),
        "</ul>",
    ]
    for group in dict.fromkeys(row.group for row in rows):
        parts += [f"<h2>{escape(group)}</h2><table>", *(_lines(row) for row in rows if row.group == group), "</table>"]
    parts += [f"<h2>{escape(name)}</h2><pre>{escape(text)}</pre>" for name, text in results["texts"].items()]
    return "\n".join(parts) + "\n"
