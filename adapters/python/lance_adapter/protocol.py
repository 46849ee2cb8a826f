"""The protocol loop that all engines share: one JSON object a line, a request on stdin and its reply on stdout."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import IO, Any, Optional, Protocol, cast

Request = dict[str, Any]
Options = Optional[dict[str, str]]
# Bytes that go ahead of a reply, each with the number of the thing that was asked for.
Parts = Iterator[tuple[int, Any]]

# A panic in one of Lance's tasks reaches Python as an ordinary error with one of these texts. The last is a failed
# assertion in DuckDB.
PANIC_IN_A_TASK = r"panicked|Task was aborted|reader producer terminated|^INTERNAL Error"
# By the name of an exception's class. Lance raises most errors as OSError or ValueError, which tell nothing.
KINDS = {"PermissionError": "access", "CommitConflictError": "conflict"}
# For the audit. Lance would otherwise keep gigabytes of a large index.
CACHE_SIZES: dict[str, Any] = {"index_cache_size_bytes": 64 << 20, "metadata_cache_size_bytes": 32 << 20}


class RefusedError(Exception):
    """An error of the engine that reached the adapter through another library."""


class UnsupportedError(Exception):
    """The engine has no such call, or the adapter does not know a field of the request."""


class MissingError(Exception):
    """The engine cannot start. The message is one line that says what to install."""


class Engine(Protocol):
    name: str
    version: str
    # The version of the Lance inside. None for an independent implementation.
    lance: str | None
    ops: list[str]
    features: list[str]

    def handle(self, table: str, request: Request) -> Request | Parts | None:
        """Carries out a request, which is given without its `seq` and `table`."""

    def raised(self, frames: traceback.StackSummary) -> bool:
        """Whether an error with these frames came from the engine, and not from the adapter."""


def serve(start: Callable[[], Engine]) -> None:
    # Whatever the engine prints must not get between the replies.
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    try:
        engine = start()
    except MissingError as missing:
        # As the reply to the handshake, it reaches the user without the rest of stderr.
        seq = json.loads(sys.stdin.buffer.readline() or "{}").get("seq", 0)
        print(json.dumps({"seq": seq, "status": "error", "message": str(missing)}), file=replies, flush=True)
        sys.exit(1)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        seq, table = request.pop("seq"), request.pop("table", "")
        try:
            result = answer(engine, table, request)
            if isinstance(result, Iterator):
                send_parts(result, cast(IO[bytes], replies.buffer))
                result = None
            reply: Request = {"status": "ok", "result": result}
        except BaseException as error:  # A Rust panic is no Exception.
            reply = failure(engine, error)
        # JSON has no form for dates.
        print(json.dumps({"seq": seq, **reply}, default=str), file=replies, flush=True)


def send_parts(parts: Parts, out: IO[bytes]) -> None:
    if sys.platform == "linux":
        import fcntl

        # With the usual 64 KiB, the two processes spend their time waking each other.
        with contextlib.suppress(OSError, AttributeError):
            fcntl.fcntl(out.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
    for number, data in parts:
        out.write(json.dumps({"part": number, "size": len(data)}).encode() + b"\n")
        out.write(data)
        out.flush()


def answer(engine: Engine, table: str, request: Request) -> Request | Parts | None:
    if request["op"] != "hello":
        return engine.handle(table, request)
    only(request, "op", "protocol")
    identity = {"protocol": 1, "name": engine.name, "version": engine.version, "lance": engine.lance}
    return {**identity, "storage": "lance", "ops": engine.ops, "features": engine.features}


def only(fields: Request, *known: str) -> None:
    """Ignoring a field could pass a case that was never carried out."""
    if unknown := sorted(set(fields) - set(known)):
        raise UnsupportedError(f"the adapter knows no `{unknown[0]}` here")


def remembering_last(make: Callable[..., Any]) -> Callable[..., Any]:
    """Unlike `lru_cache`, it takes arguments that are dictionaries."""
    cached = functools.lru_cache(maxsize=1)(lambda arguments: make(*json.loads(arguments)))
    return lambda *arguments: cached(json.dumps(arguments))


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsupportedError(otherwise)


def failure(engine: Engine, error: BaseException) -> Request:
    message = str(error) or type(error).__name__
    is_the_engines = engine.raised(traceback.extract_tb(error.__traceback__))
    if isinstance(error, MemoryError):  # Its text need not say so, but may give an absurd size.
        status, message = "panicked", f"MemoryError: {message}"
    elif type(error).__name__ == "PanicException" or re.search(PANIC_IN_A_TASK, message):
        status = "panicked"
    elif (
        isinstance(error, UnsupportedError)
        or (isinstance(error, ModuleNotFoundError) and is_the_engines)  # An optional package is not installed.
        or (isinstance(error, NotImplementedError) and engine.lance is None)
    ):
        status = "unsupported"
    elif isinstance(error, RefusedError) or is_the_engines:
        status = "refused"
    else:
        status, message = "error", "".join(traceback.format_exception(type(error), error, error.__traceback__))
    kind = next((KINDS[it.__name__] for it in type(error).__mro__ if it.__name__ in KINDS), None)
    return {"status": status, "message": message, "kind": kind}
