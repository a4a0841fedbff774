#!/usr/bin/env python3
"""Weft from Python, with ctypes alone: each rank has the next one shout a text back to it.

    weft-run -n 3 ./shout.py "some text"

Add --library PREFIX/lib/libweft.so.0 where the loader does not know the folder.
"""
from __future__ import annotations

import argparse
import ctypes
import sys
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

SHOUT, ANSWER = 1, 2  # handler ids


class Message(ctypes.Structure):
    """The start of weft_msg_t. Weft allocates it, so later fields may be left out."""

    _fields_ = [
        ("struct_size", c_size_t),
        ("ep", c_void_p),
        ("args", c_void_p),
        ("data", c_void_p),
        ("size", c_size_t),
        ("offset", c_size_t),
        ("source", c_int),
    ]

    def text(self) -> str:
        """A copy, since the data lives only until the handler returns."""
        return ctypes.string_at(self.data, self.size).decode()


HANDLER = ctypes.CFUNCTYPE(None, POINTER(Message), c_void_p)
PAYLOAD = [c_uint, c_void_p, c_uint, c_char_p, c_size_t, c_uint]  # id, args, data, flags
# Each of these returns an int, which is negative if the call failed.
CALLS = {
    "weft_init": [POINTER(c_void_p), c_void_p],
    "weft_finalize": [c_void_p],
    "weft_rank": [c_void_p],
    "weft_size": [c_void_p],
    "weft_ep_create": [c_void_p, POINTER(c_void_p)],
    "weft_ep_enable": [c_void_p],
    "weft_am_register": [c_void_p, c_uint, HANDLER, c_void_p],
    "weft_am_request": [c_void_p, c_int, *PAYLOAD],
    "weft_am_reply": [POINTER(Message), *PAYLOAD],
    "weft_flush": [c_void_p],
}


class WeftError(Exception):
    """A call failed. The text is weft_last_error()."""


class Job:
    """This process's part in the job, with one endpoint."""

    def __init__(self, library: str, handlers: dict[int, Handler]) -> None:
        self._lib = ctypes.CDLL(library)
        self._lib.weft_last_error.restype = c_char_p
        for name, argtypes in CALLS.items():
            call = getattr(self._lib, name)
            call.argtypes, call.restype = argtypes, self._check

        self._w, self._ep = c_void_p(), c_void_p()
        self._lib.weft_init(byref(self._w), None)
        self.rank: int = self._lib.weft_rank(self._w)
        self.size: int = self._lib.weft_size(self._w)
        self._lib.weft_ep_create(self._w, byref(self._ep))
        # Weft holds bare pointers to these, so they must stay referenced.
        self._callbacks = {number: self._wrap(handler) for number, handler in handlers.items()}
        self._raised: list[BaseException] = []
        for number, callback in self._callbacks.items():
            self._lib.weft_am_register(self._ep, number, callback, None)
        self._lib.weft_ep_enable(self._ep)

    def _check(self, result: int) -> int:
        if result < 0:
            raise WeftError(self._lib.weft_last_error().decode(errors="replace"))
        return result

    def _wrap(self, handler: Handler) -> object:
        def callback(message: ctypes._Pointer[Message], _user: int | None) -> None:
            try:
                handler(self, message.contents)
            except BaseException as error:  # it cannot pass through C, so finalize raises it
                self._raised.append(error)

        return HANDLER(callback)

    def request(self, rank: int, handler: int, text: str) -> None:
        data = text.encode()
        self._lib.weft_am_request(self._ep, rank, handler, None, 0, data, len(data), 0)

    def reply(self, message: Message, handler: int, text: str) -> None:
        data = text.encode()
        self._lib.weft_am_reply(byref(message), handler, None, 0, data, len(data), 0)

    def flush(self) -> None:
        """Runs handlers until this rank's requests have been answered."""
        self._lib.weft_flush(self._ep)

    def finalize(self) -> None:
        """Runs handlers until every rank has finished."""
        self._lib.weft_finalize(self._w)
        if self._raised:
            raise self._raised[0]


Handler = Callable[[Job, Message], None]


def on_shout(job: Job, message: Message) -> None:
    job.reply(message, ANSWER, message.text().upper())


def on_answer(job: Job, message: Message) -> None:
    sys.stdout.write(f"rank {job.rank} heard rank {message.source} shout {message.text()}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Has the next rank shout a text back.")
    parser.add_argument("text", nargs="?", default="hello")
    parser.add_argument("--library", default="libweft.so.0", help="the path of libweft")
    options = parser.parse_args()
    try:
        job = Job(options.library, {SHOUT: on_shout, ANSWER: on_answer})
        job.request((job.rank + 1) % job.size, SHOUT, options.text)
        job.flush()
        job.finalize()
    except (OSError, UnicodeError, WeftError) as error:
        sys.exit(f"shout.py: {error}")


if __name__ == "__main__":
    main()
