"""SeaweedFS as an S3 server on loopback, behind a proxy that counts requests and can refuse some."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pyarrow import fs

HOST, KEY, SECRET = "127.0.0.1", "dummy-key", "dummy-secret-7f3a"


class Server(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__((HOST, 0), Proxy)
        self.port = port
        self.requests: list[tuple[str, str]] = []
        # A status, and a part of the paths that get it. With the status 0 they get no answer.
        self.refusal: tuple[int, str] | None = None
        # Whether the audit's own reads are spared. Unlike Lance, it asks for a file's end.
        self.spares_audit = False
        self.stalled = threading.Event()
        keys = {"access_key": KEY, "secret_key": SECRET, "region": "us-east-1"}
        self.files = fs.S3FileSystem(**keys, endpoint_override=f"http://{HOST}:{port}", allow_bucket_creation=True)


class Proxy(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Server

    def forward(self) -> None:
        self.server.requests.append((self.command, self.path))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_own = self.headers.get("Range", "").startswith("bytes=-") or "list-type" in self.path
        is_spared = self.server.spares_audit and is_own
        if (refusal := self.server.refusal) and refusal[1] in self.path and not is_spared:
            while self.server.refusal and refusal[0] == 0:
                self.server.stalled.set()
                time.sleep(0.1)
            # Real servers quote the request too.
            body = f"<Error><Code>Refused</Code>{self.headers['Authorization']} {SECRET}</Error>".encode()
            status, headers = refusal[0] or 503, [("Content-Length", str(len(body)))]
        else:
            with contextlib.closing(http.client.HTTPConnection(HOST, self.server.port)) as connection:
                connection.request(self.command, self.path, sent, dict(self.headers))
                reply = connection.getresponse()
                status, body = reply.status, reply.read()
                # SeaweedFS stores no key with an empty part, so `-` stands for one.
                body = body.replace(b"/-/", b"//") if "list-type" in self.path else body
                size = reply.getheader("Content-Length", "0") if self.command == "HEAD" else str(len(body))
                headers = [it for it in reply.getheaders() if it[0] not in ("Transfer-Encoding", "Content-Length")]
                headers.append(("Content-Length", size))
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def serve(bucket: str) -> Iterator[Server]:
    """Also points this process and its children at the server."""
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET, AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory() as folder, Server(ports["s3.port"]) as server:
        os.environ.update(
            AWS_ENDPOINT=f"http://{HOST}:{server.server_port}", AWS_ALLOW_HTTP="true", AWS_REGION="us-east-1"
        )
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [user]}))
        options = {"dir": folder, "ip": HOST, "ip.bind": HOST, "s3.config": f"{folder}/s3.json", "s3.port.iceberg": 0}
        options |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 256, **ports}
        command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        weed = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_for(weed, server.port)
            server.files.create_dir(bucket)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield server
        finally:
            weed.kill()
            weed.wait()


def wait_for(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.2)
    raise SystemExit("the server did not start")
