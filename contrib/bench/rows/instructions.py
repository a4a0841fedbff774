"""Instructions on the small-message paths, by callgrind. CI holds them to these limits.

The limits are for x86-64 and gcc at -O2. Lower one when a change gains; a change that raises one
needs a reason.
"""

import re
import tempfile
from pathlib import Path

from race import Contender, Row, Target, TrialError, built, output


def profile(rank: int, *program: str) -> tuple[str, str]:
    """What a job of two prints, and one rank's profile."""
    with tempfile.TemporaryDirectory() as folder:
        launch = (built("tools/weft-run"), "-n", "2", "--mca", "conduit", "shm")
        callgrind = "valgrind --tool=callgrind --compress-strings=no".split()
        callgrind.append(f"--callgrind-out-file={folder}/%q{{PMI_RANK}}")
        printed = output(*launch, built("libtool"), "--mode=execute", *callgrind, *program)
        return printed, Path(folder, str(rank)).read_text()


def calls_and_cost(text: str, function: str) -> tuple[int, int]:
    sites = re.findall(rf"^cfn={function}\ncalls=(\d+) .*\n\S+ (\d+)$", text, re.MULTILINE)
    if not sites:
        raise TrialError(f"callgrind saw no call of {function}")
    return sum(int(calls) for calls, _ in sites), sum(int(cost) for _, cost in sites)


def per_message(mode: str, rank: int, function: str) -> float:
    messages, text = profile(rank, built("contrib/bench/paths"), mode)
    return calls_and_cost(text, function)[1] / int(messages)


def per_put() -> float:
    bench = (built("tools/weft-bench"), *"put-latency --size 8 --iters 100000".split())
    calls, cost = calls_and_cost(profile(0, *bench)[1], "weft_put")
    return cost / calls


ROWS = [
    Row(
        f"instructions-{name}",
        summary,
        "instr",
        Contender("weft", measure),
        limit=Target(at_most=limit),
        needs={"valgrind": "valgrind"},
    )
    for name, summary, measure, limit in (
        ("send", "an 8-byte request", lambda: per_message("send", 0, "weft_am_request"), 133),
        ("receive", "polling for and running it", lambda: per_message("send", 1, "weft_progress"), 149),
        ("reply", "an 8-byte reply", lambda: per_message("reply", 1, "weft_am_reply"), 151),
        ("put", "an 8-byte put", per_put, 60),
    )
]
