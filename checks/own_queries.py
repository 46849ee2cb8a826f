"""`--queries` passes right answers of each form, and fails wrong ones. Run it with a Python that has pylance."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from suite import TURN, coded_result, expect, run

RANDOM = np.random.default_rng(TURN)
WORDS = ["the", "oak", "elm", "running", "runs", "river", "of", "heron", "herons", "stone", "Häuser", "naïve", "fox"]
Query = dict[str, Any]


def rows(ids: range) -> pa.Table:
    def some(make: Any, kind: Any = None) -> pa.Array:
        return pa.array([None if RANDOM.random() < 0.1 else make(int(RANDOM.integers(50))) for _ in ids], kind)

    def text(number: int) -> str:
        return " ".join(RANDOM.choice(WORDS, 2 + number % 9))

    def vectors() -> pa.Array:
        return pa.FixedSizeListArray.from_arrays(RANDOM.standard_normal(len(ids) * 16, "f4"), 16)

    plain = {
        "n": some(int, pa.int32()),
        "price": some(lambda it: Decimal(it) / 4, pa.decimal128(8, 2)),
        "ratio": some(lambda it: it / 10, pa.float32()),
        "day": some(lambda it: date(2024, 1, 1) + timedelta(it)),
        "at": some(lambda it: datetime(2024, 1, 1) + timedelta(seconds=it), pa.timestamp("s")),
        "tags": some(lambda it: WORDS[it % 7 : it % 11]),
        "box": some(lambda it: {"kg": it}),
        "doc": some(lambda it: json.dumps({"k": it}), pa.json_()),
    }
    return pa.table(
        {"id": ids, **plain, "text": some(text), "title": some(text), "whole": vectors(), "coded": vectors()}
    )


def make(path: str, stable_ids: bool) -> None:
    table = lance.write_dataset(rows(range(900)), path, max_rows_per_file=300, enable_stable_row_ids=stable_ids)
    table.create_scalar_index("n", "BTREE")
    table.create_scalar_index("tags", "LABEL_LIST")
    table.create_scalar_index("text", "INVERTED", with_position=True)
    table.create_scalar_index("title", "INVERTED", base_tokenizer="ngram", stem=False, remove_stop_words=False)
    table.create_index("whole", "IVF_FLAT", metric="cosine", num_partitions=3)
    table.create_index("coded", "IVF_PQ", num_partitions=3, num_sub_vectors=4)
    table.insert(rows(range(900, 1000)))
    table.delete("id % 17 = 3")


def match(text: str, column: str = "text", **more: Any) -> Query:
    return {"match": {"column": column, "text": text, **more}}


def near(column: str, k: int = 10, **more: Any) -> Query:
    return {"nearest": {"column": column, "vector": RANDOM.standard_normal(16).round(3).tolist(), "k": k, **more}}


FILTERS = [
    "n = 7",
    "NOT (n BETWEEN 5 AND 40) OR ratio > 4.1",
    "price >= 3.25 AND day < date '2024-02-01'",
    "`at` > timestamp '2024-01-01 00:00:20'",
    "array_has_any(tags, ['oak', 'river'])",
    "box.kg < 9 OR box.kg IS NULL",
    "json_get_int(doc, 'k') > 30",
    "text LIKE '%oak%' AND n < id",
    "length(text) > 30",
]
RIGHT: list[Query] = [
    *({"where": sql} for sql in FILTERS),
    {"where": "n > 10", "limit": 7, "offset": 3},
    {"where": "n > 10", "count": True},
    {"where": "n < 9", "page_size": 50},
    match("running herons"),
    match("the"),
    match("oak river", operator="and") | {"where": "n > 20", "limit": 5},
    match("hause naive") | {"limit": 5, "offset": 5},
    match("stono", fuzziness=1),
    match("ive", "title") | {"limit": 10},
    {"phrase": {"column": "text", "text": "river of stone"}},
    {"phrase": {"column": "text", "text": "oak elm", "slop": 2}},
    {"boolean": {"must": [match("oak")], "should": [match("fox")], "must_not": [match("elm")]}, "limit": 10},
    {"boost": {"positive": match("oak"), "negative": match("elm")}},
    {"multi_match": {"columns": ["text", "title"], "text": "stone"}, "limit": 10},
    *(near(column, approximate=is_approximate) for column in ("whole", "coded") for is_approximate in (False, True)),
    near("whole") | {"where": "n < 25", "offset": 2, "limit": 3},
    near("whole", 30) | {"where": "n < 25", "postfilter": True},
    near("whole", 50, range=[0.4, 0.5]),
    near("coded", metric="dot") | {"scan": True},
    near("whole") | {"fast_search": True},
]
HYBRID: list[Query] = [
    {"hybrid": match("heron") | near("whole")},
    {
        "hybrid": match("oak elm") | near("coded", 15, approximate=True),
        "where": "n > 5",
        "offset": 5,
        "route": "blocking",
    },
]
# By the fault that each meets in Lance 15.
WRONG: dict[str, Query] = {
    "literal-arithmetic-wraps": {"where": "n > 3*1024*1024*1024"},
    "in-lists-ignore-null": {"where": "id IN (0, 4) AND id NOT IN (4, NULL)"},
    "timestamp-literal-cut": {"where": "`at` >= timestamp '2024-01-01 00:00:20.5'"},
    "auto-fuzziness-is-exact": match("foz", auto_fuzziness=True),
}


def asked(queries: list[Query], reader: str, *options: str) -> tuple[int, list[Any]]:
    Path("queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in queries))
    code, report = coded_result("audit", "db", "--queries=queries.jsonl", f"--reader={reader}", *options)
    return code, report["findings"]


def of_unlike_tables(reader: str) -> None:
    """A query is passed over only for a table that it does not fit."""
    for name, text, width in (("a", "7", 4), ("b", "x", 8)):
        vectors = pa.FixedSizeListArray.from_arrays(RANDOM.standard_normal(600 * width, "f4"), width)
        table = lance.write_dataset(pa.table({"id": range(600), "s": 600 * [text], "v": vectors}), f"db/{name}.lance")
        table.create_index("v", "IVF_FLAT", num_partitions=6)
    table.tags.create("old", table.version)
    table.add_columns({"later": "id + 1"})

    def search(**more: Any) -> Query:
        return {"nearest": {"column": "v", "vector": [1, 0, 0, 0], "k": 300, **more}}

    narrow = search(approximate=True, options={"nprobes": 1})
    for what, query, options, wanted in [
        ("an error on a value is a wrong answer", {"where": "CAST(s AS INT) > 0"}, [], (1, ["db/b.lance"])),
        ("a vector is for the tables of its length", search(), [], (0, [])),
        ("a tag owes no later column", {"table": "b", "where": "later > 3"}, [], (0, [])),
        ("a low recall passes by default", narrow, [], (0, [])),
        ("and fails --min-recall", narrow, ["--min-recall=0.6"], (1, ["db/a.lance"])),
    ]:
        code, findings = asked([query], reader, *options)
        expect(what, (code, [it["table"] for it in findings if it.get("line")]), wanted)
    Path("queries.jsonl").write_text('{"table": "a", "where": "later > 3"}')
    refused = run(("audit", "db", "--queries=queries.jsonl", f"--reader={reader}"), (2,))
    expect("a query that fits no table is refused", "line 1 fits no table" in refused.stderr, True)


def main() -> None:
    make("db/addresses.lance", stable_ids=False)
    make("db/stable.lance", stable_ids=True)
    pylance = f"pylance:{sys.executable}"
    for reader, queries in ((pylance, RIGHT), ("lancedb@0.42.1", RIGHT + HYBRID)):
        code, findings = asked(queries, reader)
        expect(f"{len(queries)} queries are right under {reader}", (code, [it["message"] for it in findings]), (0, []))
    code, findings = asked([*WRONG.values()], pylance)
    expect("each wrong answer has its fault", (code, [it.get("fault") for it in findings]), (1, 2 * [*WRONG]))
    expect("its workaround, and rows", all(it["workaround"] and it["examples"][0]["key"] for it in findings), True)
    shutil.rmtree("db")
    of_unlike_tables(pylance)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
