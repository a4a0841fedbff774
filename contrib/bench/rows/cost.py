"""What a job costs besides time. Each figure is that of the worst rank, unless it is the kernel's."""

from race import KIB, Contender, Row, Target, job, value

FEW, MANY, CROWD = 128, 256, 512


def cost(test: str, conduit: str, ranks: int = 2) -> float:
    text = job(ranks, conduit, "contrib/bench/cost-bench", test)
    return value(text, test=test, conduit=conduit)


def rows(conduit: str) -> list[Row]:
    def per_peer() -> float:
        """Start-up speaks to a few more peers whenever the job doubles. Large jobs dilute those."""
        return (cost("silent", conduit, CROWD) - cost("silent", conduit, FEW)) / (CROWD - FEW)

    return [
        Row(
            f"cost-{conduit}-blocked",
            "the share of a core that a rank uses while blocked for 2 s",
            "%",
            Contender("weft", lambda: cost("blocked", conduit)),
            limit=Target(at_most=2),
        ),
        Row(
            f"cost-{conduit}-wait-word",
            "the same, in weft_wait_word",
            "%",
            Contender("weft", lambda: cost("wait-word", conduit)),
            limit=Target(at_most=2),
        ),
        Row(
            f"cost-{conduit}-flood",
            "growth of either side in a second's flood of a rank that is not polling",
            "KiB",
            Contender("weft", lambda: cost("flood", conduit)),
            limit=Target(at_most=16),
        ),
        Row(
            f"cost-{conduit}-memory",
            "a rank's PSS, less that before init, after 64 KiB Mediums among all of 64 ranks",
            "MiB",
            Contender("weft", lambda: cost("all-to-all", conduit, 64)),
            limit=Target(at_most=4),
        ),
        Row(
            f"cost-{conduit}-peer",
            f"memory for each peer never spoken to, from jobs of {FEW} and {CROWD} ranks",
            "B",
            Contender("weft", per_peer),
            limit=Target(at_most=256),
        ),
        Row(
            f"cost-{conduit}-team",
            f"a rank's PSS for each team of two, in a job of {MANY} ranks",
            "KiB",
            Contender("weft", lambda: cost("teams", conduit, MANY)),
            limit=Target(at_most=12),
        ),
    ]


def kernel_gigabytes() -> float:
    idle = cost("kernel", "shm")
    return (cost("kernel-all-to-all", "shm", CROWD) - idle) * KIB / 1e9


def bss_row(test: str, summary: str, unit: str, limit: float) -> Row:
    def measure() -> float:
        return value(job(2, "shm", "contrib/bench/bss-bench", test), test=test)

    weft = Contender("weft", measure)
    return Row(f"cost-bss-{test}", summary, unit, weft, limit=Target(at_most=limit))


ROWS = [
    *rows("shm"),
    Row(
        "cost-shm-kernel",
        f"the kernel's slabs, stacks and page tables, after messages among all of {CROWD} ranks",
        "GB",
        Contender("weft", kernel_gigabytes),
        limit=Target(at_most=1.05),
    ),
    *rows("tcp"),
    Row(
        "cost-naps",
        "the share of a core that naps of 1 ms use without Weft: the floor of weft_wait_word",
        "%",
        Contender("usleep", lambda: cost("naps", "shm")),
    ),
    bss_row("add", "adding an untouched .bss of 1 GiB as a region, on shm", "ms", 20),
    bss_row("fork", "a fork after that, until the child has ended", "ms", 20),
    bss_row("memory", "what the two add to the peak RSS of a rank or its child", "MiB", 1),
]
