"""The other end of an exchange in the msgpack encoding, with the items of formats.c.

exchange.py write KIND FILE    packs them; KIND is 1 for a described buffer, or else 0
exchange.py check KIND FILE    fails unless the file holds exactly them
"""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from pathlib import Path

import msgpack

BYTE, BOOL, STRING, SIZE, PID, INT, INT8, INT16, INT32, INT64, UINT, UINT8 = range(1, 13)
UINT16, UINT32, UINT64, BYTES, TYPE, NULL, VALUE, FLOAT, DOUBLE, NAME = range(13, 23)
BUFFER, LONG, ULONG = range(23, 26)
STATION = 300


@dataclass
class Item:
    type: int
    values: bytes | list[object]


@dataclass
class Group:
    items: list[Item]


OSLO = Group([Item(STRING, ["Oslo"]), Item(INT16, [59, -10]), Item(UINT32, [1, 2, 70000])])

ITEMS = [
    Item(BYTE, b"\x00\x7f\xff"),
    Item(BOOL, [True, False]),
    Item(STRING, ["hello", "", None, "na\u00efve", b"\xff\xfe"]),
    Item(STRING, ["x" * 253]),
    Item(STRING, ["x" * 254]),
    Item(SIZE, [0, 4000000000]),
    Item(PID, [4242]),
    Item(INT, [-2, 2**31 - 1]),
    Item(INT8, [-128, 127]),
    Item(INT16, [-32768, 0x0102]),
    Item(INT32, [-(2**31), 0x01020304]),
    Item(INT64, [-(2**63), 0x0102030405060708]),
    Item(UINT, [2**32 - 1]),
    Item(UINT8, [255]),
    Item(UINT16, [i * 251 + 1 for i in range(255)]),
    Item(UINT32, []),
    Item(UINT64, [2**64 - 1, 1]),
    Item(BYTES, [b"\x01\x00\x02", b""]),
    Item(TYPE, [INT32, STATION]),
    Item(NULL, [None, None]),
    Item(VALUE, [Group([Item(INT32, [7])]), Group([]), Group([Item(STATION, [OSLO])])]),
    Item(FLOAT, [1.5, -0.0, math.inf]),
    Item(DOUBLE, [0.1, -1e300]),
    Item(NAME, [[0x01020304, 5], [7, 0xFFFFFFFE]]),
    Item(BUFFER, [None, b"", b"\x94\xa4weft\xa8portable\x01\x01\x0c\x01\x07"]),
    Item(LONG, [-70000]),
    Item(ULONG, [70000]),
    Item(STATION, [OSLO]),
]


def plain(item: Item, described: bool) -> object:
    """An item as lists and scalars. Everything inside a tagged value is described."""
    values = item.values
    if isinstance(values, list):
        inside = described or item.type == VALUE
        values = [
            [plain(each, inside) for each in value.items] if isinstance(value, Group) else value
            for value in values
        ]
    return [item.type, values] if described else values


def main() -> None:
    action, kind, path = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    objects = [["weft", "msgpack", 1, kind], *(plain(item, kind == 1) for item in ITEMS)]
    if action == "write":
        path.write_bytes(b"".join(map(msgpack.packb, objects)))
        return
    with path.open("rb") as file:
        for found, wanted in zip(msgpack.Unpacker(file), objects, strict=True):
            if repr(found) != repr(wanted):  # unlike ==, this tells True from 1 and -0.0 from 0.0
                sys.exit(f"found {found!r}, not {wanted!r}")


if __name__ == "__main__":
    main()
