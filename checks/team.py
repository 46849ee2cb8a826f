"""A team that runs LanceDB 0.30.2 on S3, behind a profile: it tries an upgrade, traces a damage, and mends it.

It needs SeaweedFS's `weed` on PATH, and runs in a network namespace that has only loopback.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from s3_server import KEY, SECRET, Server, serve
from suite import coded_result, expect, on_loopback_alone, python_of, result

OLD, NEW, DATABASE = "lancedb@0.30.2", "lancedb@0.42.1", "s3://lake/db"
DOCS, ORDERS = f"{DATABASE}/docs.lance", f"{DATABASE}/orders.lance"
WRITER = """
import os, lancedb, numpy as np, pyarrow as pa
random, db = np.random.default_rng(1), lancedb.connect("s3://lake/db", storage_options=OPTIONS)
words = "Lehrerinnen Schule Straße Häuser laufen Kinder über Bücher".split()
vectors = pa.FixedSizeListArray.from_arrays(random.random(600 * 16, dtype="f4"), 16)
texts = [" ".join(random.choice(words, 3)) for _ in range(600)]
rows = pa.table({"id": range(600), "year": np.arange(600) % 30, "text": texts, "vector": vectors})
docs = db.create_table("docs", rows)
docs.create_fts_index("text", language="German", with_position=True, max_token_length=33, use_tantivy=False)
docs.create_index("cosine", num_partitions=2, num_sub_vectors=4)

def orders(ids, state):
    return pa.table({"order_id": ids, "state": [state] * len(ids), "note": ["x"] * len(ids)})
table = db.create_table("orders", orders(range(100), "open"))
table.create_scalar_index("state", index_type="BITMAP")
for start in range(100, 160, 10):
    table.add(orders(range(start, start + 10), "open"))
table.optimize()
table.merge_insert("order_id").when_matched_update_all().execute(orders([7, 8], "paid").drop_columns("note"))
table.optimize()
print(table.version, flush=True)
for start in range(200, 250, 10):
    table.add(orders(range(start, start + 10), "open"))
os._exit(0)  # It can abort while Python shuts down.
"""
NEAR = {"column": "vector", "vector": [0.5] * 8 + [0.1] * 8, "k": 10, "approximate": True}
QUERIES: list[dict[str, Any]] = [
    {"table": "docs", "match": {"column": "text", "text": "Lehrerinnen"}, "limit": 10},
    {"where": "year IN (3, 4) AND id >= 100"},
    {"table": "docs", "nearest": NEAR, "where": "year < 20"},
    {"table": "docs", "hybrid": {"match": {"column": "text", "text": "Schule"}, "nearest": NEAR}},
    {"table": "docs", "phrase": {"column": "text", "text": "Schule Kinder"}},
    {"table": "docs", "where": "lower(text) LIKE 'schule%'", "count": True},
]


def behind_a_profile(server: Server) -> str:
    """Returns the endpoint, which is then in no variable."""
    endpoint = os.environ.pop("AWS_ENDPOINT")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"):
        del os.environ[name]
    Path("config").write_text(f"[profile team]\nregion = us-east-1\nendpoint_url = {endpoint}\n")
    Path("credentials").write_text(f"[team]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n")
    files = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
    os.environ.update({name: str(Path(file).absolute()) for name, file in files.items()}, AWS_PROFILE="team")
    return endpoint


def lines(findings: list[dict[str, Any]]) -> list[int]:
    return sorted({finding["line"] for finding in findings if "line" in finding and finding["severity"] != "note"})


def settings(table: str) -> list[Any]:
    return [index["segments"][0]["settings"] for index in result("inspect", table)["indexes"]]


def repair(release: str) -> tuple[int, str]:
    done = subprocess.run([python_of(release), "repair.py"], capture_output=True, text=True, check=False)
    print(done.stdout + done.stderr, end="")
    return done.returncode, done.stdout


def version(table: str) -> int:
    return int(result("inspect", table)["version"])


def damage_is_traced_and_mended(damaged_in: int) -> None:
    code, report = coded_result("audit", ORDERS, "--reader", OLD, "--script", "repair.py", "--html", "page.html")
    found = report["findings"][0]
    told = code, found["since_version"], found["last_good_version"], found["since"]["operation"], found["fault"]
    expect("the damage is traced", told, (1, damaged_in, damaged_in - 1, "create_index", "merge-keeps-old-values"))
    row = found["examples"][0]
    expect(
        "and shown by a row", (row["key"], row["indexed"], row["value"]), ({"order_id": 7}, "'open', 'paid'", "'paid'")
    )
    expect("the page has it", "first bad" in Path("page.html").read_text(), True)
    expect(
        "the version before is clean",
        coded_result("audit", ORDERS, "--reader", OLD, "--version", str(damaged_in - 1))[0],
        0,
    )
    before = version(ORDERS)
    expect("another release mends nothing", (repair(NEW)[0], version(ORDERS)), (1, before))
    expect("the script mends it", (repair(OLD)[0], version(ORDERS)), (0, before + 1))
    expect("a second run changes nothing", (repair(OLD)[0], version(ORDERS)), (0, before + 1))
    expect(
        "the next audit is clean", coded_result("audit", DATABASE, "--reader", OLD, "--queries", "queries.jsonl")[0], 0
    )


def a_fleet_is_warned() -> None:
    code, report = coded_result("audit", DOCS, "--reader", NEW, "--reader", OLD, "--script", "repair.py")
    affected = {it["check"]: it["readers"] for it in report["findings"] if it["index"] == "text_idx"}
    expect("each finding names its readers", (code, affected["other-stemmer"]), (1, ["lancedb 0.42.1"]))
    before = version(DOCS)
    expect("and no rebuild serves both", ("mixed-fleet" in affected, repair(NEW)[0], version(DOCS)), (True, 1, before))


def an_upgrade_is_stopped() -> None:
    move = ("upgrade", "--from", OLD, "--to", NEW, DATABASE, "--queries", "queries.jsonl")
    (code, plan), before = coded_result(*move, "--script", "repair.py"), settings(DOCS)
    faults = {finding["fault"] for finding in plan["findings"] if "line" in finding}
    expect("a query stops the upgrade", (code, lines(plan["findings"])[:1], faults), (1, [1], {"other-stemmer"}))
    expect("the new release rebuilds", repair(NEW)[0], 0)
    kept = [{name: new.get(name) for name in old} for old, new in zip(before, settings(DOCS), strict=True)]
    expect("with the settings intact", kept, before)
    expect("and answers rightly", coded_result("audit", DATABASE, "--reader", NEW, "--queries", "queries.jsonl")[0], 0)


def a_crash_is_undone(server: Server) -> None:
    newest = version(ORDERS)
    server.files.open_output_stream(f"lake/db/orders.lance/_versions/{2**64 - 2 - newest:020}.manifest").close()
    expect("an empty manifest is found", coded_result("audit", ORDERS, "--script", "repair.py")[0], 1)
    code, said = repair(NEW)
    expect("and set aside", (code, f"after version {newest}" in said, version(ORDERS)), (0, True, newest))
    expect("once", (repair(NEW)[0], coded_result("audit", ORDERS, "--reader", NEW)[0]), (0, 0))


def main(server: Server) -> None:
    options = {"endpoint": behind_a_profile(server), "region": "us-east-1"}
    written = subprocess.check_output([python_of(OLD), "-c", WRITER.replace("OPTIONS", repr(options))], text=True)
    Path("queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in QUERIES))
    damage_is_traced_and_mended(int(written))
    a_fleet_is_warned()
    an_upgrade_is_stopped()
    a_crash_is_undone(server)


if __name__ == "__main__":
    on_loopback_alone(OLD, NEW, "pylance@15.0.0", "pylance@4.0.0")
    with tempfile.TemporaryDirectory() as folder, serve("lake") as running:
        os.chdir(folder)
        main(running)
