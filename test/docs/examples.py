#!/usr/bin/env python3
"""examples.py BUILD [PAGE...]

Runs the manual's examples against the Weft that is installed in PATH; .ci/docs sets that up.
docs/contributing.md has the rules.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from manual import ROOT, Block, Page, read_pages

PATIENCE_S = 300  # which only a hang reaches
ON_A_CLUSTER = re.compile(r"^.*\S +# on a cluster\b.*$", re.MULTILINE)
PLACE = re.compile(r"^ *@([\w-]+)@$", re.MULTILINE)
SUITE_END = re.compile(r"^\w+ \w+: \d+ passed, ", re.MULTILINE)
WARNING = re.compile(r"^weft[-a-z]*: warn", re.MULTILINE)
COMMANDS = {
    "sh": "bash -e -o pipefail {}",
    "python": "/usr/bin/python3 {}",  # the system's, which has its packages
    "ini": "weft-info --check --mca mca_base_strict 1 --mca mca_base_param_files {}",
}
BUILD_AND_RUN = """
cc -std=gnu11 -Wall -Wextra -Werror -o fragments {} $(pkg-config --cflags --libs weft ompi-c)
{} -n 2 ./fragments
"""
PRELUDE = """
#include <assert.h>
#include <err.h>
#include <weft/mca.h>
#include <weft/weft.h>

static inline weft_status_t must(weft_status_t status, const char *call)
{
    if (status != WEFT_OK && status != WEFT_ERR_AGAIN)
        errx(1, "%s: %s", call, weft_last_error());
    return status;
}
"""


class Failure(Exception):
    pass


@dataclass
class Trial:
    page: Page
    folder: Path
    ran: int = 0
    excused: list[str] = field(default_factory=list)

    def run(self, where: str, script: str) -> None:
        """What the script leaves running ends with its namespaces."""
        command = [str(ROOT / "test/support/isolated"), "unshare", "--pid", "--kill-child"]
        command += ["--mount-proc", "timeout", str(PATIENCE_S), "bash", "-ec", script]
        result = subprocess.run(
            command,
            cwd=self.folder,
            env={**os.environ, "HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        after_suite = SUITE_END.split(result.stdout)[-1]  # weft-check provokes warnings
        if result.returncode or WARNING.search(after_suite):
            raise Failure(f"{where}: FAILED with status {result.returncode}\n{result.stdout}")

    def take(self, block: Block) -> None:
        where = self.page.at(block.line)
        if block.excuse:
            self.excused.append(f"{where}: not run: {block.excuse}")
        elif block.file:
            self.save(block)
        elif block.language in COMMANDS:
            self.excused += [f"{where}: not run: {line}" for line in ON_A_CLUSTER.findall(block.text)]
            text = ON_A_CLUSTER.sub("", block.text)
            if text.strip():
                (self.folder / ".example").write_text(text, encoding="utf-8")
                self.run(where, COMMANDS[block.language].format(".example"))
                self.ran += 1
        elif block.language not in ("", "c"):
            raise Failure(f"{where}: nothing runs {block.language}; save the block, or excuse it")

    def save(self, block: Block) -> None:
        path = self.folder / str(block.file)
        path.parent.mkdir(exist_ok=True)
        path.write_text(block.text, encoding="utf-8")
        self.ran += 1

    def run_fragments(self) -> None:
        """The page's frame names a section once for each fragment there, in order."""
        left = [b for b in self.page.blocks if b.language == "c" and not (b.file or b.excuse)]
        frame = ROOT / "test/docs" / f"{self.page.path.stem}.c.in"
        self.ran += len(left)

        def fragment(place: re.Match[str]) -> str:
            block = next((block for block in left if block.section == place[1]), None)
            if not block:
                raise Failure(f"{frame}: the page has no fragment for @{place[1]}@")
            left.remove(block)
            after = place.string.count("\n", 0, place.end()) + 2
            return f'#line {block.line + 1} "{self.page.path}"\n{block.text}#line {after} "{frame}"'

        text = PLACE.sub(fragment, frame.read_text(encoding="utf-8")) if frame.exists() else ""
        if left:
            raise Failure(f"{self.page.at(left[0].line)}: {frame.name} lacks @{left[0].section}@")
        if text:
            source = "".join([PRELUDE, *checked_calls(), f'#line 1 "{frame}"\n', text])
            (self.folder / "fragments.c").write_text(source, encoding="utf-8")
            launcher = "mpirun" if "<mpi.h>" in text else "weft-run"
            self.run(str(frame), BUILD_AND_RUN.format("fragments.c", launcher))


def checked_calls() -> Iterator[str]:
    """Fragments leave their statuses unread, so these macros read them."""
    prototypes = "".join(path.read_text() for path in ROOT.glob("include/weft/*.h"))
    for call in re.findall(r"WEFT_API weft_status_t (\w+)\(", prototypes):
        yield f'#define {call}(...) must({call}(__VA_ARGS__), "{call}")\n'


def try_page(page: Page, build: Path) -> tuple[Trial, bool]:
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(page, Path(folder))
        (trial.folder / "app").symlink_to(build / "contrib/examples/hello")
        (trial.folder / "ping.c").symlink_to(ROOT / "test/docs/ping.c")
        start = time.monotonic()
        try:
            for block in page.blocks:
                trial.take(block)
            trial.run_fragments()
        except Failure as failure:
            print(failure, flush=True)
            return trial, False
    print(f"{page.path.name}: {trial.ran} ran, in {time.monotonic() - start:.1f} s", flush=True)
    return trial, True


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    build, named = Path(sys.argv[1]).resolve(), [Path(name).resolve() for name in sys.argv[2:]]
    pages = [page for page in read_pages() if page.path in named or not named]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda page: try_page(page, build), pages))
    excused = [line for trial, _ in results for line in trial.excused]
    ran = sum(trial.ran for trial, _ in results)
    failed = sum(not passed for _, passed in results)
    print(*excused, f"{ran} examples ran, {len(excused)} did not, {failed} pages failed", sep="\n")
    return 1 if failed or not ran else 0


if __name__ == "__main__":
    sys.exit(main())
