"""Threads on lanes, against one thread and against Open MPI; and the progress thread's cost."""

from race import Contender, Row, Target, built, job_command, output, two_cores, value
from rivals import MPI_BENCH, MPI_CROWDED, MPI_TRANSPORTS, NEEDS_MPI

PROGRESS_THREAD = 2


def threads(name: str, test: str, number: int, ranks: int = 2, bound: bool = False) -> Contender:
    def measure() -> float:
        launcher, *rest = job_command(ranks, "shm", "contrib/bench/thread-bench", test, str(number))
        command = (*two_cores(), launcher, "--bind-to", "core" if bound else "none", *rest)
        return value(output(*command, env={"LD_LIBRARY_PATH": built(".libs")}), test=test)

    return Contender(name, measure)


def open_mpi_threads(name: str, placing: str) -> Contender:
    def measure() -> float:
        launch = f"mpirun.openmpi -n 2 {placing} {MPI_TRANSPORTS['shm']}".split()
        command = (*two_cores(), *launch, built(MPI_BENCH), "threads", "8")
        return value(output(*command, isolated=True), test="threads")

    return Contender(name, measure)


ROWS = [
    Row(
        f"threads-{test}",
        f"two threads on two lanes: {work}",
        "Mop/s",
        threads("weft", test, 2, ranks),
        [(threads("one thread", test, 1, ranks), Target(at_least=1.7))],
    )
    for test, ranks, work in (
        ("self", 1, "8-byte messages to their own rank"),
        ("put", 2, "8-byte puts to a sleeping neighbour"),
        ("atomic", 2, "fetch-and-adds on a sleeping neighbour"),
    )
]
ROWS += [
    Row(
        "threads-rate",
        "8-byte messages between 2 ranks of 2 threads, against MPI_THREAD_MULTIPLE",
        "Mmsg/s",
        threads("weft", "rate", 2, bound=True),
        [
            (open_mpi_threads(name, placing), Target(at_least=3))
            for name, placing in (
                ("Open MPI, bound", "--bind-to core"),
                ("Open MPI, bound and yielding", "--bind-to core --mca mpi_yield_when_idle 1"),
                ("Open MPI, yielding", MPI_CROWDED),
            )
        ],
        needs=NEEDS_MPI,
    ),
    Row(
        "threads-barrier",
        "a barrier of 2 ranks with a progress thread, on the ranks' own cores",
        "ns",
        threads("weft", "barrier", PROGRESS_THREAD, bound=True),
        [(threads("no threads", "barrier", 0, bound=True), Target(at_most=1.5))],
    ),
    Row(
        "threads-lane",
        "making and destroying a lane, beside 10,000 others",
        "ns",
        threads("weft", "lane", 10000, ranks=1),
    ),
]
