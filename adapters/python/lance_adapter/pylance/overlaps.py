"""What a script needs for a race with `overlaps`: a bucket in memory, on loopback. The adapter uses none of it."""

from __future__ import annotations

import datetime
import hashlib
import itertools
import os
import re
import threading
import types
from collections.abc import Callable
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from .checks import is_refused

Objects = dict[str, tuple[bytes, datetime.datetime]]


def listing(objects: Objects, query: dict[str, str]) -> str:
    prefix, entries = query.get("prefix", ""), {}
    for key, (data, written) in sorted(objects.items()):
        folder, is_deeper, _ = key.removeprefix(prefix).partition("/")
        if not key.startswith(prefix) or key <= query.get("start-after", ""):
            continue
        if is_deeper and "delimiter" in query:
            entries[folder] = f"<CommonPrefixes><Prefix>{escape(prefix + folder)}/</Prefix></CommonPrefixes>"
        else:
            facts = f"<Size>{len(data)}</Size><LastModified>{written.isoformat()}</LastModified>"
            entries[key] = f"<Contents><Key>{escape(key)}</Key>{facts}</Contents>"
    return f"<ListBucketResult>{''.join(sorted(entries.values()))}</ListBucketResult>"


def s3_reply(objects: Objects, request: Any, body: bytes) -> tuple[int, dict[str, str], bytes]:
    url = urlsplit(request.path)
    key, now = unquote(url.path).removeprefix("/bucket").lstrip("/"), datetime.datetime.now(datetime.timezone.utc)
    if request.command == "POST":
        keys = re.findall("<Key>(.*?)</Key>", body.decode())
        for it in keys:
            objects.pop(it, None)
        gone = "".join(f"<Deleted><Key>{it}</Key></Deleted>" for it in keys)
        return 200, {}, f"<DeleteResult>{gone}</DeleteResult>".encode()
    if request.command == "DELETE":
        objects.pop(key, None)
        return 204, {}, b""
    if not key:
        return 200, {}, listing(objects, dict(parse_qsl(url.query))).encode()
    if request.command == "PUT":
        if key in objects and request.headers["If-None-Match"]:
            return 412, {}, b""
        objects[key] = body, now
    if key not in objects:
        return 404, {}, b""
    data, written = objects[key]
    headers = {"ETag": hashlib.sha256(data).hexdigest(), "Last-Modified": format_datetime(written, True)}
    if not request.headers["Range"]:
        return 200, headers, b"" if request.command == "PUT" else data
    first, last = request.headers["Range"].removeprefix("bytes=").split("-")
    part = range(len(data))[int(first) : int(last or len(data)) + 1] if first else range(len(data))[-int(last) :]
    return 206, headers | {"Content-Range": f"bytes {part[0]}-{part[-1]}/{len(data)}"}, data[part[0] : part[-1] + 1]


def serve_bucket() -> Any:
    """Lance reaches it as `s3://bucket`. It calls its `before_request` first."""
    bucket, lock = types.SimpleNamespace(objects={}, before_request=lambda: None), threading.Lock()

    def answer(request: Any) -> None:
        sent = request.rfile.read(int(request.headers["Content-Length"] or 0))
        bucket.before_request()
        with lock:
            status, headers, body = s3_reply(bucket.objects, request, sent)
        request.send_response(status)
        for name, value in (headers | {"Content-Length": str(len(body))}).items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(b"" if request.command == "HEAD" else body)

    methods = {f"do_{name}": answer for name in ("GET", "HEAD", "PUT", "POST", "DELETE")}
    handler = type("Handler", (BaseHTTPRequestHandler,), {**methods, "log_message": lambda *_: None})
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ.update(AWS_ENDPOINT=f"http://127.0.0.1:{server.server_port}", AWS_ALLOW_HTTP="true")
    os.environ.update(AWS_ACCESS_KEY_ID="none", AWS_SECRET_ACCESS_KEY="none", AWS_REGION="us-east-1")
    return bucket


def around(bucket: Any, point: int, other: Callable[[], Any], late: Callable[[], Any]) -> None:
    """Does `other` before request number `point` of `late`, or else after `late`."""
    requests, bucket.is_last = itertools.count(), True

    def hold() -> None:
        if next(requests) == point:
            bucket.is_last = False
            bucket.has_raced = not is_refused(other)

    bucket.before_request = hold
    try:
        late()
    finally:
        bucket.before_request = lambda: None
        if bucket.is_last:
            bucket.has_raced = not is_refused(other)


def at_each_point(play: Callable[[Any, int], None]) -> None:
    bucket = serve_bucket()
    for point in itertools.count():
        print("the other write comes before request", point, "of the late one")
        play(bucket, point)
        if bucket.is_last:
            return
