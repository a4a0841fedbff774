"""The Active Messages 2 library against the calls that it is built on."""

from race import Contender, Row, Target, built, output, value, weft_bench


def through_the_layer() -> float:
    launch = (built("tools/weft-run"), "-n", "2", "--mca", "conduit", "shm", "--bind-to", "core")
    return value(output(*launch, built("contrib/bench/am2-bench")))


ROWS = [
    Row(
        "am2-latency",
        "a Short request and reply through contrib/am2 on shm, half a round trip",
        "ns",
        Contender("am2", through_the_layer),
        [
            (
                weft_bench("am-latency", "--size", "0", conduit="shm", name="native"),
                Target(at_most=1.25),
            )
        ],
    ),
]
