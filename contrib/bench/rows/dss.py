"""Typed buffers against msgpack-c and memcpy."""

from race import Contender, Row, Target, built, cpus, output, value

RIVALS = "contrib/bench/dss-rivals"
NEEDS = {RIVALS: "libmsgpack-dev"}


def pinned(program: str, *args: str) -> str:
    return output("taskset", "--cpu-list", str(cpus()[0]), built(program), *args)


def weft(test: str, *args: str) -> Contender:
    command = ("tools/weft-bench", test, "--json", "--mca", "dss", "portable", *args)
    return Contender("weft", lambda: value(pinned(*command), conduit="portable"))


def rival(name: str, test: str, *args: str) -> Contender:
    return Contender(name, lambda: value(pinned(RIVALS, test, *args), test=test))


def array(label: str, size: int) -> Row:
    """msgpack-c takes seconds over the largest, at a fiftieth of the speed."""
    slow = [(rival("msgpack-c", "array", str(size)), Target())] if size <= 1 << 20 else []
    return Row(
        f"dss-array-{label}",
        f"pack and unpack {size} bytes of int32",
        "GB/s",
        weft("dss-array", "--size", str(size)),
        [
            (rival("two memcpys", "two-memcpys", str(size)), Target(at_least=0.7)),
            *slow,
        ],
        needs=NEEDS,
    )


ROWS = [
    Row(
        "dss-record",
        "pack and unpack a uint8, a uint32 and a string, which is seen in place",
        "ns",
        weft("dss-record"),
        [
            (rival("msgpack-c", "record"), Target()),
            (rival("msgpack-c, 1 zone", "record-zone"), Target(at_most=0.5)),
        ],
        needs=NEEDS,
    ),
    Row(
        "dss-record-copy",
        "the same, with the string copied and freed",
        "ns",
        weft("dss-record-copy"),
        [(rival("msgpack-c", "record-copy"), Target())],
        needs=NEEDS,
    ),
    array("4k", 4 << 10),
    array("64k", 64 << 10),
    array("1m", 1 << 20),
    array("64m", 64 << 20),
]
