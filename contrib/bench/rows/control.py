"""Control messages against bare sockets, and their matching against itself."""

from race import Contender, Row, Target, bare, built, output, value

# Matching must take no longer in a crowd; this much is the noise between equal runs.
NO_LONGER = Target(at_most=1.05)
# The host's speed jumps by a fifth now and then, so short turns give both sides the same share of it.
ITERS = "20000"


def oob(test: str, *args: str, ranks: int = 1, unix: bool = True, name: str = "weft") -> Contender:
    """weft-bench TEST ARGS over the oob component."""

    def measure() -> float:
        launch = (built("tools/weft-run"), "-n", str(ranks), "--bind-to", "core")
        settings = ("--mca", "rml", "oob", "--mca", "rml_unix_sockets", str(unix))
        bench = (built("tools/weft-bench"), test, "--json", *args)
        return value(output(*launch, *settings, *bench), conduit="oob")

    return Contender(name, measure)


ROWS = [
    Row(
        "rml-unix",
        "8-byte control message over a Unix socket, half a round trip",
        "ns",
        oob("rml-latency", "--size", "8", ranks=2),
        [(bare("bare socket", "unix-latency"), Target(at_most=1.5))],
    ),
    Row(
        "rml-tcp",
        "8-byte control message over TCP on loopback, half a round trip",
        "ns",
        oob("rml-latency", "--size", "8", ranks=2, unix=False),
        [(bare("bare socket", "tcp-latency"), Target(at_most=1.5))],
    ),
    *(
        Row(
            f"rml-match-{crowd}",
            f"a control message to oneself, with 10,000 {crowd} queued on other tags",
            "ns",
            oob(f"rml-match-{crowd}", "--iters", ITERS),
            [(oob("rml-match", "--iters", ITERS, name="none queued"), NO_LONGER)],
        )
        for crowd in ("messages", "receives")
    ),
]
