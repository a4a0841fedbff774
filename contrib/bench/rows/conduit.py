"""shm and tcp against the bare hardware, the bare kernel, Open MPI and UCX."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from race import KIB, MIB, Contender, Row, Target, bare, built, job_command, label, output, weft_bench
from rivals import MPI_BENCH, NEEDS_MPI, NEEDS_UCX, mpirun, open_mpi, releases, ucx

PEERS = NEEDS_MPI | NEEDS_UCX
LONG_TRIAL = ("--iters", "3000000")  # beside the time that 30 ranks take to fall asleep
NOT_ABOVE = Target(at_most=1)
NO_CLIFF = Target(at_most=2.2)  # twice the bytes may take twice the time, and a little for noise


def shm(test: str, size: int, *args: str) -> Contender:
    return weft_bench(test, "--size", str(size), *args, conduit="shm")


def tcp(test: str, size: int, *args: str) -> Contender:
    return weft_bench(test, "--size", str(size), *args, conduit="tcp")


def round_trips(size: int) -> int:
    return 20_000_000 // (400 + size // 8)


def held_to(target: Target, rivals: Iterable[Contender]) -> list[tuple[Contender, Target]]:
    return [(rival, target) for rival in rivals]


def share_of_ring(ring_rate: float) -> Target:
    """Where the ring is very fast, instructions bound the rate, and the ring has next to none."""
    return Target(at_least=0.6 if ring_rate < 150 else 0.4)


def unread_at(size: int) -> Row:
    """UCX's handlers never read an eager payload, so the bytes stay in their sender's cache."""
    iters = round_trips(size)
    rivals = releases(ucx, "ucp_am_lat", size, "ns", iters)
    if size >= 4 * KIB:
        rivals += releases(ucx, "ucp_am_lat", size, "ns", iters, eager=True)
    if size <= 8 * KIB:
        rivals += releases(ucx, "am_lat", size, "ns", iters)
    return Row(
        f"sweep-unread-{label(size)}",
        f"{size} bytes each way on shm, which nobody reads",
        "ns",
        shm("am-latency-unread", size),
        held_to(NOT_ABOVE, rivals),
        needs=NEEDS_UCX,
        point=("unread", size),
        family="sweep-unread-*",
    )


def latency_at(size: int) -> Row:
    rivals = []
    for eager in (False, True) if size >= 4 * KIB else (False,):
        peers = releases(open_mpi, "latency", size, eager=eager)
        peers += releases(ucx, "tag_lat", size, "ns", round_trips(size), eager=eager)
        rivals += held_to(NOT_ABOVE, peers)
    if size > 8:
        half = replace(shm("am-latency", size // 2), name="weft, half the size", plotted=False)
        rivals.append((half, NO_CLIFF))
    return Row(
        f"sweep-latency-{label(size)}",
        f"{size} bytes each way on shm, half a round trip",
        "ns",
        shm("am-latency", size),
        rivals,
        needs=PEERS,
        point=("latency", size),
        family="sweep-latency-*",
    )


def bandwidth_at(size: int) -> Row:
    rivals = (
        replace(shm("put-bw", size, "--attached"), name="weft, attached"),
        bare("memcpy", "memcpy", size),
        *releases(open_mpi, "bw", size),
        *(releases(open_mpi, "bw", size, eager=True) if size >= 4 * KIB else ()),
        *releases(ucx, "ucp_put_bw", size, "GB/s", 1_000_000_000 // (2000 + size)),
    )
    return Row(
        f"sweep-bandwidth-{label(size)}",
        f"puts of {size} bytes on shm; Open MPI sends",
        "GB/s",
        shm("put-bw", size),
        held_to(Target(), rivals),
        needs=PEERS,
        point=("bandwidth", size),
    )


def rate_peers(transport: str, iters: int, *ucx_tests: str) -> Iterator[Contender]:
    yield from releases(open_mpi, "rate", 8, transport)
    for test in ucx_tests:
        yield from releases(ucx, test, 8, "Mmsg/s", iters, transport)


def tcp_rate(name: str, summary: str, target: Target, *args: str) -> Row:
    rivals = held_to(target, rate_peers("tcp", 15_000, "ucp_am_bw", "tag_bw"))
    return Row(name, summary, "Mmsg/s", tcp("am-rate", 8, *args), rivals, needs=PEERS)


def timed(name: str, command: Callable[[], Sequence[str]]) -> Contender:
    """Timed inside its namespace, so that the making of that is not counted."""
    script = 'start=${EPOCHREALTIME/[.,]}; "$@" >&2 && echo $((${EPOCHREALTIME/[.,]} - start))'

    def measure() -> float:
        libraries = {"LD_LIBRARY_PATH": built(".libs")}
        return int(output("bash", "-c", script, "-", *command(), isolated=True, env=libraries)) / 1e3

    return Contender(name, measure)


ROWS = [
    Row(
        "shm-latency",
        "8-byte request and reply, half a round trip",
        "ns",
        shm("am-latency", 8),
        [(bare("bare ring", "ring-latency"), Target(at_most=1.15))],
    ),
    Row(
        "shm-rate",
        "8-byte requests, without WEFT_MORE",
        "Mmsg/s",
        shm("am-rate", 8),
        [(bare("bare ring", "ring-rate"), share_of_ring)],
    ),
    Row(
        "shm-rate-peers",
        "the same, against other libraries",
        "Mmsg/s",
        shm("am-rate", 8),
        held_to(Target(at_least=5), rate_peers("shm", 500_000, "am_bw", "ucp_am_bw", "tag_bw")),
        needs=PEERS,
    ),
    Row(
        "shm-rate-idle",
        "the same, after traffic among all of 32 ranks, of which 30 are now idle",
        "Mmsg/s",
        weft_bench("am-rate", "--size", "8", *LONG_TRIAL, conduit="shm", ranks=32),
        [(replace(shm("am-rate", 8, *LONG_TRIAL), name="weft, 2 ranks"), Target(at_least=0.8))],
    ),
    Row(
        "shm-put",
        "1 MiB puts",
        "GB/s",
        shm("put-bw", MIB),
        [(bare("memcpy", "memcpy", MIB), Target(at_least=0.95))],
    ),
    Row(
        "shm-put-attached",
        "1 MiB puts into attached memory; Open MPI sends",
        "GB/s",
        shm("put-bw", MIB, "--attached"),
        held_to(
            Target(at_least=1),
            releases(open_mpi, "bw", MIB) + releases(open_mpi, "bw", MIB, eager=True),
        ),
        needs=NEEDS_MPI,
    ),
    Row(
        "tcp-latency",
        "8-byte request and reply on loopback, half a round trip",
        "ns",
        tcp("am-latency", 8),
        [(bare("bare socket", "tcp-latency"), Target(at_most=1.15))],
    ),
    Row(
        "tcp-latency-peers",
        "the same, against other libraries",
        "ns",
        tcp("am-latency", 8),
        held_to(
            NOT_ABOVE,
            releases(open_mpi, "latency", 8, "tcp") + releases(ucx, "tag_lat", 8, "ns", 5000, "tcp"),
        ),
        needs=PEERS,
    ),
    Row(
        "tcp-put",
        "1 MiB puts on loopback",
        "GB/s",
        tcp("put-bw", MIB),
        [(bare("bare socket", "tcp-bw", MIB), Target(at_least=0.9))],
    ),
    tcp_rate("tcp-rate", "8-byte requests on loopback", Target(at_least=1)),
    tcp_rate("tcp-rate-more", "the same, with WEFT_MORE", Target(at_least=20), "--more"),
    Row(
        "barrier",
        "8 ranks on 2 cores; Open MPI yields",
        "ns",
        weft_bench("barrier", conduit="shm", ranks=8, bound=False),
        held_to(NOT_ABOVE, releases(open_mpi, "barrier", ranks=8)),
        needs=NEEDS_MPI,
    ),
    Row(
        "launch",
        "launch, init, barrier and finalize of 2 ranks; an empty MPI program",
        "ms",
        timed("weft", lambda: job_command(2, "shm", "contrib/bench/cost-bench", "empty")),
        [(timed("Open MPI", lambda: (*mpirun(), built(MPI_BENCH))), Target(at_most=0.1))],
        needs=NEEDS_MPI,
    ),
    *(latency_at(1 << power) for power in range(3, 17)),
    *(unread_at(1 << power) for power in range(3, 17)),
    *(bandwidth_at(1 << power) for power in range(6, 23, 2)),
]
