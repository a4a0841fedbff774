"""Open MPI and UCX as contenders, each at its best settings within a host.

Debian's releases always race. So do the current ones, from conda-forge, where micromamba is present.
"""

from __future__ import annotations

import csv
import functools
import shutil
from collections.abc import Callable

from race import SOURCE, Contender, TrialError, built, cpus, output, two_cores, value

MPI_BENCH = "contrib/bench/mpi-bench"
NEEDS_MPI = {"mpirun.openmpi": "openmpi-bin", MPI_BENCH: "libopenmpi-dev"}
NEEDS_UCX = {"ucx_perftest": "ucx-utils", "ss": "iproute2"}

# The values of `current` that can race here.
RELEASES = (False, True) if shutil.which("micromamba") else (False,)
CURRENT_MPI = "5"
CURRENT_UCX = "1.22"
# As it loads, that UCX waits 50 ms at each function that it hooks, for threads that do not exist yet.
# Open MPI 5 loads it too.
QUICK_START = ("env", "UCX_MEM_BISTRO_GRACE_DURATION=0")

# Naming the transport also spares Open MPI its search for hardware.
MPI_TRANSPORTS = {
    "shm": "--mca pml ob1 --mca btl self,vader",
    "tcp": "--mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo",
}
# From its eager limit of 4 KiB up to some size, a copy is quicker than a rendezvous.
MPI_EAGER = {
    f"OMPI_MCA_btl_vader_{limit}": "131072"
    for limit in ("eager_limit", "rndv_eager_limit", "max_send_size")
}
MPI_CROWDED = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1"

# UCX keeps a segment's length in 16 bits: with larger ones, 64 KiB arrive as a few bytes.
UCX_EAGER = {"UCX_RNDV_THRESH": "inf", "UCX_MM_SEG_SIZE": "33k"}
UCX_PAIR = """
perftest=$1 first=$2 second=$3; shift 3
"$perftest" -c $second "$@" >/dev/null & server=$!
until ss -Hltn | grep -q :13337; do kill -0 $server || exit; sleep 0.01; done
"$perftest" 127.0.0.1 -c $first -f -v "$@" || { kill $server; exit 1; }
wait $server
"""


@functools.cache
def conda(package: str, version: str) -> str:
    """Installs a package where the tests keep it, and returns its prefix."""
    return output(str(SOURCE / "test/support/conda"), package, version).strip()


def open_mpi_5() -> tuple[str, tuple[str, ...]]:
    """Its launcher, and the flags to build with it."""
    prefix = conda("openmpi", CURRENT_MPI)
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmpi")
    return f"{prefix}/bin/mpirun", flags


@functools.cache
def current_mpi_bench() -> str:
    program = built(f"{MPI_BENCH}-openmpi5")
    source = str(SOURCE / f"{MPI_BENCH}.c")
    output("cc", "-O2", "-pthread", f"-I{SOURCE}", "-o", program, source, *open_mpi_5()[1])
    return program


def mpirun(transport: str = "shm", ranks: int = 2, current: bool = False) -> tuple[str, ...]:
    """The start of a command, to be run isolated."""
    placing = "--bind-to core" if ranks <= 2 else MPI_CROWDED
    options = f"-n {ranks} {placing} {MPI_TRANSPORTS[transport]}"
    if current:
        options = options.replace("vader", "sm")
        return (*two_cores(), *QUICK_START, open_mpi_5()[0], *options.split())
    return (*two_cores(), "mpirun.openmpi", *options.split())


def open_mpi(
    test: str,
    size: int = 0,
    transport: str = "shm",
    ranks: int = 2,
    eager: bool = False,
    current: bool = False,
) -> Contender:
    """A test of mpi-bench."""
    btl = "sm" if current else "vader"
    env = {key.replace("vader", btl): limit for key, limit in MPI_EAGER.items()} if eager else {}

    def measure() -> float:
        program = current_mpi_bench() if current else built(MPI_BENCH)
        command = (*mpirun(transport, ranks, current), program, test, str(size))
        return value(output(*command, isolated=True, env=env), test=test)

    return Contender("Open MPI" + current * f" {CURRENT_MPI}" + eager * ", eager", measure)


def ucx(
    test: str,
    size: int,
    unit: str,
    iters: int,
    transport: str = "shm",
    eager: bool = False,
    current: bool = False,
) -> Contender:
    """A test of ucx_perftest. Those of UCT, its raw lower layer, have no prefix."""
    raw = not test.startswith(("ucp_", "tag_"))
    env = {"UCX_TLS": "sm"} if transport == "shm" else {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}
    env |= UCX_EAGER if eager else {}
    if current and test == "ucp_put_bw" and transport == "shm":
        env["UCX_TLS"] = "posix,sysv"  # it would prefer cma, which is slower than its mapping
    args = f"-t {test} -s {size} -n {iters} -w {iters // 8}".split()
    args += ["-x", "posix", "-d", "memory", "-D", "short" if size <= 64 else "bcopy"] if raw else []

    def measure() -> float:
        perftest = f"{conda('ucx', CURRENT_UCX)}/bin/ucx_perftest" if current else "ucx_perftest"
        pair = (*current * QUICK_START, "sh", "-c", UCX_PAIR, "-", perftest, *map(str, cpus()))
        text = output(*pair, *args, isolated=True, env=env)
        try:
            result = list(csv.DictReader(text.splitlines()))[-1]
            if unit == "ns":  # whichever of its median and its mean is better
                return 1e3 * min(float(result["50.0_percentile_lat"]), float(result["overall_lat"]))
            return float(result["overall_mr"]) * (1e-6 if unit == "Mmsg/s" else size * 1e-9)
        except (IndexError, KeyError, TypeError, ValueError):
            raise TrialError(f"expected ucx_perftest's table, and got: {text!r}") from None

    return Contender("UCX" + current * f" {CURRENT_UCX}" + f" {test}" + eager * ", eager", measure)


def releases(peer: Callable[..., Contender], *args: object, **options: object) -> list[Contender]:
    """`open_mpi` or `ucx` with these arguments, in each release."""
    return [peer(*args, **options, current=current) for current in RELEASES]
