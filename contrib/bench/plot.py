"""Draws figures against size, with gnuplot."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from race import densest

TITLES = {
    "latency": "Half a round trip",
    "unread": "Half a round trip with an unread payload",
    "bandwidth": "Bandwidth",
}
SCRIPT = """
set terminal svg size 720,440 font "sans,13" background "white"
set title "{name}, on shm (bare ring: {ring_ns:.0f} ns)"
set logscale x 2
set logscale y 10
set format x "%.0b %BB"
set xtics 16,4
set ylabel "{unit}"
set grid
set key {corner} reverse Left noenhanced
plot {curves}
"""


@dataclass(frozen=True)
class Point:
    plot: str
    contender: str
    unit: str
    size: int
    value: float
    ring_ns: float


def draw(name: str, points: Sequence[Point], folder: Path) -> Path:
    """Only points of one placement belong on a curve, so it takes the commonest."""
    points = sorted(densest(points), key=lambda point: point.size)
    contenders = list(dict.fromkeys(point.contender for point in points))
    script = SCRIPT.format(
        name=TITLES[name],
        ring_ns=points[0].ring_ns,
        unit=points[0].unit,
        corner="top left" if points[0].unit == "ns" else "bottom right",
        curves=", ".join(f'"-" with linespoints lw 2 title "{each}"' for each in contenders),
    )
    for each in contenders:
        script += "".join(f"{p.size} {p.value}\n" for p in points if p.contender == each) + "e\n"
    picture = subprocess.run("gnuplot", input=script, text=True, stdout=subprocess.PIPE, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.svg"
    path.write_text(picture.stdout)
    return path
