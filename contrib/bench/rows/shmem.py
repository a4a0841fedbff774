"""OpenSHMEM against Open MPI's, from one source, on the symmetric heap and on static data."""

from __future__ import annotations

import functools

from race import SOURCE, Contender, Row, Target, built, output, two_cores, value

BENCH = "contrib/bench/shmem/shmem-bench"
NEEDS = {"/usr/bin/oshrun": "openmpi-bin", "/usr/bin/oshcc": "libopenmpi-dev"}
UCX = {"shm": "-x UCX_TLS=sm,self", "tcp": "-x UCX_TLS=tcp,self -x UCX_NET_DEVICES=lo"}


def weft(test: str, memory: str, conduit: str, name: str = "weft") -> Contender:
    def measure() -> float:
        launch = (built("tools/weft-run"), "-n", "2", "--bind-to", "core", "--mca", "conduit", conduit)
        return value(output(*two_cores(), *launch, built(BENCH), memory, test), test=test)

    return Contender(name, measure)


@functools.cache
def open_mpi_program() -> str:
    program = built(f"{BENCH}-openmpi")
    output("/usr/bin/oshcc", "-O2", "-o", program, str(SOURCE / f"{BENCH}.c"))
    return program


def open_mpi(test: str, conduit: str) -> Contender:
    """Always on its heap, where it is faster. Version 4.1 may crash as it ends, after its result."""

    def measure() -> float:
        launch = f"/usr/bin/oshrun -n 2 --bind-to core --mca memory ^patcher {UCX[conduit]}"
        command = (*two_cores(), *launch.split(), open_mpi_program(), "heap", test)
        return value(output("sh", "-c", '"$@" | grep value', "-", *command, isolated=True), test=test)

    return Contender("Open MPI", measure)


# The test, the transport, what one step is, and the greatest share of Open MPI's time.
RACES = [
    ("p", "shm", "shmem_long_p", 0.3),
    ("g", "shm", "shmem_long_g", 0.3),
    ("fetch-add", "shm", "shmem_long_atomic_fetch_add", 0.3),
    ("iput", "shm", "shmem_long_iput of 1,024 words", 0.3),
    ("barrier", "shm", "shmem_barrier_all", 0.7),
    ("sum", "shm", "a sum of one double", 0.7),
    ("latency", "shm", "a put and the wait for it: half a round trip", 1.1),
    ("gups", "shm", "an update of a random word, by both PEs in tables of 1 MiB", 0.5),
    ("sort", "shm", "a key in a bucket sort that sends batches of 1 KiB", 1),
    ("latency", "tcp", "a put and the wait for it: half a round trip", 0.5),
    ("p", "tcp", "shmem_long_p, in a stream that ends with a quiet", 0.1),
    ("add", "tcp", "shmem_long_atomic_add, in a stream that ends with a quiet", 0.1),
]

ROWS = [
    Row(
        f"shmem-{test}-{conduit}-{memory}",
        summary,
        "ns",
        weft(test, memory, conduit),
        [(open_mpi(test, conduit), Target(at_most=share))],
        needs=NEEDS,
        family=f"shmem-{test}-{conduit}-*",
    )
    for test, conduit, summary, share in RACES
    for memory in ("heap", "static")
] + [
    Row(
        f"shmem-put-1m-shm-{memory}",
        "shmem_putmem of 1 MiB",
        "ns",
        weft("put-1m", memory, "shm"),
        [(weft("memcpy", memory, "shm", name="memcpy"), Target(at_most=1 / 0.95))],
        family="shmem-put-1m-shm-*",
    )
    for memory in ("heap", "static")
]
