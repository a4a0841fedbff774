"""Reads the manual: README.md and docs/."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MARK = re.compile(r"<!-- (file|not run): (.+) -->")


@dataclass
class Block:
    line: int  # of its opening fence
    section: str  # the anchor of the heading above
    language: str
    file: str | None
    excuse: str | None
    text: str = ""


@dataclass
class Page:
    path: Path
    anchors: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    prose: list[tuple[int, str]] = field(default_factory=list)  # numbered lines outside blocks

    def at(self, line: int) -> str:
        return f"{self.path.relative_to(ROOT)}:{line}"


def read_page(path: Path) -> Page:
    page = Page(path)
    block = None
    previous = ""
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.strip().startswith("```"):
            mark = dict([found.groups()] if (found := MARK.fullmatch(previous.strip())) else [])
            if block:
                page.blocks.append(block)
                block = None
            else:
                language = line.strip()[3:]
                block = Block(number, page.anchors[-1], language, mark.get("file"), mark.get("not run"))
        elif block:
            block.text += line + "\n"
        else:
            page.prose.append((number, line))
            if heading := re.match(r"#+ (.*)", line):
                page.anchors.append(re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-"))
        previous = line
    if block:
        raise SystemExit(f"{page.at(block.line)}: the block is never closed")
    return page


def read_pages() -> list[Page]:
    return [read_page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]]


def headers() -> str:
    return "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("include/**/*.h"))
