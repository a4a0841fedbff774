#!/usr/bin/env python3
"""Reports each link, path, name from the interface and parameter in the manual that is not there."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from manual import ROOT, Page, headers, read_pages

LINK = re.compile(r"\]\((?![a-z]+:)([^)#]*)#?([^)]*)\)")
PATH = re.compile(r"`((?:\.ci|base|components|contrib|docs|framework|include|test|tools|util)/[\w./-]*)[` ]")
# Variables of the environment and names of components' files have the same prefixes.
NAME = re.compile(r"\b(?:weft_[a-z0-9_]*[a-z0-9]|WEFT_(?!MCA_|CLI_MCA_|CC\b|CXX\b)[A-Z0-9_]*[A-Z0-9])\b(?!\.so|<)")
PARAMETER = re.compile(
    r"(?:`|--mca |WEFT_MCA_)((?:mca|boot|conduit|coll|rml|routed|notifier|dss)_[a-z0-9_]*[a-z0-9])[`= ]"
)
NUMBER = re.compile(r"\d+(?:\.\d+)*")
COMMON = re.compile(r".*_(priority|base_verbose)")  # which the reference does not repeat


class Checker:
    def __init__(self) -> None:
        self.pages = {page.path: page for page in read_pages()}
        self.names = set(NAME.findall(headers()))
        reference = (ROOT / "docs/parameter-reference.md").read_text(encoding="utf-8")
        self.parameters = set(PARAMETER.findall(reference))
        # The reference is made from a build, which lacks portals4.
        table = (ROOT / "components/conduit/portals4/component.c").read_text(encoding="utf-8")
        self.parameters |= {f"conduit_portals4_{n}" for n in re.findall(r'\.name = "(\w+)"', table)}
        self.parameters |= {"_".join(path.parts[-2:]) for path in ROOT.glob("components/*/*")}
        self.linked = {ROOT / "README.md"}

    def bad_links(self, page: Page, line: str) -> Iterator[str]:
        for file, anchor in LINK.findall(line):
            target = (page.path.parent / file).resolve() if file else page.path
            if page.path.name == "README.md":
                self.linked.add(target)
            if not target.exists():
                yield f"there is no file {file}"
            elif anchor and target in self.pages and anchor not in self.pages[target].anchors:
                yield f"{target.name} has no section {anchor}"

    def bad_parameters(self, line: str) -> Iterator[str]:
        for name in PARAMETER.findall(line):
            if name not in self.parameters and not COMMON.fullmatch(name) and "_mine" not in name:
                yield f"there is no parameter {name}"

    def faults(self, page: Page) -> Iterator[str]:
        for number, line in page.prose:
            found = [*self.bad_links(page, line), *self.bad_parameters(line)]
            found += [f"no header has {name}" for name in NAME.findall(line) if name not in self.names]
            found += [f"there is no {path}" for path in PATH.findall(line) if not (ROOT / path).exists()]
            yield from (f"{page.at(number)}: {fault}" for fault in found)
        for block in page.blocks:
            if block.language == "sh":
                yield from (f"{page.at(block.line)}: {fault}" for fault in self.bad_parameters(block.text))


def uncited_figures() -> list[str]:
    """The README's table of figures may hold only numbers that docs/performance.md has."""
    section = (ROOT / "README.md").read_text(encoding="utf-8").split("## Figures")[1].split("## ")[0]
    cells = [cell for row in section.splitlines() for cell in row.split("|")[2:]]
    cited = set(NUMBER.findall((ROOT / "docs/performance.md").read_text(encoding="utf-8")))
    return [
        f"README.md has the figure {number}, which performance.md lacks"
        for number in NUMBER.findall(" ".join(cells))
        if number not in cited
    ]


def main() -> int:
    checker = Checker()
    found = [fault for page in checker.pages.values() for fault in checker.faults(page)]
    found += [f"README.md does not link to {path.name}" for path in checker.pages.keys() - checker.linked]
    found += uncited_figures()
    print(*found, f"{len(checker.pages)} pages, {len(found)} bad references", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
