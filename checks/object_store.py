"""Audits a LanceDB database on S3 as its user would: night after night of upserts, `optimize()` and cleanup.

Run it with a Python that has LanceDB, and with SeaweedFS's `weed` on PATH. All traffic stays on loopback.
"""

from __future__ import annotations

import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import FTS, Bitmap, BTree, IvfFlat, IvfPq, LabelList
from s3_server import SECRET, Server, serve
from suite import PROJECT, expect, python_of

DATABASE, READER = "s3://lake/db", f"lancedb@{lancedb.__version__}"
WORDS = ["university", "running", "oak", "elm", "generously", "river", "the"]
RANDOM = np.random.default_rng(1)


def rows(ids: Any) -> pa.Table:
    def words(count: int) -> list[list[str]]:
        return [RANDOM.choice(WORDS, count).tolist() for _ in ids]

    def vectors() -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(pa.array(RANDOM.random(len(ids) * 8, dtype="f4")), 8)

    texts, kinds = [" ".join(some) for some in words(4)], [some[0] for some in words(1)]
    return pa.table({"id": ids, "text": texts, "kind": kinds, "tags": words(2), "exact": vectors(), "coded": vectors()})


def create(name: str, stable_ids: bool) -> Any:
    options = {"new_table_enable_stable_row_ids": str(stable_ids).lower()}
    table = lancedb.connect(DATABASE, storage_options=options).create_table(name, rows(range(600)))
    indexes = {"id": BTree(), "text": FTS(), "kind": Bitmap(), "tags": LabelList(), "exact": IvfFlat(num_partitions=2)}
    for column, config in {**indexes, "coded": IvfPq(num_partitions=2, num_sub_vectors=2)}.items():
        table.create_index(column, config=config)
    return table


def night(table: Any) -> None:
    upsert = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    upsert.execute(rows(RANDOM.choice(900, 80, replace=False)))
    table.delete(f"id % 53 = {RANDOM.integers(53)}")
    table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)


def audit(*arguments: str, **variables: str) -> tuple[int, list[dict[str, Any]], str]:
    """The exit code, the findings that are no notes, and all that was printed or written."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["lance-conformance", "audit", *arguments, "--json", f"{folder}/found.json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | variables)
        written = Path(folder, "found.json").read_text()
    findings = [finding for finding in json.loads(written)["findings"] if finding["severity"] != "note"]
    return done.returncode, findings, done.stdout + done.stderr + written


def gate() -> tuple[int, list[dict[str, Any]], str]:
    return audit(DATABASE, "--reader", READER)


def files_of(server: Server, ending: str) -> list[str]:
    listed = server.files.get_file_info(pa.fs.FileSelector("lake/db/stable.lance/_indices", recursive=True))
    return [file.path for file in listed if file.path.endswith(ending)]


def sound_nights(server: Server, tables: list[Any]) -> None:
    for number in range(3):
        for table in tables:
            night(table)
        server.requests.clear()
        expect(f"night {number + 1} is green", gate()[:2], (0, []))
        expect("and nothing was written", {method for method, _ in server.requests} - {"GET", "HEAD"}, set())


def while_others_write(table: Any) -> None:
    def nights() -> None:
        for _ in range(4):
            night(table)

    writer = threading.Thread(target=nights)
    writer.start()
    while writer.is_alive():
        code, findings, said = audit(f"{DATABASE}/stable.lance")
        expect(f"a cleanup under way is no damage (exit {code})", findings and said, [])


def damage(server: Server, table: Any) -> None:
    """A few changed bits stand in for a writer's fault."""
    table.create_index("id", config=BTree())
    table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True)
    [pages] = files_of(server, "page_data.lance")
    content = server.files.open_input_file(pages).read()
    with server.files.open_output_stream(pages) as file:
        file.write(content[:200] + bytes(byte ^ 1 for byte in content[200:208]) + content[208:])
    code, findings, _ = gate()
    expect("changed entries are red", (code, {finding["index"] for finding in findings}), (1, {"id_idx"}))
    exec(findings[0]["remedy_lancedb"], {"lancedb": lancedb})
    expect("and green after the remedy", gate()[:2], (0, []))
    table.checkout_latest()
    for file in files_of(server, "auxiliary.idx"):
        server.files.delete_file(file)
    code, findings, _ = audit(f"{DATABASE}/stable.lance", "--no-verify")
    expect("a lost file is found", (code, findings[0]["check"]), (1, "damaged-file"))


def failed_reads(server: Server) -> None:
    table, quick = f"{DATABASE}/plain.lance", {"OBJECT_STORE_CLIENT_MAX_RETRIES": "1"}
    for status, part in [(403, "_indices"), (502, "_indices"), (403, "/data/"), (500, "_versions")]:
        server.refusal = (status, part)
        code, findings, said = audit(table, **quick)
        leaks = SECRET in said or re.search("Signature=[0-9a-f]", said)
        expect(f"{status} on {part} is no damage", (code, findings, bool(leaks)), (2, [], False))
    # With a status that it retries, the engine takes minutes.
    server.refusal, server.spares_audit = (403, "metadata.lance"), True
    expect("nor is it where only the engine meets it", audit(table, "--reader", READER, **quick)[:2], (2, []))
    server.spares_audit = False
    server.refusal = None
    code, findings, said = audit(table, AWS_SECRET_ACCESS_KEY="wrong-" + SECRET)
    expect("nor is a wrong key", (code, findings, SECRET in said), (2, [], False))


def stall(server: Server, spares_audit: bool) -> None:
    server.refusal, server.spares_audit = (0, "_indices"), spares_audit
    server.stalled.clear()
    with tempfile.TemporaryDirectory() as folder:
        command = ["lance-conformance", "audit", DATABASE, "--json", f"{folder}/found.json"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        expect("the store stalls", server.stalled.wait(60), True)
        # A request of the run before may have stalled, while this one has yet to start.
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        process.wait(timeout=20)
        verdicts = {table["verdict"] for table in json.loads(Path(folder, "found.json").read_text())["tables"]}
    expect("Ctrl-C ends the wait, and the report is written", verdicts, {"unreadable"})
    server.refusal, server.spares_audit = None, False


def odd_keys(server: Server) -> None:
    for key in ("dumps/-/a.csv", "declared.lance/.lance-reserved"):
        server.files.open_output_stream(f"lake/db/{key}").close()
    expect("keys that are no table do not stop the audit", gate()[:2], (0, []))


def storage_options() -> None:
    """The adapter gets the store's settings from the request alone."""
    options = {name.lower(): value for name, value in os.environ.items() if name.startswith("AWS_")}
    at: dict[str, Any] = {"table": f"{DATABASE}/plain.lance", "storage_options": options, "seq": 1}
    version = lancedb.connect(DATABASE).open_table("plain").version
    asked: dict[str, Any] = {"op": "query_version", "at": {"version": version, "branch": None}, "limit": 1}
    made: dict[str, Any] = {
        "op": "create",
        "table": "s3://lake/made/t.lance",
        "columns": [{"name": "id", "type": "int64"}],
    }
    writes: list[dict[str, Any]] = [
        made,
        {"op": "append", "table": made["table"], "rows": [[7]]},
        {"op": "query", "table": made["table"]},
    ]
    command = [str(python_of("pylance@15.0.0")), str(PROJECT / "adapters/python"), "pylance"]
    lines = "".join(json.dumps(at | request) + "\n" for request in (asked, *writes))
    said = subprocess.check_output(command, input=lines, text=True, env={"AWS_EC2_METADATA_DISABLED": "true"})
    rows = [len(json.loads(line)["result"]["rows"]) for line in said.splitlines()[::3]]
    expect("pylance takes storage options", rows, [1, 1])


def request_counts(server: Server) -> None:
    table, counts = lancedb.connect("s3://lake/long").create_table("t", rows(range(50))), []
    table.create_index("id", config=BTree())
    for versions in (10, 100):
        while table.version < versions:
            table.add(rows(range(2)))
            table.delete("id = 0")
        server.requests.clear()
        expect(f"{versions} versions show no error", audit("s3://lake/long/t.lance", "--no-verify")[0], 0)
        counts.append(len(server.requests))
    expect(f"and take as many requests, {counts[0]}", counts[1], counts[0])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "optimize")
    with serve("lake") as running:
        both = [create("plain", False), create("stable", True)]
        sound_nights(running, both)
        storage_options()
        odd_keys(running)
        stall(running, spares_audit=False)
        stall(running, spares_audit=True)
        while_others_write(both[1])
        damage(running, both[1])
        failed_reads(running)
        request_counts(running)
