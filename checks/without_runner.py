"""Grades two implementations as `docs/without-runner.md` tells anyone to, with no code of the runner.

    without_runner.py BUNDLE ADAPTER...

The function vectors go to the adapter's command, and pylance reads the bundle's tables. Each half then spoils the
right answers, to show that its comparison can fail.
"""

import contextlib
import json
import struct
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import jsonschema
import lance
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

PROJECT = Path(__file__).resolve().parent.parent
Object = dict[str, Any]


def load(path: Path, schema: str) -> list[Object]:
    validator = jsonschema.Draft202012Validator(json.loads((PROJECT / "spec/schema" / schema).read_text()))
    vectors = [json.loads(line) for line in path.read_bytes().splitlines()]
    for vector in vectors:
        validator.validate(vector)
    return vectors


def close(a: float, b: float) -> bool:
    bits = struct.unpack("2i", struct.pack("2f", a, b))
    return bool(abs(bits[0] - bits[1]) <= 4)


def fields(message: bytes) -> dict[int, Any]:
    return {field.field_number: field.data for field in UnknownFieldSet(Empty.FromString(message))}


def opened(value: Any) -> Any:
    """Details as they are compared. Any other value stays as it is."""
    if not isinstance(value, dict) or set(value) != {"type_url", "value"}:
        return value
    name, message = value["type_url"].rsplit("/", 1)[-1].lower(), bytes.fromhex(value["value"])
    if not name.endswith(".jsonindexdetails"):
        return {"name": name, "bytes": message}
    found = fields(message)
    target = fields(found.get(2, b""))
    target_details = {"type_url": target.get(1, b"").decode(), "value": target.get(2, b"").hex()}
    known = {"name": name, "path": found.get(1, b""), "target": target_details, "type": found.get(3, 0)}
    return known | ({"version": found[4]} if 4 in found else {})


def holds(wanted: Any, found: Any) -> bool:
    with contextlib.suppress(DecodeError):
        wanted, found = opened(wanted), opened(found)
    if isinstance(wanted, dict) and wanted:
        return isinstance(found, dict) and all(key in found and holds(wanted[key], found[key]) for key in wanted)
    if isinstance(wanted, float):
        return type(found) in (int, float) and close(wanted, found)
    return type(wanted) is type(found) and bool(wanted == found)


def call_passes(expect: Object, reply: Object) -> bool:
    if "refusal" in expect or reply["status"] != "ok":
        return "refusal" in expect and reply["status"] == "refused"
    if "at_least" in expect:
        return all(reply["result"].get(key, -1) >= bound for key, bound in expect["at_least"].items())
    return holds(expect["result"], reply["result"])


def grade_functions(command: list[str]) -> None:
    vectors = load(PROJECT / "vectors/functions.jsonl", "function-vector.json")
    requests = [{"op": "hello", "protocol": 1}] + [{"op": "call", "call": vector["call"]} for vector in vectors]
    lines = "".join(json.dumps({"seq": seq, "table": "", **it}) + "\n" for seq, it in enumerate(requests, 1))
    output = subprocess.run(command, input=lines.encode(), capture_output=True, check=True).stdout
    pairs = list(zip(vectors, map(json.loads, output.splitlines()[1:]), strict=True))
    failed = [vector["id"] for vector, reply in pairs if not call_passes(vector["expect"], reply)]
    results = [(vector["expect"]["result"], reply) for vector, reply in pairs if "result" in vector["expect"]]
    blind = [fields for fields, reply in results if call_passes({"result": {**fields, min(fields): "spoiled"}}, reply)]
    report(f"{len(pairs)} function vectors", failed, blind)


def query_passes(table: lance.LanceDataset, query: Object) -> bool:
    options = {"columns": query["select"], "filter": query.get("where"), "limit": query.get("limit"), "prefilter": True}
    if match := query.get("match"):
        operator = lance.query.FullTextOperator(match.get("operator", "or").upper())
        options["full_text_query"] = lance.query.MatchQuery(match["text"], match["column"], operator=operator)
    if phrase := query.get("phrase"):
        options["full_text_query"] = lance.query.PhraseQuery(phrase["text"], phrase["column"])
    if nearest := query.get("nearest"):
        options["nearest"] = {"column": nearest["column"], "q": nearest["vector"], "k": nearest["k"]}
    found = table.to_table(**options, use_scalar_index=not query.get("scan")).to_pylist()
    rows, expect = [[row[name] for name in query["select"]] for row in found], query["expect"]
    if len(rows) != min(len(expect["rows"]), query.get("limit", sys.maxsize)):
        return False
    if Counter(map(tuple, rows)) - Counter(map(tuple, expect["rows"])):
        return False
    scores = [expect["scores"][expect["rows"].index(row)] for row in rows] if "scores" in expect else []
    return all(close(score, row.get("_score", row.get("_distance"))) for score, row in zip(scores, found, strict=False))


def grade_tables(bundle: Path) -> None:
    """Fit for the cases that select only numbers and text."""
    vectors = [vector for vector in load(bundle / "tables.jsonl", "table-vector.json") if vector["writer_passes"]]
    queries = [(it["id"], lance.dataset(bundle / it["table"]), query) for it in vectors for query in it["queries"]]
    failed = [name for name, table, query in queries if not query_passes(table, query)]
    spoiled = [(table, {**query, "expect": {"rows": [["spoiled"]]}}) for _, table, query in queries]
    report(f"{len(queries)} queries on {len(vectors)} tables", failed, [it for it in spoiled if query_passes(*it)])


def report(what: str, failed: list[str], blind: list[Any]) -> None:
    if failed or blind or what.startswith("0 "):
        raise SystemExit(f"of {what}, these fail: {failed}; these pass though spoiled: {blind}")
    print(f"ok: {what}")


if __name__ == "__main__":
    grade_functions(sys.argv[2:])
    grade_tables(Path(sys.argv[1]))
