"""Collectives against Open MPI, MPICH and, where micromamba is present, Open MPI 5 and UCC."""

import shutil
import sysconfig
from collections.abc import Iterator, Sequence

from collectives import LAYOUTS, NAMES, Layout
from race import KIB, MIB, Contender, Row, Target, label
from rivals import NEEDS_MPI

SIZES = [8 << 3 * step for step in range(8)]
SWEPT = ("allreduce", "broadcast", "allgather", "alltoall")
OTHERS = "reduce reduce-scatter scan exscan gather scatter allgatherv alltoallv".split()
# mpicc.mpich comes with the launcher, and its headers in another package.
MPICH_HEADERS = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}/mpich"
NEEDS_MPICH = {"mpirun.mpich": "mpich", MPICH_HEADERS: "libmpich-dev"}
SHARE = 0.3  # the jobs are already running, so a turn is short


def contender(layout: Layout, library: str, operation: str, size: int, name: str = "") -> Contender:
    return Contender(name or NAMES[library], lambda: layout.measure(library, operation, size))


def libraries(layout: Layout, operation: str, size: int) -> Iterator[str]:
    """MPICH and Open MPI's coll sm spin, so they race only with a core for each rank."""
    eager = layout.transport == "shm" and 4 * KIB <= size <= 256 * KIB
    for mpi in ("openmpi", "openmpi5") if shutil.which("micromamba") else ("openmpi",):
        yield from (mpi, f"{mpi}-eager") if eager else (mpi,)
    if shutil.which("micromamba"):
        yield "ucc"
    if layout.ranks == 2:
        yield "mpich"
        if operation in ("barrier", "allreduce", "broadcast"):
            yield "openmpi-sm"


def sizes(layout: Layout, operation: str) -> Sequence[int]:
    """With 8 ranks, a block for each stops at 2 MiB, which makes a buffer of 16 MiB."""
    if operation == "allreduce":
        return sorted([*SIZES, MIB])
    return SIZES[:-1] if layout.ranks == 8 and operation != "broadcast" else SIZES


def against_rivals(family: str, operation: str, size: int = 8) -> Row:
    layout = LAYOUTS[family]
    sized = operation != "barrier"
    target = Target(at_most=0.7 if layout.ranks == 2 and size == 8 else 1)
    return Row(
        f"coll-{family}-{operation}" + sized * f"-{label(size)}",
        operation + sized * f" of {size} bytes" + f", {layout.ranks} ranks on {layout.transport}",
        "us",
        contender(layout, "weft", operation, size),
        [
            (contender(layout, library, operation, size), target)
            for library in libraries(layout, operation, size)
        ],
        needs=NEEDS_MPI | (NEEDS_MPICH if layout.ranks == 2 else {}),
        family=f"coll-{family}-{operation}*",
        share=SHARE,
        scope=layout,
    )


def against_allreduce(operation: str) -> Row:
    layout = LAYOUTS["2"]
    return Row(
        f"coll-own-{operation}",
        f"{operation} of 8 bytes, 2 ranks on shm",
        "us",
        contender(layout, "weft", operation, 8),
        [(contender(layout, "weft", "allreduce", 8, "weft, allreduce"), Target(at_most=1.2))],
        family="coll-own-*",
        share=SHARE,
        scope=layout,
    )


def rows(family: str) -> Iterator[Row]:
    yield against_rivals(family, "barrier")
    for operation in SWEPT:
        for size in sizes(LAYOUTS[family], operation):
            yield against_rivals(family, operation, size)


ROWS = [*map(against_allreduce, OTHERS), *(row for family in LAYOUTS for row in rows(family))]
