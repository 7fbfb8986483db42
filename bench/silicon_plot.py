"""Draws errors as horizontal bars, in SVG."""

import math
from html import escape

WIDTH, LINE = 780, 19
LEFT, RIGHT, TOP = 330, 60, 58  # margins around the bars
TICK = 0.2
FITTED, FREE = "#9aa5b1", "#2166ac"

Bar = tuple[str, float, bool]  # a name, its error, and whether it set a parameter


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    style = f'text-anchor="{anchor}" font-weight="{weight}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect {place} fill="{colour}"/>'


def error_plot(groups: dict[str, list[Bar]]) -> str:
    errors = [0, *(error for bars in groups.values() for _, error, _ in bars)]
    ticks = range(math.floor(min(errors) / TICK), math.floor(max(errors) / TICK) + 2)
    bottom = TOP + LINE * sum(len(bars) + 1.5 for bars in groups.values())
    height = bottom + 30

    def x_of(error: float) -> float:
        return LEFT + (error / TICK - ticks[0]) / (len(ticks) - 1) * (WIDTH - LEFT - RIGHT)

    parts = [
        box(0, 0, WIDTH, height, "white"),
        text(12, 22, "Simulated against published figures: the error of each", weight="bold"),
        box(12, 34, 11, 11, FREE),
        text(29, 44, "set no parameter"),
        box(160, 34, 11, 11, FITTED),
        text(177, 44, "set a parameter"),
    ]
    for tick in ticks:
        parts.append(box(x_of(tick * TICK), TOP, 1, bottom - TOP, "#ddd" if tick else "#555"))
        parts.append(text(x_of(tick * TICK), bottom + 16, f"{tick * TICK:+.0%}", "middle"))
    y: float = TOP
    for title, bars in groups.items():
        parts.append(text(12, y + LINE, title, weight="bold"))
        y += 1.5 * LINE
        for name, error, is_fitted in bars:
            left, right = sorted((x_of(0), x_of(error)))
            colour = FITTED if is_fitted else FREE
            parts.append(text(LEFT - 20, y + 12, name, "end"))
            parts.append(box(left - 2, y + 2, right - left + 5, LINE - 6, colour))
            parts.append(text(right + 8, y + 12, f"{error:+.1%}"))
            y += LINE
    size = f'width="{WIDTH}" height="{height:.0f}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
