"""Recovery from a death, against Open MPI 5's fault-tolerant mode (ULFM)."""

import array
import functools
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from race import SOURCE, Contender, Row, Target, TrialError, built, job_command, output, two_cores
from rivals import QUICK_START, open_mpi_5

RANKS = 16
ULFM = f"--with-ft ulfm -n {RANKS} --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
ULFM += " --mca pml ob1 --mca btl self,sm"


@functools.cache
def ulfm_command() -> tuple[str, ...]:
    """Compiles Open MPI 5's side of the benchmark."""
    launcher, flags = open_mpi_5()
    program = built("contrib/bench/recovery-mpi")
    source = str(SOURCE / "contrib/bench/recovery-mpi.c")
    output("cc", "-O2", f"-I{SOURCE}", "-o", program, source, *flags)
    return (*QUICK_START, launcher, *ULFM.split(), program)


def weft_command() -> tuple[str, ...]:
    launcher, *rest = job_command(RANKS, "shm", "contrib/bench/recovery")
    libraries = f"LD_LIBRARY_PATH={built('.libs')}"
    return ("env", libraries, launcher, "--keep-going", "--bind-to", "none", *rest)


def recovery(name: str, command: Callable[[], Sequence[str]], victim: int) -> Contender:
    """The time from the kill until the last survivor has left a barrier on the new team."""

    def measure() -> float:
        with tempfile.NamedTemporaryFile() as file:
            # A launcher's status tells of the kill, so only the times show that the job recovered.
            job = ("sh", "-c", '"$@" 2>&1 || true', "-", *command(), str(victim), file.name)
            printed = output(*two_cores(), *job, isolated=True)
            times = array.array("d", Path(file.name).read_bytes())
        if len(times) != RANKS or min(times) != times[victim] or not times[victim]:
            raise TrialError(f"not every survivor recovered under {name}:\n{printed}")
        return (max(times) - times[victim]) / 1e6

    return Contender(name, measure)


ROWS = [
    Row(
        name,
        f"from the kill of rank {victim} of {RANKS}, on shm, to a barrier on the shrunk team",
        "ms",
        recovery("weft", weft_command, victim),
        [(recovery("Open MPI 5", ulfm_command, victim), Target(at_most=0.5))],
    )
    for name, victim in (("recovery", 5), ("recovery-rank-0", 0))
]
