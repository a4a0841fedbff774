"""Strides, signals and small puts, each against the plainest way to do the same work."""

from race import Contender, Row, Target, bare, weft_bench
from rivals import NEEDS_MPI, open_mpi, releases

WORDS = 1024 * 8  # the bytes of a strided put


def bench(conduit: str, test: str, size: int, *args: str, name: str = "weft") -> Contender:
    return weft_bench(test, "--size", str(size), *args, conduit=conduit, name=name)


ROWS = [
    Row(
        "memory-strided-shm",
        "a put of 1,024 words to every other word",
        "ns",
        bench("shm", "put-strided", WORDS),
        [(bare("C loop", "strided", WORDS), Target(at_most=1.3))],
    ),
    Row(
        "memory-strided-tcp",
        "the same on loopback",
        "ns",
        bench("tcp", "put-strided", WORDS),
        [(bench("tcp", "put-latency", WORDS, name="weft, contiguous"), Target(at_most=2))],
    ),
    Row(
        "memory-signal-shm",
        "an 8-byte put with a signal, and the wait for it: half a round trip",
        "ns",
        bench("shm", "put-signal", 8),
        [(bare("bare ring", "ring-latency"), Target(at_most=1.25))],
    ),
    Row(
        "memory-signal-tcp",
        "the same on loopback",
        "ns",
        bench("tcp", "put-signal", 8),
        [(bench("tcp", "am-latency", 8, name="weft, active message"), Target(at_most=1.15))],
    ),
    Row(
        "memory-more-tcp",
        "8-byte puts with WEFT_MORE, on loopback",
        "Mmsg/s",
        bench("tcp", "put-rate", 8, "--more"),
        [(bench("tcp", "put-rate", 8, name="weft, without it"), Target(at_least=20))],
    ),
    Row(
        "memory-attached-shm",
        "64-byte puts into attached memory, without WEFT_MORE; Open MPI sends",
        "Mmsg/s",
        bench("shm", "put-rate", 64, "--attached"),
        [(rival, Target(at_least=1)) for rival in releases(open_mpi, "rate", 64)],
        needs=NEEDS_MPI,
    ),
]
