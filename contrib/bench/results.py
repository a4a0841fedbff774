"""The figures of a row: from one run, from a file, and as the medians of several runs."""

from __future__ import annotations

import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from race import Row, Target, Trial, by_placement, race

COLUMNS = "{:>6}  {:<28}{:>9} {:<7}{:>6}{:>7}{:>7}  {:<8} {}"
HEADING = COLUMNS.format("ring", "", "median", "", "spread", "trials", "ratio", "target", "").rstrip()


@dataclass(frozen=True)
class Line:
    """One contender in one placement. A rival's line has the ratio of Weft's figure to its own."""

    row: str
    contender: str
    unit: str
    value: float
    trials: int = 1
    spread: float | None = None
    ring_ns: float | None = None
    ratio: float | None = None
    target: Target = Target()

    @property
    def judged(self) -> float:
        return self.value if self.ratio is None else self.ratio

    @property
    def met(self) -> bool:
        return self.target.met(self.judged)

    def as_json(self) -> str:
        return json.dumps(asdict(self) | {"target": str(self.target), "met": self.met})

    def __str__(self) -> str:
        ring = "" if self.ring_ns is None else f"{self.ring_ns:.0f}"
        spread = "" if self.spread is None else f"{self.spread:.0%}"
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        figure = f"{self.value:.0f}" if self.value >= 1000 else f"{self.value:.4g}"
        target = str(self.target)
        verdict = "" if not target else "met" if self.met else "MISSED"
        return COLUMNS.format(
            ring, self.contender, figure, self.unit, spread, self.trials, ratio, target, verdict
        ).rstrip()


@dataclass(frozen=True)
class Heat:
    """A row's lines in one placement. Weft's is the first."""

    lines: list[Line]

    @property
    def ring_ns(self) -> float:
        return self.lines[0].ring_ns or 0

    @property
    def met(self) -> bool:
        return all(line.met for line in self.lines)


def with_targets(row: Row, lines: Iterable[Line]) -> Heat:
    """Leaves out any contender that the row no longer has."""
    targets = {row.weft.name: row.limit} | {rival.name: target for rival, target in row.rivals}
    held = ((line, targets[line.contender]) for line in lines if line.contender in targets)
    return Heat([replace(line, target=t(line.value) if callable(t) else t) for line, t in held])


def summarize(row: Row, trials: Sequence[Trial]) -> Iterable[Line]:
    ring_ns = statistics.median(trial.ring_ns for trial in trials)
    ours = statistics.median(trial.value for trial in trials if trial.contender == 0)
    for index, contender in enumerate([row.weft, *(rival for rival, _ in row.rivals)]):
        values = [trial.value for trial in trials if trial.contender == index]
        low, median, high = statistics.quantiles(values, method="inclusive")
        spread = (high - low) / 2 / median
        ratio = ours / median if index else None
        yield Line(row.name, contender.name, row.unit, median, len(values), spread, ring_ns, ratio)


def measure(row: Row, seconds: float) -> list[Heat]:
    if not row.rivals:
        return [with_targets(row, [Line(row.name, row.weft.name, row.unit, row.weft.measure())])]
    return [with_targets(row, summarize(row, trials)) for trials in race(row, seconds)]


def load(path: Path) -> list[Heat]:
    """Reads what Line.as_json wrote. The targets are left out, for `medians` to give today's."""
    heats: list[Heat] = []
    for text in path.read_text().splitlines():
        fields = dict(json.loads(text))
        line = Line(**{key: each for key, each in fields.items() if key not in ("target", "met")})
        if line.ratio is None:
            heats.append(Heat([]))
        elif not heats or heats[-1].lines[0].row != line.row:
            raise ValueError(f"a rival's line in {line.row} does not follow Weft's")
        heats[-1].lines.append(line)
    return heats


def median_line(lines: Sequence[Line]) -> Line:
    """A ratio is the median of the runs' ratios, since the host's speed drifts between runs."""
    fields = {
        field: statistics.median(getattr(line, field) for line in lines)
        for field in ("value", "spread", "ring_ns", "ratio")
        if getattr(lines[0], field) is not None
    }
    return replace(lines[0], trials=sum(line.trials for line in lines), **fields)


def medians(row: Row, every: Iterable[Heat]) -> list[Heat]:
    """Merges a row's heats from all runs into one for each placement, the nearest first."""
    merged = []
    for heats in by_placement([heat for heat in every if heat.lines[0].row == row.name]):
        contenders: dict[str, list[Line]] = {}
        for line in (line for heat in heats for line in heat.lines):
            contenders.setdefault(line.contender, []).append(line)
        merged.append(with_targets(row, map(median_line, contenders.values())))
    return sorted(merged, key=lambda heat: heat.ring_ns)
