"""The table of docs/performance.md.

A row gets a line for each of its targets, with the rival that comes nearest to beating it, in
whichever placement that is. The rows of a family share their lines, which show the worst of them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from race import Row, Target
from results import Heat, Line

HEADING = ("Row", "Work", "Weft", "Rival", "Ratio", "Target", "Ring")
UNITS = {"us": "µs", "Mmsg/s": "M/s", "Mop/s": "M/s", "instr": "instructions"}


@dataclass(frozen=True)
class Entry:
    row: Row
    ours: Line
    line: Line  # a rival's, or else `ours`

    @property
    def strain(self) -> float:
        return self.line.target.strain(self.line.judged)


def number(value: float) -> str:
    """Three significant digits, and all those before the point."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def figure(line: Line) -> str:
    text = f"{number(line.value)} {UNITS.get(line.unit, line.unit)}".replace(" %", "%")
    return text if line.spread is None else f"{text} ±{line.spread:.0%}"


def entries(row: Row, heats: Sequence[Heat]) -> list[Entry]:
    """Lines with a target; if there are none, every rival's, unless a plot shows them."""
    every = [Entry(row, heat.lines[0], line) for heat in heats for line in heat.lines]
    held = [entry for entry in every if entry.line.target != Target()]
    if held or row.point:
        return held
    return [entry for entry in every if entry.line is not entry.ours] or every


def cells(name: str, group: Sequence[Entry]) -> tuple[str, ...]:
    worst = max(group, key=lambda entry: entry.strain)
    line, work = worst.line, worst.row.summary
    if (rows := len({entry.row.name for entry in group})) > 1:
        missed = len({entry.row.name for entry in group if not entry.line.met})
        work += f" (the worst of {rows}" + bool(missed) * f", with {missed} missed" + ")"
    mark = "" if line.met else "**"
    if line.ratio is None:
        race = (mark + figure(line) + mark, "", "")
    else:
        rival = f"{line.contender}, {number(line.value)}"
        race = (figure(worst.ours), rival, mark + number(line.ratio) + mark)
    target = str(line.target).replace(">=", "≥").replace("<=", "≤")
    ring = "" if line.ring_ns is None else f"{line.ring_ns:.0f} ns"
    return (f"`{name}`", work, *race, target, ring)


def lines(results: Sequence[tuple[Row, Sequence[Heat]]]) -> Iterator[tuple[str, ...]]:
    groups: dict[tuple[str, Target], list[Entry]] = {}
    for row, heats in results:
        for entry in entries(row, heats):
            groups.setdefault((row.family or row.name, entry.line.target), []).append(entry)
    for (family, _), group in groups.items():
        names = {entry.row.name for entry in group}
        yield cells(family if len(names) > 1 else names.pop(), group)


def markdown(results: Sequence[tuple[Row, Sequence[Heat]]]) -> str:
    heading, *body = (f"| {' | '.join(line)} |" for line in (HEADING, *lines(results)))
    return "\n".join((heading, "|---" * len(HEADING) + "|", *body))
