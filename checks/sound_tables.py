"""Sound tables with every type of index, after ordinary upkeep. The audit must pass them all. It needs pylance 15."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("LANCE_LOG", "error")  # It is read on import. Small tables draw many warnings.

import lance
import numpy as np
import pyarrow as pa
from every_index import ELEMENTS
from index_kinds import (
    ENGLISH,
    KINDS,
    STRING,
    STRINGS,
    WIDTH,
    Kind,
    Random,
    audit,
    clean_up,
    full_text,
    multivectors,
    noise,
    number,
    or_null,
    rows,
    text,
    vectors,
    words,
    workplace,
)
from suite import PROJECT, expect

Source = Callable[[Iterable[int]], pa.Table]
ROWS = 800
ODD = [
    *ENGLISH[:4],
    "don't",
    "東京タワー",
    "🦉",
    "a.b,c;",
    "Привет",
    "getUser_id->x",
    "İSTANBUL",
    "?!",
    "\t\n",
    "z" * 50,
]
FRENCH = ["chevaux", "l'été", "mangeaient", "Œuvres", "les", "nationalité", "aujourd'hui"]
RUSSIAN = ["книгами", "Ёлки", "бегущий", "и", "Москве", "красивая"]
FOREIGN = ["東京タワー", "Привет", "ελληνικά", "مرحبا", "한국어", "🦉🦉🦉", "naïve", "owl"]
CENTRES = np.random.default_rng(0).normal(size=(12, WIDTH))


def repeated(random: Random) -> Any:
    return random.choice(CENTRES) / WIDTH**0.5 if random.random() < 0.6 else noise(random)


def clustered(random: Random) -> Any:
    return random.choice(CENTRES) + noise(random)


def document(random: Random) -> str:
    return json.dumps({"title": text(ODD)(random), "about": {"tags": words(ENGLISH)(random), "n": number(random)}})


TEXTS = {
    "simple": full_text(ODD, with_position=True),
    "french": full_text(FRENCH, language="French"),
    "russian": full_text(RUSSIAN, language="Russian", ascii_folding=False),
    **{name: full_text(ODD, base_tokenizer=name) for name in ("whitespace", "raw", "icu")},
    "odd_grams": full_text(ODD, base_tokenizer="ngram", min_ngram_length=2, max_ngram_length=3),
    "code": full_text(ODD, base_tokenizer="code", split_identifiers=True, index_operators=True),
    "lists": Kind("INVERTED", STRINGS, or_null(words(ODD)), {"with_position": True}),
    "elements": Kind("INVERTED", STRINGS, or_null(words(ODD)), {"document_granularity": ELEMENTS}),
    "documents": Kind("INVERTED", pa.json_(), or_null(document)),
    "foreign_ngram": Kind("NGRAM", STRING, or_null(text(FOREIGN))),
}
VECTORS = {
    "repeated_pq": vectors("IVF_PQ", "cosine", repeated),
    "repeated_rq": vectors("IVF_RQ", "dot", repeated, num_bits=1),
    "repeated_graph": vectors("IVF_HNSW_SQ", "l2", repeated),
    "null_pq": vectors("IVF_PQ", "l2", or_null(clustered), "float16"),
    "null_graph": vectors("IVF_HNSW_FLAT", "cosine", or_null(clustered)),
    "double_flat": vectors("IVF_FLAT", "dot", clustered, "float64"),
    "double_sq": vectors("IVF_SQ", "cosine", clustered, "float64"),
    "coarse_pq": vectors("IVF_PQ", "l2", num_sub_vectors=2, num_bits=4),
    "multivector_pq": multivectors(vectors("IVF_PQ", "cosine", clustered)),
}
RESIZED = {
    index.lower(): vectors(index, metric, target_partition_size=100)
    for index, metric in {"IVF_FLAT": "dot", "IVF_PQ": "l2", "IVF_RQ": "l2", "IVF_HNSW_SQ": "cosine"}.items()
}


def create(path: Path, data: pa.Table, kinds: dict[str, Kind], **options: Any) -> lance.LanceDataset:
    table = lance.write_dataset(data, path, max_rows_per_file=len(data) // 3 + 1, **options)
    for name, kind in kinds.items():
        kind.build(table, name)
    return table


def compact(table: lance.LanceDataset, kinds: dict[str, Kind]) -> None:
    """A remap drops dead nodes, which can cut a graph in parts. Such a graph is not sound, so it is built again."""
    table.optimize.compact_files()
    table.optimize.optimize_indices()
    for name, kind in kinds.items():
        if "HNSW" in str(kind.index):
            cells = table.to_table(columns=[name])[name].drop_null()
            search = {"column": name, "q": cells[0].as_py(), **dict.fromkeys(("k", "ef", "nprobes"), len(cells))}
            if len(table.to_table(columns=["id"], nearest=search)) < len(cells):
                kind.build(table, name)


def upkeep(stem: Path, kinds: dict[str, Kind], source: Source, count: int, stable_ids: bool) -> None:
    """Leaves the table as it is after deltas, after a merge, and after a compaction and a cleanup."""
    path = Path(f"{stem}-compacted.lance")
    table = create(path, source(range(count)), kinds, enable_stable_row_ids=stable_ids)

    def change(turn: int) -> None:
        # Whole rows: a rewrite in place would meet the fault full-text-delta-after-patch.
        upsert = table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        upsert.execute(source(range(turn, count + count // 4, 9)))
        table.delete(f"id % 31 = {turn}")

    for turn in (0, 1):
        change(turn)
        table.optimize.optimize_indices(num_indices_to_merge=0)
    change(2)
    shutil.copytree(path, f"{stem}-deltas.lance")
    table.optimize.optimize_indices(num_indices_to_merge=10)
    shutil.copytree(path, f"{stem}-merged.lance")
    change(3)
    compact(table, kinds)
    clean_up(path)


def resize(folder: Path, source: Source) -> None:
    def partitions(table: lance.LanceDataset) -> Any:
        return np.array([table.stats.index_stats(name)["indices"][0]["num_partitions"] for name in RESIZED])

    table = create(folder / "split.lance", source(range(300)), RESIZED)
    before = partitions(table)
    table.insert(source(range(300, 1600)))
    table.optimize.optimize_indices()
    expect("optimize splits partitions", all(partitions(table) > before), True)

    table = create(folder / "joined.lance", source(range(800)), RESIZED)
    before = partitions(table)
    table.delete("id % 5 > 0")
    compact(table, RESIZED)
    expect("optimize joins partitions", all(partitions(table) < before), True)


def embeddings(count: int = 4000) -> Any:
    """Of sentences from this project's pages."""
    hub, onnx, tokenizers = map(importlib.import_module, ("huggingface_hub", "onnxruntime", "tokenizers"))
    files = sorted(file for pattern in ("docs/*.md", "spec/*.md", "faults/*.toml") for file in PROJECT.glob(pattern))
    pieces = (piece for file in files for piece in re.split(r'[.:?]\s|\n\n|[|"]', file.read_text(encoding="utf-8")))
    sentences = sorted({" ".join(piece.split()) for piece in pieces if len(re.findall(r" [a-z]+\b", piece)) >= 3})
    download = partial(hub.hf_hub_download, "Xenova/all-MiniLM-L6-v2")
    tokenizer = tokenizers.Tokenizer.from_file(download("tokenizer.json")).compile()
    model, found = onnx.InferenceSession(download("onnx/model.onnx")), []
    for at in np.random.default_rng(0).permutation(len(sentences))[:count]:
        ids = np.array([tokenizer.encode(sentences[at], padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        found.append(model.run(None, inputs)[0][0].mean(axis=0))
    return np.array(found) / np.linalg.norm(found, axis=1, keepdims=True)


def embedded(folder: Path, values: Any) -> None:
    settings: dict[str, dict[str, Any]] = {
        "IVF_PQ": {"metric": "cosine", "num_sub_vectors": 24},
        "IVF_SQ": {"metric": "l2"},
        "IVF_RQ": {"metric": "dot"},
        "IVF_HNSW_SQ": {"metric": "cosine"},
    }
    cell, unused = pa.list_(pa.float32(), values.shape[1]), iter(values)
    kinds = {index.lower(): Kind(index, cell, noise, {"num_partitions": 8, **it}) for index, it in settings.items()}

    def source(ids: Iterable[int]) -> pa.Table:
        cells = pa.array([next(unused) for _ in ids], cell)
        return pa.table({"id": ids, **dict.fromkeys(kinds, cells)})

    # The rest of the sentences are for the upserts.
    upkeep(folder / "embeddings", kinds, source, len(values) * 5 // 8, stable_ids=False)


def make(folder: Path, random: Random) -> None:
    every = KINDS | TEXTS | VECTORS
    for group, is_vector in (("scalars", False), ("vectors", True)):
        kinds = {name: kind for name, kind in every.items() if kind.is_vector == is_vector}
        for ids in ("addresses", "stable"):
            upkeep(folder / f"{group}-{ids}", kinds, partial(rows, kinds=kinds, random=random), ROWS, ids == "stable")
    resize(folder, partial(rows, kinds=RESIZED, random=random))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--embeddings", action="store_true", help="needs huggingface_hub, tokenizers 1, onnxruntime")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="an empty folder to leave the tables in")
    arguments = parser.parse_args()
    with workplace(arguments.keep) as place:
        make(place, np.random.default_rng(arguments.seed))
        if arguments.embeddings:
            embedded(place, embeddings())
        report = audit(place)
        failed = {table: found for table, found in report.items() if found[0] != "clean"}
        for table, (verdict, findings) in failed.items():
            print(f"{table}: {verdict}", *findings, sep="\n  ")
        expect(f"{len(report)} sound tables are clean", list(failed), [])
