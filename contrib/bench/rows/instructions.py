"""Instructions on the small-message paths, by callgrind. CI holds them to these limits.

The limits are for x86-64 and gcc at -O2. Lower one when a change gains; a change that raises one
needs a reason.
"""

import functools
import os
import re
import statistics
import tempfile
from pathlib import Path

from race import Contender, Row, Target, TrialError, built, output


def under_callgrind(folder: str, *args: str) -> tuple[str, ...]:
    """The command for a job of two, which leaves profiles named after its ranks."""
    launch = (built("tools/weft-run"), "-n", "2", "--mca", "conduit", "shm")
    callgrind = "valgrind --tool=callgrind --compress-strings=no".split()
    callgrind.append(f"--callgrind-out-file={folder}/%q{{PMI_RANK}}")
    return (*launch, built("libtool"), "--mode=execute", *callgrind, *args)


def profile(rank: int, *program: str) -> tuple[str, str]:
    """What a job of two prints, and one rank's profile."""
    with tempfile.TemporaryDirectory() as folder:
        printed = output(*under_callgrind(folder, *program))
        return printed, Path(folder, str(rank)).read_text()


def calls_and_cost(text: str, function: str) -> tuple[int, int]:
    sites = re.findall(rf"^cfn={function}\ncalls=(\d+) .*\n\S+ (\d+)$", text, re.MULTILINE)
    if not sites:
        raise TrialError(f"callgrind saw no call of {function}")
    return sum(int(calls) for calls, _ in sites), sum(int(cost) for _, cost in sites)


@functools.cache
def per_message(mode: str, rank: int, function: str, *threads: str) -> float:
    messages, text = profile(rank, built("contrib/bench/paths"), mode, *threads)
    return calls_and_cost(text, function)[1] / int(messages)


def per_send(*threads: str) -> float:
    return per_message("send", 0, "weft_am_request", *threads)


def per_store(*threads: str) -> float:
    return per_message("put", 0, "weft_put", *threads)


@functools.cache
def per_call(function: str, *test: str) -> float:
    bench = (built("tools/weft-bench"), *test, "--iters", "100000")
    calls, cost = calls_and_cost(profile(0, *bench)[1], function)
    return cost / calls


def per_put(*options: str) -> float:
    return per_call("weft_put", "put-latency", "--size", "8", *options)


def per_put_in_region() -> float:
    """The turns of the loop, one in a thousand puts, vary by hundredths of an instruction."""
    return round(per_put("--added") - per_put())


@functools.cache
def per_team_call(work: str, endpoints: int = 1) -> float:
    """Rank 0's median, which leaves out the calls in which its peer was slower than usual."""
    # On one processor, and with no preemption at a wake-up, the ranks always take the same turns.
    in_turns = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "chrt", "--batch", "0")
    # Callgrind counts each byte of a `rep stosb` as an instruction, so memset is kept from using it.
    tunables = {"GLIBC_TUNABLES": "glibc.cpu.x86_rep_stosb_threshold=1000000"}
    each_call = ("--toggle-collect=counted", "--dump-after=counted")
    program = (built("contrib/bench/team-paths"), work, str(endpoints))
    with tempfile.TemporaryDirectory() as folder:
        output(*in_turns, *under_callgrind(folder, *each_call, *program), env=tunables)
        text = "".join(path.read_text() for path in Path(folder).glob("0.*"))
    counts = [int(count) for count in re.findall(r"^totals: (\d+)$", text, re.MULTILINE)]
    if not counts:
        raise TrialError(f"callgrind saw no {work}")
    return statistics.median(counts)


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
        ("send", "an 8-byte request", per_send, 100),
        ("send-safe", "the same with WEFT_THREAD_SAFE", lambda: per_send("safe"), 200),
        ("receive", "polling for and running it", lambda: per_message("send", 1, "weft_progress"), 100),
        ("reply", "an 8-byte reply", lambda: per_message("reply", 1, "weft_am_reply"), 128),
        ("put", "an 8-byte put", per_put, 60),
        ("put-safe", "the same with WEFT_THREAD_SAFE", lambda: per_store("safe"), 100),
        ("put-region", "what it takes more in an added region", per_put_in_region, 10),
        ("atomic", "a 64-bit fetch-and-add", lambda: per_call("weft_atomic", "atomic"), 60),
        ("atomic-typed", "a 32-bit one", lambda: per_call("weft_atomic_typed", "atomic-typed"), 60),
    )
]
ROWS += [
    Row(
        f"instructions-{name}",
        summary,
        "times",
        Contender("weft", measure),
        limit=Target(at_most=limit),
        needs={"valgrind": "valgrind"},
    )
    for name, summary, measure, limit in (
        (
            "send-private",
            "a request on a private lane, over one without threads",
            lambda: per_send("private") / per_send(),
            1.25,
        ),
        (
            "put-private",
            "a put on a private lane, over one without threads",
            lambda: per_store("private") / per_store(),
            1.25,
        ),
        (
            "split",
            "weft_ep_split, over a small allgather and a small allreduce together",
            lambda: per_team_call("split") / per_team_call("collectives"),
            1.75,
        ),
        (
            "endpoints",
            "a barrier with 1,000 endpoints, over one with a single endpoint",
            lambda: per_team_call("barrier", 1000) / per_team_call("barrier"),
            1.05,
        ),
    )
]
