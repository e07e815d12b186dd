"""Draws the headline ratios as an SVG bar chart."""

import math
from collections.abc import Sequence
from html import escape

from common import Headline

WIDTH, TOP, ROW = 820, 72, 26
LEFT, RIGHT = 280, 630
INK, FAINT, GRID, WIN, LOSS = "#1f2328", "#59636e", "#d8dee4", "#2f6fb3", "#c9402f"


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words)}</text>'


def draw(headlines: Sequence[Headline], machine: str) -> str:
    """Bars start at 1x on a logarithmic scale, so that a loss points the other way."""
    powers = [math.log2(headline.ratio) for headline in headlines]
    least, most = min(-1, math.floor(min(powers))), max(1, math.ceil(max(powers)))
    bottom = TOP + ROW * len(headlines)
    height = bottom + 36
    faint = f' fill="{FAINT}"'

    def place(power: float) -> float:
        return LEFT + (RIGHT - LEFT) * (power - least) / (most - least)

    def upright(power: int, color: str) -> str:
        return f'<path d="M{place(power):.1f} {TOP - 6}V{bottom + 4}" stroke="{color}"/>'

    title = "The fastest peer's time over Calotype's"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, DejaVu Sans, sans-serif" '
        f'font-size="13" fill="{INK}" role="img">',
        f"<title>{title}</title>",
        # A ground of its own keeps it legible on a dark page.
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        text(16, 28, title, style=' font-size="16" font-weight="bold"'),
        text(16, 48, f"{machine}. Resizes use one thread. Left of 1x is a loss.", style=faint),
    ]
    for tick in range(least, most + 1):
        parts.append(upright(tick, GRID))
        parts.append(text(place(tick), bottom + 20, f"{2.0**tick:g}x", "middle", faint))
    for row, (headline, power) in enumerate(zip(headlines, powers, strict=True)):
        top = TOP + ROW * row
        start, end = sorted((place(0), place(power)))
        color = WIN if power >= 0 else LOSS
        figure = f' fill="{color}" font-weight="bold"'
        parts += [
            text(LEFT - 12, top + 17, headline.work, "end"),
            f'<rect x="{start:.1f}" y="{top + 4}" width="{end - start:.1f}" height="{ROW - 8}" '
            f'fill="{color}"/>',
            text(RIGHT + 54, top + 17, f"{headline.ratio:.2f}x", "end", figure),
            text(RIGHT + 62, top + 17, headline.peer, style=faint),
        ]
    return "\n".join([*parts, upright(0, INK), "</svg>", ""])
