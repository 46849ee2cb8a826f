"""Audits a table through each form of credentials and URI, against emulators in a network namespace with only loopback.

moto stands for S3, STS, SSO and DynamoDB, and Azurite for Azure. Google's XML API reads as S3's does, so moto stands
for that too, behind a proxy that demands the token. It needs pylance and moto, and `azurite-blob` on PATH.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import boto3
import lance
import pyarrow as pa
from moto.server import ThreadedMotoServer
from pyarrow import fs
from s3_server import HOST, free_ports, wait_for
from suite import expect, on_loopback_alone

SECRET = "dummy-secret-7f3a"
KEYS = {"AWS_ACCESS_KEY_ID": "FROMVARIABLES", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": "eu-west-1"}
TABLE = "s3://lake/t.lance"


class Front(ThreadingHTTPServer):
    """Passes reads on to moto and notes who asked. It also hands out the tokens of SSO and of Google."""

    def __init__(self, behind: str) -> None:
        super().__init__((HOST, 0), Handler)
        self.behind, self.url, self.callers = behind, f"http://{HOST}:{self.server_port}", set[str]()


class Handler(BaseHTTPRequestHandler):
    server: Front

    def send(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for header in ({"Content-Length": str(len(body))} | headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def forward(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/google-token":
            return self.send(200, {}, json.dumps({"access_token": "exchanged", "expires_in": 3600}).encode())
        if self.path.startswith("/federation/"):
            role = {"accessKeyId": "FROMSSO", "secretAccessKey": SECRET, "sessionToken": "t", "expiration": 4 * 10**12}
            return self.send(200, {}, json.dumps({"roleCredentials": role}).encode())
        if self.path.startswith("/lake"):
            caller = self.headers.get("Authorization", "nobody").partition("/")[0].replace("=", " ").split()[-1]
            self.server.callers.add(caller if self.command in ("GET", "HEAD") else "a writer")
        headers = {
            "Content-Type": "application/octet-stream",
            **{name.title(): it for name, it in self.headers.items()},
        }
        if self.headers.get("Authorization", "").startswith("Bearer"):
            headers = {name: value for name, value in headers.items() if name.lower() == "range"}
            headers["Authorization"] = "AWS4-HMAC-SHA256 Credential=x/20260101/eu-west-1/s3/aws4_request"
        request = urllib.request.Request(self.server.behind + self.path, sent or None, headers, method=self.command)
        try:
            reply = urllib.request.urlopen(request)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return self.send(reply.status, dict(reply.headers), reply.read())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


def write(uri: str, **options: Any) -> lance.LanceDataset:
    table = lance.write_dataset(pa.table({"id": range(50)}), uri, **options)
    table.create_scalar_index("id", "BTREE")
    return table


def audit(uri: str, variables: dict[str, str], *options: str) -> tuple[int, dict[str, Any], str]:
    command = ["lance-conformance", "audit", uri, f"--adapter=pylance:{sys.executable}", "--json=found.json", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | variables)
    return done.returncode, json.loads(Path("found.json").read_text()), done.stdout + done.stderr


def is_clean_as(front: Front, what: str, caller: str, uri: str, variables: dict[str, str]) -> None:
    front.callers.clear()
    code, _, said = audit(uri, variables)
    # STS makes up a key for each who asks.
    callers = {it[:4] if it.startswith("ASIA") else it for it in front.callers}
    expect(f"{what}: both halves only read, as {caller}", (code and said, callers), (0, {caller}))


def aws(front: Front) -> None:
    process = json.dumps({"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": SECRET})
    Path("process.json").write_text(process)
    Path("token").write_text("dummy")
    Path(".aws/sso/cache").mkdir(parents=True)
    token = {"accessToken": "dummy", "expiresAt": "2999-01-01T00:00:00Z"}
    Path(f".aws/sso/cache/{hashlib.sha1(b'team').hexdigest()}.json").write_text(json.dumps(token))
    Path(".aws/credentials").write_text(
        f"[default]\naws_access_key_id = FROMDEFAULT\naws_secret_access_key = {SECRET}\n"
    )
    profiles = {
        "process": f"credential_process = cat {Path('process.json').absolute()}",
        "role": "role_arn = arn:aws:iam::123456789012:role/audit\nsource_profile = default",
        "sso": "sso_session = team\nsso_account_id = 1\nsso_role_name = audit",
    }
    text = "".join(
        f"[profile {name}]\nregion = eu-west-1\nendpoint_url = {front.url}\n{own}\n" for name, own in profiles.items()
    )
    Path(".aws/config").write_text(f"{text}[sso-session team]\nsso_start_url = {front.url}\nsso_region = eu-west-1\n")
    place = {"AWS_ENDPOINT": front.url, "AWS_REGION": "eu-west-1"}
    identity = {
        "AWS_WEB_IDENTITY_TOKEN_FILE": str(Path("token").absolute()),
        "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/pod",
    }
    is_clean_as(front, "the default profile", "FROMDEFAULT", TABLE, place)
    is_clean_as(front, "a profile's command", "FROMPROCESS", TABLE, {"AWS_PROFILE": "process"})
    is_clean_as(front, "a role", "ASIA", TABLE, {"AWS_PROFILE": "role", "AWS_ENDPOINT_URL_STS": front.url})
    is_clean_as(front, "SSO", "FROMSSO", TABLE, {"AWS_PROFILE": "sso", "AWS_ENDPOINT_URL_SSO": front.url})
    without_files = {
        "AWS_CONFIG_FILE": "none",
        "AWS_SHARED_CREDENTIALS_FILE": "none",
        "AWS_ENDPOINT_URL_STS": front.url,
    }
    is_clean_as(front, "workload identity", "ASIA", TABLE, place | identity | without_files)
    is_clean_as(front, "two endpoints", "FROMVARIABLES", TABLE, KEYS | place | {"AWS_ENDPOINT_URL": f"http://{HOST}:1"})
    code, _, said = audit(TABLE, place | {"AWS_PROFILE": "absent"})
    expect("a profile that is not there is named", (code, "absent" in said), (2, True))


def dynamodb(front: Front, session: Any) -> None:
    key = [{"AttributeName": "base_uri", "KeyType": "HASH"}, {"AttributeName": "version", "KeyType": "RANGE"}]
    types = [{"AttributeName": "base_uri", "AttributeType": "S"}, {"AttributeName": "version", "AttributeType": "N"}]
    commits, files = (session.client(name, endpoint_url=front.behind) for name in ("dynamodb", "s3"))
    commits.create_table(TableName="commits", KeySchema=key, AttributeDefinitions=types, BillingMode="PAY_PER_REQUEST")
    uri, variables = (
        "s3+ddb://lake/d.lance?ddbTableName=commits",
        KEYS | {"AWS_ENDPOINT": front.url, "DYNAMODB_ENDPOINT": front.url},
    )
    options = {name.lower(): value for name, value in variables.items()}
    write(uri, storage_options=options)
    is_clean_as(front, "a commit store", "FROMVARIABLES", uri, variables)
    lance.dataset("s3://lake/d.lance", storage_options=options).delete("id = 1")
    code, found, _ = audit(uri, variables)
    told = code, found["tables"][0]["version"], [it["check"] for it in found["findings"]]
    expect("a write past it is found, and is not the newest", told, (1, 2, ["bypassed-commit-store"]))

    final = f"d.lance/_versions/{2**64 - 4:020}.manifest"
    files.copy_object(Bucket="lake", Key=f"{final}-staged", CopySource=f"lake/{final}")
    files.delete_object(Bucket="lake", Key=final)
    commits.put_item(
        TableName="commits",
        Item={"base_uri": {"S": "d.lance"}, "version": {"N": "3"}, "path": {"S": f"{final}-staged"}},
    )
    front.callers.clear()
    code, found, _ = audit(uri, variables)
    told_of_half = code, found["tables"][0]["version"], found["tables"][0]["verdict"], front.callers
    expect("a commit that is half done is left so", told_of_half, (1, 3, "not_fully_checked", {"FROMVARIABLES"}))


def google(front: Front) -> None:
    source = {
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
    }
    source |= {"token_url": f"{front.url}/google-token"}
    Path("external.json").write_text(
        json.dumps(source | {"credential_source": {"file": str(Path("token").absolute()), "format": {"type": "text"}}})
    )
    uri, place = "gs://lake/t.lance", {"GOOGLE_BASE_URL": front.url}
    is_clean_as(front, "Google's token", "given", uri, place | {"GOOGLE_STORAGE_TOKEN": "given"})
    external = {"GOOGLE_APPLICATION_CREDENTIALS": str(Path("external.json").absolute())}
    is_clean_as(front, "Google's workload identity", "exchanged", uri, place | external)


@contextlib.contextmanager
def azurite(key: str) -> Iterator[str]:
    [port] = free_ports(1)
    options = ["--inMemoryPersistence", "--silent", "--skipApiVersionCheck", "--disableTelemetry"]
    command, variables = (
        ["azurite-blob", "--blobHost", HOST, "--blobPort", str(port), *options],
        {"AZURITE_ACCOUNTS": f"team:{key}"},
    )
    server = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
    try:
        wait_for(server, port)
        yield f"{HOST}:{port}"
    finally:
        server.kill()


def azure() -> None:
    key = base64.b64encode(SECRET.encode()).decode()
    with azurite(key) as address:
        places = {"blob_storage_authority": address, "dfs_storage_authority": address}
        fs.AzureFileSystem(
            "team", account_key=key, blob_storage_scheme="http", dfs_storage_scheme="http", **places
        ).create_dir("lake")
        variables = {"AZURE_STORAGE_ACCOUNT_KEY": key, "AZURE_STORAGE_ENDPOINT": f"http://{address}/team"}
        named = variables | {"AZURE_STORAGE_ACCOUNT_NAME": "team"}
        write("az://lake/t.lance", storage_options={name.lower(): value for name, value in named.items()})
        for uri, own in [
            ("az://lake/t.lance", named),
            ("az://lake@team.blob.core.windows.net/t.lance", variables),
            ("abfss://lake@team.dfs.core.windows.net/t.lance", variables),
        ]:
            code, _, said = audit(uri, own)
            expect(f"{uri} is clean", code and said, 0)


def main() -> None:
    logging.getLogger("werkzeug").disabled = True
    [port] = free_ports(1)
    ThreadedMotoServer(HOST, port, verbose=False).start()
    front, session = Front(f"http://{HOST}:{port}"), boto3.Session("dummy", SECRET, region_name="eu-west-1")
    threading.Thread(target=front.serve_forever, daemon=True).start()
    session.client("s3", endpoint_url=front.behind).create_bucket(
        Bucket="lake", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
    )
    write(TABLE, storage_options={name.lower(): value for name, value in (KEYS | {"AWS_ENDPOINT": front.url}).items()})
    aws(front)
    dynamodb(front, session)
    google(front)
    azure()


if __name__ == "__main__":
    on_loopback_alone()
    for variable in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
        del os.environ[variable]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(HOME=folder, AWS_EC2_METADATA_DISABLED="true", AWS_ALLOW_HTTP="true")
        main()
