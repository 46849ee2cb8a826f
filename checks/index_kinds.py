"""Each type of index with values to put under it. Pages and zones are small, so that a small table has several."""

from __future__ import annotations

import contextlib
import datetime
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from every_index import BOX, wrapped
from lance.indices import IndexConfig
from suite import expect, output

Random = np.random.Generator
Draw = Callable[[Random], Any]
WIDTH = 32
ENGLISH = ["owls", "running", "university", "café", "oak", "generously", "kite42", "wren", "flies", "heron", "the"]
GERMAN = ["Häuser", "Lehrerinnen", "Straße", "laufen", "Rechnung", "grün", "Vögel", "Bäume", "schnell", "Kinder", "und"]
STRING, STRINGS = pa.string(), pa.list_(pa.string())


@dataclass
class Kind:
    index: Any
    type: pa.DataType
    draw: Draw
    settings: dict[str, Any] = field(default_factory=dict)
    # Filters with `{0}` for the column, or words for full text. They reach every value that `draw` gives.
    asks: Sequence[str] = ()

    @property
    def is_vector(self) -> bool:
        return str(self.index).startswith("IVF")

    def build(self, table: lance.LanceDataset, column: str) -> None:
        create = table.create_index if self.is_vector else table.create_scalar_index
        create(column, self.index, name=column, replace=True, **self.settings)


def or_null(draw: Draw) -> Draw:
    return lambda random: None if random.random() < 0.05 else draw(random)


def words(vocabulary: list[str]) -> Draw:
    """The first words are the most frequent, so that some posting lists fill a block and others do not."""
    return lambda random: [vocabulary[int(at**2 * len(vocabulary))] for at in random.random(random.integers(7))]


def text(vocabulary: list[str]) -> Draw:
    return lambda random: " ".join(words(vocabulary)(random))


def number(random: Random) -> int:
    return int(random.integers(16))


def box(random: Random) -> dict[str, float]:
    x, y = random.random(2) * 4
    return {"xmin": x, "ymin": y, "xmax": x + 0.1, "ymax": y + 0.1}


def noise(random: Random) -> Any:
    """Of length 1, so that a vector is its own nearest under `dot` too."""
    values = random.normal(size=WIDTH)
    return values / np.linalg.norm(values)


def numbers(index: Any) -> Kind:
    tests = [*(f"= {value}" for value in range(16)), "IS NULL", "IS NOT NULL", "< 5", "> 11", "!= 3"]
    return Kind(index, pa.int64(), or_null(number), asks=["{0} " + test for test in tests])


def full_text(vocabulary: list[str], **settings: Any) -> Kind:
    return Kind("INVERTED", STRING, or_null(text(vocabulary)), settings, vocabulary)


def vectors(index: str, metric: str, draw: Draw = noise, element: str = "float32", **settings: Any) -> Kind:
    def cast(random: Random) -> Any:
        return None if (values := draw(random)) is None else values.astype(element)

    defaults: dict[str, Any] = {"metric": metric}
    defaults |= {} if "target_partition_size" in settings else {"num_partitions": 4}
    defaults |= {"num_sub_vectors": 8, "max_iters": 5} if "PQ" in index else {}
    defaults |= {"m": 8, "ef_construction": 40} if "HNSW" in index else {}
    return Kind(index, pa.list_(pa.type_for_alias(element), WIDTH), cast, defaults | settings)


def multivectors(single: Kind) -> Kind:
    def draw(random: Random) -> list[Any]:
        return [single.draw(random) for _ in range(random.integers(1, 4))]

    return Kind(single.index, pa.list_(single.type), draw, single.settings)


NEEDLES = [f"contains({{0}}, '{word}')" for word in [*ENGLISH, "owls owls", "ing uni"]]
LABELS = [f"array_has_any({{0}}, ['{word}'])" for word in ENGLISH]
SQUARES = [
    f"st_intersects({{0}}, st_geomfromtext('POLYGON(({x} {y}, {x + 1} {y}, {x + 1} {y + 1}, {x} {y + 1}, {x} {y}))'))"
    for x in range(4)
    for y in range(4)
]
KINDS = {
    "btree": numbers(IndexConfig("btree", {"zone_size": 32})),
    "bitmap": numbers("BITMAP"),
    # Zones of few rows, or each would hold every value and none could be wrongly skipped.
    "zonemap": numbers(IndexConfig("zonemap", {"rows_per_zone": 4})),
    "bloomfilter": numbers(IndexConfig("bloomfilter", {"number_of_items": 8, "probability": 0.01})),
    "label_list": Kind("LABEL_LIST", STRINGS, or_null(words(ENGLISH)), asks=[*LABELS, f"NOT {LABELS[0]}"]),
    "ngram": Kind("NGRAM", STRING, or_null(text(ENGLISH)), asks=NEEDLES),
    # No NULL, because of the fault fm-negation-selects-nulls.
    "fm": Kind(IndexConfig("fm", {}), STRING, text(ENGLISH), asks=NEEDLES),
    "rtree": Kind(IndexConfig("rtree", {"page_size": 16}), BOX, box, asks=SQUARES),
    "json_btree": Kind(
        wrapped("btree", "n", zone_size=32),
        pa.json_(),
        lambda random: json.dumps({"n": number(random)}),
        asks=[f"json_get_int({{0}}, 'n') = {value}" for value in range(16)],
    ),
    "english": full_text(ENGLISH),
    "german": full_text(GERMAN, language="German", with_position=True),
    "text_grams": full_text(ENGLISH, base_tokenizer="ngram", min_ngram_length=3, max_ngram_length=4),
    # Not "flat": Lance panics if the column has the name that it stores the vectors under.
    "exact": vectors("IVF_FLAT", "l2"),
    "pq8": vectors("IVF_PQ", "l2"),
    "pq4": vectors("IVF_PQ", "cosine", num_bits=4, num_sub_vectors=16),
    "sq": vectors("IVF_SQ", "dot"),
    "rq1": vectors("IVF_RQ", "l2", num_bits=1),
    "rq4": vectors("IVF_RQ", "cosine", num_bits=4),
    "hnsw_sq": vectors("IVF_HNSW_SQ", "cosine"),
    "hnsw_pq": vectors("IVF_HNSW_PQ", "dot"),
    "hnsw_flat": vectors("IVF_HNSW_FLAT", "l2"),
    "hamming": vectors("IVF_FLAT", "hamming", lambda random: random.integers(256, size=WIDTH), "uint8"),
    "half": vectors("IVF_SQ", "l2", element="float16"),
    "multivector": multivectors(vectors("IVF_FLAT", "cosine")),
}


def rows(ids: Iterable[int], kinds: dict[str, Kind], random: Random) -> pa.Table:
    shape = {"ARROW:extension:name": "geoarrow.box", "ARROW:extension:metadata": "{}"}
    table = pa.table({"id": pa.array(ids, pa.int64())})
    for name, kind in kinds.items():
        cells = pa.array([kind.draw(random) for _ in range(len(table))], kind.type)
        table = table.append_column(pa.field(name, kind.type, metadata=shape if kind.type == BOX else None), cells)
    return table


def clean_up(path: Path) -> None:
    lance.dataset(path).cleanup_old_versions(datetime.timedelta(0), delete_unverified=True)


def audit(folder: Path) -> dict[str, tuple[str, list[str]]]:
    """By the name of each table, its verdict and findings. It exits if the audit crashes or leaves a table out."""
    file = folder / "report.json"
    output("audit", str(folder), "--reader", f"pylance:{sys.executable}", "--json", str(file), codes=(0, 1, 2))
    report = json.loads(file.read_text())
    found: dict[str, tuple[str, list[str]]] = {Path(it["table"]).stem: (it["verdict"], []) for it in report["tables"]}
    for it in report["findings"]:
        found[Path(it["table"]).stem][1].append(f"{it['index']}: {it['check']}: {it['message']}")
    expect("tables that the audit left out", {path.stem for path in folder.glob("*.lance")} - set(found), set())
    return found


@contextlib.contextmanager
def workplace(keep: Path | None) -> Iterator[Path]:
    """A failure leaves the tables, because Lance's training takes no seed and would not give them again."""
    folder = keep or Path(tempfile.mkdtemp())
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise SystemExit(f"{folder} is not empty")
    print(f"The tables are in {folder}", flush=True)
    yield folder
    if not keep:
        shutil.rmtree(folder)
