"""What a row of the comparison is, and how it is measured.

Each file in rows/ lists its rows in ROWS. The two cores of a virtual machine may drift between
sharing a cache and not, which changes latency severalfold. So trials are short and interleaved,
the bare ring is probed around each, and only trials of one placement are compared.
"""

from __future__ import annotations

import functools
import json
import math
import os
import random
import shlex
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

SOURCE = Path(__file__).resolve().parents[2]
KIB = 1 << 10
MIB = 1 << 20
TRIAL_TIMEOUT_S = 120
PLACEMENT_WIDTH = 1.6  # probes within this factor of each other are of one placement
MIN_TRIALS = 3  # of each contender, for a placement to be reported
WAITING_PROBES = 4
MAX_SPOILT = 40


class TrialError(Exception):
    """A contender could not be measured."""


@dataclass(frozen=True)
class Contender:
    """`measure` runs one short trial (a few tenths of a second) and returns the row's unit."""

    name: str
    measure: Callable[[], float]
    plotted: bool = True


@dataclass(frozen=True)
class Target:
    """Bounds on Weft's figure divided by a rival's; or, in Row.limit, on the figure itself."""

    at_least: float | None = None
    at_most: float | None = None

    def met(self, value: float) -> bool:
        return (self.at_least is None or value >= self.at_least) and (
            self.at_most is None or value <= self.at_most
        )

    def strain(self, value: float) -> float:
        """How near a value is to its bound: more than 1 is a miss, and 0 means that there is none."""
        if self.at_least is not None:
            return self.at_least / value if value else math.inf
        return 0 if self.at_most is None else value / self.at_most

    def __str__(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        return " ".join(f"{sign} {bound:.4g}" for sign, bound in bounds if bound is not None)


@dataclass(frozen=True)
class Row:
    """A race against rivals (Target() sets no bound); or, with none, one figure and its limit."""

    name: str
    summary: str
    unit: str
    weft: Contender
    # A target may be a function of the rival's own figure.
    rivals: Sequence[tuple[Contender, Target | Callable[[float], Target]]] = ()
    limit: Target = Target()
    # What must exist, or else the row is skipped: a program in PATH or a path in the build tree,
    # and the Debian package that brings it.
    needs: Mapping[str, str] = field(default_factory=dict)
    point: tuple[str, int] | None = None  # the plot that it is in, and its size there
    family: str = ""  # a pattern for the rows that share one line of the Markdown table
    share: float = 1  # of the usual time for a row, where turns are short
    # Entered once for a run of rows that have the same, so that they can share running jobs.
    scope: AbstractContextManager[None] = nullcontext()


def label(size: int) -> str:
    return f"{size // MIB}m" if size >= MIB else f"{size // KIB}k" if size >= KIB else str(size)


def built(path: str) -> str:
    """A file in the build tree."""
    return str(Path(os.environ["BUILD"]) / path)


def output(*command: str, isolated: bool = False, env: Mapping[str, str] | None = None) -> str:
    """Runs a command. Isolate whatever uses MPI, UCX, PMIx or libfabric from the real network."""
    if isolated:
        command = (str(SOURCE / "test/support/isolated"), *command)
    try:
        done = subprocess.run(
            ("timeout", "--verbose", "--kill-after=5", str(TRIAL_TIMEOUT_S), *command),
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise TrialError(f"{shlex.join(command)} failed:\n{error.stderr.strip()}") from error
    return done.stdout


def value(text: str, **wanted: object) -> float:
    """The "value" in a last line of JSON, whose other fields must be as wanted."""
    try:
        result = json.loads(text.splitlines()[-1])
        if all(result[key] == each for key, each in wanted.items()):
            return float(result["value"])
    except (IndexError, KeyError, TypeError, ValueError):
        pass
    raise TrialError(f"expected a result with {wanted or 'a value'}, and got: {text!r}")


@functools.cache
def cpus() -> tuple[int, int]:
    """A CPU of each core to which weft-run binds two ranks. Pin rivals to the same."""
    show = 'echo "$PMI_RANK" $(grep Cpus_allowed_list /proc/self/status | grep -oE "[0-9]+")'
    lines = output(built("tools/weft-run"), "-n", "2", "--bind-to", "core", "sh", "-c", show)
    first, second = (int(line.split()[1]) for line in sorted(lines.splitlines()))
    if first == second:
        raise TrialError("a race needs two cores")
    return first, second


def job_command(ranks: int, conduit: str, program: str, *args: str) -> tuple[str, ...]:
    """Starts a built program's ranks without libtool's scripts, and so needs LD_LIBRARY_PATH."""

    def binary(path: str) -> str:
        return built(f"{os.path.dirname(path)}/.libs/{os.path.basename(path)}")

    launch = (binary("tools/weft-run"), "-n", str(ranks), "--mca", "conduit", conduit)
    return (*launch, binary(program), *args)


def job(ranks: int, conduit: str, program: str, *args: str) -> str:
    command = job_command(ranks, conduit, program, *args)
    return output(*command, env={"LD_LIBRARY_PATH": built(".libs")})


def two_cores() -> tuple[str, ...]:
    """The start of a command that is confined to the cores of the race."""
    return ("taskset", "--cpu-list", ",".join(map(str, cpus())))


def weft_bench(
    test: str,
    *args: str,
    conduit: str,
    ranks: int = 2,
    bound: bool = True,
    isolated: bool = False,
    name: str = "weft",
) -> Contender:
    """weft-bench TEST ARGS on two cores, making sure that the conduit served."""

    def measure() -> float:
        launch = (*two_cores(), built("tools/weft-run"), "-n", str(ranks))
        settings = ("--mca", "conduit", conduit, "--bind-to", "core" if bound else "none")
        bench = (built("tools/weft-bench"), test, "--json", *args)
        return value(output(*launch, *settings, *bench, isolated=isolated), conduit=conduit)

    return Contender(name, measure)


def bare(name: str, test: str, size: int = 8) -> Contender:
    """A baseline of bare-bench."""
    return Contender(
        name,
        lambda: value(output(built("contrib/bench/bare-bench"), test, *map(str, (size, *cpus())))),
    )


@dataclass(frozen=True)
class Trial:
    contender: int  # 0 for Weft, then the rivals
    value: float
    ring_ns: float


class Probed(Protocol):
    @property
    def ring_ns(self) -> float: ...


P = TypeVar("P", bound=Probed)


def densest(figures: Sequence[P]) -> list[P]:
    """The most figures that are of one placement."""
    windows = (
        [each for each in figures if low.ring_ns <= each.ring_ns <= low.ring_ns * PLACEMENT_WIDTH]
        for low in figures
    )
    return max(windows, key=len)


def by_placement(figures: Sequence[P]) -> Iterator[list[P]]:
    """Groups figures by their probes, the commonest placement first."""
    left = list(figures)
    while left:
        group = densest(left)
        left = [each for each in left if each not in group]
        yield group


def placements(trials: Sequence[Trial], contenders: int) -> list[list[Trial]]:
    """The groups of trials that have enough of everyone, the nearest placement first."""
    groups = [
        group
        for group in by_placement(trials)
        if all(sum(t.contender == i for t in group) >= MIN_TRIALS for i in range(contenders))
    ]
    return sorted(groups, key=lambda group: group[0].ring_ns)


def alike(one_ns: float, other_ns: float) -> bool:
    return max(one_ns, other_ns) <= min(one_ns, other_ns) * PLACEMENT_WIDTH


def tally(trials: Sequence[Trial], contenders: int, ring_ns: float) -> list[int]:
    """How many trials each contender has had in one placement."""
    here = [trial.contender for trial in trials if alike(trial.ring_ns, ring_ns)]
    return [here.count(index) for index in range(contenders)]


def shortfall(trials: Sequence[Trial], contenders: int, ring_ns: float) -> int:
    """How many more trials a placement needs before it can be reported."""
    return sum(max(MIN_TRIALS - count, 0) for count in tally(trials, contenders, ring_ns))


def race(row: Row, seconds: float) -> list[list[Trial]]:
    """Takes turns for the row's share of `seconds`, and returns each placement's trials.

    Each turn goes to a contender with the fewest trials in the placement of that moment, so a trial
    that a move has spoilt costs one turn and not a round. Lots are drawn among those, so that nobody
    always follows the same one. No figure has a say in which trials are run or kept.
    """
    contenders = [row.weft, *(rival for rival, _ in row.rivals)]
    probe = bare("probe", "probe").measure
    trials: list[Trial] = []
    end = time.monotonic() + seconds * row.share
    before = probe()
    spoilt = 0
    while not (groups := placements(trials, len(contenders))) or time.monotonic() < end:
        # A probe costs far less than a trial, so wait a little for the placement that lacks least.
        lacks = functools.partial(shortfall, trials, len(contenders))
        least = min(map(lacks, {before, *(trial.ring_ns for trial in trials)}))
        for _ in range(0 if groups else WAITING_PROBES):
            if lacks(before) > least:
                before = probe()
        counts = tally(trials, len(contenders), before)
        index = random.choice([i for i, count in enumerate(counts) if count == min(counts)])
        figure = contenders[index].measure()
        after = probe()
        spoilt = 0 if alike(before, after) else spoilt + 1
        if not spoilt:
            trials.append(Trial(index, figure, (before + after) / 2))
        elif spoilt == MAX_SPOILT:
            raise TrialError(f"the cores' placement changed in each of {spoilt} trials in a row")
        before = after
    return groups
