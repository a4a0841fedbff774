"""rdma, ucx and mpi against the libraries that they stand on."""

import statistics

from race import Contender, Row, Target, TrialError, built, cpus, output, value, weft_bench
from rivals import NEEDS_MPI, NEEDS_UCX, mpirun, open_mpi, ucx

# fi_pingpong times the making of its connection too. Its sweep of sizes starts at 0 bytes, so we
# leave that line out, take the next six (1 to 8 bytes), and end it.
PINGPONG = """
mount -t tmpfs shm /dev/shm  # for the files that it then leaves
pingpong="fi_pingpong -p $0 -d $1 -e rdm -m tagged -S all -I $2"
taskset -c $3 $pingpong >/dev/null 2>&1 & server=$!
until ss -Hltn | grep -q :47592; do kill -0 $server || exit; sleep 0.02; done
taskset -c $4 stdbuf -oL $pingpong 127.0.0.1 | head -n 8
kill $server 2>/dev/null; wait
"""


def fi_pingpong(provider: str, domain: str, iters: int) -> Contender:
    def measure() -> float:
        args = (provider, domain, *map(str, (iters, *cpus())))
        text = output("sh", "-c", PINGPONG, *args, isolated=True)
        lines = [line.split() for line in text.splitlines()[2:]]
        if len(lines) != 6 or lines[-1][0] != "8":
            raise TrialError(f"expected fi_pingpong's sizes up to 8 bytes, and got: {text!r}")
        return 1000 * statistics.median(float(line[6]) for line in lines)

    return Contender("fi_pingpong", measure)


def rdma_row(provider: str, domain: str, iters: int) -> Row:
    choice = ("--mca", "conduit_rdma_provider", provider, "--mca", "conduit_rdma_domain", domain)
    return Row(
        f"rdma-{provider}-latency",
        f"8-byte request and reply on libfabric's provider {provider}, half a round trip",
        "ns",
        weft_bench("am-latency", "--size", "8", *choice, conduit="rdma", isolated=True),
        [(fi_pingpong(provider, domain, iters), Target(at_most=1.15))],
        needs={
            "fi_pingpong": "libfabric-bin",
            "weft/weft_conduit_rdma.la": "libfabric-dev",
        },
    )


def ucx_rows(transport: str, iters: int) -> list[Row]:
    def ours(test: str, size: int) -> Contender:
        choice = ("--mca", "conduit_ucx_transports", transport)
        return weft_bench(test, "--size", str(size), *choice, conduit="ucx", isolated=True)

    needs = {**NEEDS_UCX, "weft/weft_conduit_ucx.la": "libucx-dev"}
    mib = 1 << 20
    return [
        Row(
            f"ucx-{transport}-latency",
            f"8-byte request and reply on UCX's transport {transport}, half a round trip",
            "ns",
            ours("am-latency", 8),
            [(ucx("ucp_am_lat", 8, "ns", iters, transport), Target(at_most=1.15))],
            needs=needs,
        ),
        Row(
            f"ucx-{transport}-put",
            f"puts of 1 MiB on UCX's transport {transport}",
            "GB/s",
            ours("put-bw", mib),
            [
                (ucx(test, mib, "GB/s", 200, transport), Target(at_least=0.9))
                for test in ("ucp_put_bw", "ucp_am_bw")
            ],
            needs=needs,
        ),
    ]


NEEDS_MPI_CONDUIT = {**NEEDS_MPI, "weft/weft_conduit_mpi.la": "libopenmpi-dev"}


def over_mpi(test: str, size: int, *settings: str) -> Contender:
    def measure() -> float:
        bench = (built("tools/weft-bench"), *f"{test} --json --size {size} --mca conduit mpi".split())
        return value(output(*mpirun(), *bench, *settings, isolated=True), conduit="mpi")

    return Contender("weft", measure)


def mpi_row(name: str, summary: str, *settings: str) -> Row:
    return Row(
        name,
        f"8-byte request and reply over Open MPI, half a round trip, {summary}",
        "ns",
        over_mpi("am-latency", 8, *settings),
        [(open_mpi("latency", 8), Target(at_most=1.3))],
        needs=NEEDS_MPI_CONDUIT,
    )


ROWS = [
    rdma_row("tcp", "lo", 3000),
    rdma_row("shm", "shm", 20000),
    *ucx_rows("tcp", 10_000),
    *ucx_rows("shm", 200_000),
    mpi_row("mpi-latency", "where only Weft has MPI_THREAD_MULTIPLE"),
    mpi_row(
        "mpi-single-latency",
        "where both have MPI_THREAD_SINGLE",
        *("--mca", "conduit_mpi_thread_level", "single"),
    ),
    Row(
        "mpi-put",
        "puts of 1 MiB over Open MPI, against its sends in windows of 64",
        "GB/s",
        over_mpi("put-bw", 1 << 20),
        [(open_mpi("bw", 1 << 20), Target(at_least=0.8))],
        needs=NEEDS_MPI_CONDUIT,
    ),
]
