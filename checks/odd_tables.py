"""Audits tables that were written in unusual ways, or damaged from outside, after a cleanup. It needs pylance 15."""

from __future__ import annotations

import datetime
import decimal
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import lance
import pyarrow as pa
from lance.file import LanceFileReader
from lance.indices import IndexConfig
from suite import expect, output

Recipe = Callable[[Path], object]
# Each with the checks whose errors --verify must give, and whether the plain audit can notice.
RECIPES: list[tuple[Recipe, set[str], bool]] = []
BIRDS = pa.table({"id": range(6), "v": ["owl", "jay", "tit", None, "wren", "kite"], "w": [0] * 6})
DAY = datetime.datetime(2020, 1, 2, 3, 4, 5)
CELLS = [
    *(pa.array([-3, None, 7, 7], kind) for kind in ("int8", "int32", "float32", "float64")),
    *(pa.array([0, None, 200, 7], kind) for kind in ("uint8", "uint64", pa.duration("ms"), pa.time32("s"))),
    *(pa.array(["b", None, "", "ß"], kind) for kind in ("string", "large_string", "binary", "large_binary")),
    *(pa.array([DAY, None, DAY.min.replace(1900), DAY], kind) for kind in (pa.timestamp("ns", "+02:00"), "date32")),
    *(pa.array([decimal.Decimal("-1.5"), None, 0, 9], kind(20, 8)) for kind in (pa.decimal128, pa.decimal256)),
    pa.array([float("nan"), -0.0, float("-inf"), None]),
    pa.array([1, None, -2, 0], "float32").cast("float16"),
    pa.array([True, None, False, True]),
    pa.array([b"ab", None, b"\xff\0", b"ab"], pa.binary(2)),
    pa.array(["b", None, "a", "b"]).dictionary_encode(),
]


def gives(*checks: str, is_in_metadata: bool = True) -> Callable[[Recipe], None]:
    return lambda recipe: RECIPES.append((recipe, set(checks), is_in_metadata))


def birds(path: Path, kind: str = "BTREE", **options: object) -> lance.LanceDataset:
    table = lance.write_dataset(BIRDS, path, max_rows_per_file=3, **options)
    table.create_scalar_index("v", kind)
    return table


def rewrite(table: lance.LanceDataset, **cells: list[object]) -> None:
    table.merge_insert("id").when_matched_update_all().write_mode("rewrite_columns").execute(pa.table(cells))


def clean_up(path: Path) -> None:
    lance.dataset(path).cleanup_old_versions(
        datetime.timedelta(0), delete_unverified=True, error_if_tagged_old_versions=False
    )


def one(path: Path, pattern: str) -> Path:
    return min(path.glob(pattern))


@gives()
def every_column_type(path: Path) -> None:
    columns = {f"c{number}": cells for number, cells in enumerate(CELLS)}
    lists = {f"of_{name}": pa.ListArray.from_arrays([0, 2, 2, 3, 4], cells) for name, cells in columns.items()}
    table, built = lance.write_dataset(pa.table(columns | lists), path), 0
    for column in table.schema.names:
        for kind in ["labellist"] if column in lists else ["btree", "bitmap", "zonemap", "bloomfilter"]:
            try:
                table.create_scalar_index(column, IndexConfig(kind, {}), name=f"{kind}_{column}")
                built += 1
            except BaseException:  # A Rust panic is no Exception.
                continue
    expect(f"Lance builds {built} of those indexes", built > 4 * len(CELLS), True)


@gives()
def renamed_added_and_packed(path: Path) -> None:
    pairs = pa.array([{"a": number, "b": -number} for number in range(6)])
    table = BIRDS.append_column(pa.field("packed", pairs.type, metadata={"packed": "true"}), pairs)
    dataset = lance.write_dataset(table.append_column("loose", pairs), path, max_rows_per_file=3)
    dataset.alter_columns({"path": "v", "name": "w2"}, {"path": "w", "name": "v"}, {"path": "loose.b", "name": "c"})
    dataset.add_columns(pa.field("empty", pa.string()))
    dataset.drop_columns(["id"])
    for column in ("w2", "v", "loose.c", "packed.b", "empty"):
        dataset.create_scalar_index(column, "BTREE")


@gives()
def file_format_2_0(path: Path) -> None:
    birds(path, "INVERTED", data_storage_version="2.0").delete("id = 1")


@gives()
def data_under_a_base_path(path: Path) -> None:
    base = lance.DatasetBasePath(str(path.with_name("elsewhere")), name="far")
    birds(path, initial_bases=[base], target_bases=["far"]).delete("id = 1")


@gives()
def clone_with_its_own_rows(path: Path) -> None:
    source = birds(path.with_name("source"), "BITMAP")
    source.delete("id = 0")
    clone = source.shallow_clone(path, source.version)
    clone.insert(BIRDS)
    clone.optimize.optimize_indices(num_indices_to_merge=0)


@gives("stale-entries")
def damage_only_in_a_branch(path: Path) -> None:
    branch = birds(path, "INVERTED").create_branch("team/next")
    rewrite(branch, id=[0], v=["crow"])
    branch.optimize.optimize_indices(num_indices_to_merge=0)


@gives()
def ids_and_deletions_out_of_their_usual_places(path: Path) -> None:
    table = birds(path, "INVERTED", enable_stable_row_ids=True)
    table.update_config({"lance.row_lineage.spill": "true", "lance.row_lineage.inline_max_bytes": "0"})
    table.update_config({"lance.deletions.inline_max_bytes": "4096"})
    table.update({"v": "'crow'"}, "id = 2")
    table.optimize.compact_files()
    table.delete("id = 4")
    table.optimize.optimize_indices()


@gives()
def repacked(path: Path) -> None:
    table = birds(path)
    for name in "xyz":
        table.add_columns({name: "id + 1"})
    table.create_scalar_index("y", "BITMAP")
    table.optimize.compact_files(max_data_files_per_fragment=2, scope="repack_columns")


@gives()
def idle_segment_with_old_terms(path: Path) -> None:
    table = birds(path, "INVERTED")
    rewrite(table, id=[0, 5], v=["crow", "crow"])
    table.optimize.optimize_indices(num_indices_to_merge=0)


@gives("stale-entries")
def data_file_replaced(path: Path) -> None:
    table = birds(path, "INVERTED")
    file = lance.fragment.LanceFragment.create(path, BIRDS.slice(3), mode="append").files[0]
    change = lance.LanceOperation.DataReplacement([lance.LanceOperation.DataReplacementGroup(0, file)])
    lance.LanceDataset.commit(path, change, read_version=table.version).optimize.optimize_indices(
        num_indices_to_merge=0
    )


@gives("damaged-file")
def source_of_a_clone_moved_on(path: Path) -> None:
    source = birds(path.with_name("source"))
    source.shallow_clone(path, source.version)
    source.create_scalar_index("v", "BTREE", replace=True)
    clean_up(path.with_name("source"))


@gives("damaged-file")
def name_like_a_system_index(path: Path) -> None:
    lance.write_dataset(BIRDS, path).create_scalar_index("v", "BITMAP", name="__lance_birds")
    shutil.rmtree(path / "_indices")


@gives()
def whole_lists_as_terms(path: Path) -> None:
    table = lance.write_dataset(pa.table({"v": [["red kite", "owl"], ["jay"], []]}), path)
    for tokenizer in ("raw", "ngram", "whitespace"):
        table.create_scalar_index("v", "INVERTED", name=tokenizer, base_tokenizer=tokenizer)


def garble(file: Path, column: int) -> None:
    buffer = LanceFileReader(str(file)).metadata().columns[column].pages[0].buffers[0]
    with file.open("r+b") as opened:
        opened.seek(buffer.position)
        opened.write(b"\xff" * buffer.size)


@gives("damaged-file", is_in_metadata=False)
def page_of_a_btree_garbled(path: Path) -> None:
    birds(path)
    garble(one(path, "_indices/*/page_data.lance"), 0)


@gives("damaged-file", is_in_metadata=False)
def page_that_is_never_compared_garbled(path: Path) -> None:
    birds(path, "FM")
    garble(one(path, "_indices/*/*_fm.lance"), 2)


@gives("missing-data")
def deletion_file_emptied(path: Path) -> None:
    birds(path).delete("id = 1")
    one(path, "_deletions/*").write_bytes(b"")


@gives("missing-data")
def data_file_cut_short(path: Path) -> None:
    birds(path)
    os.truncate(one(path, "data/*"), 100)


def audit(path: Path, *options: str) -> tuple[set[str], set[str]]:
    """The verdicts of the table and its branches, and the checks that gave errors."""
    report = path.with_name("report.json")
    output("audit", str(path), "--json", str(report), *options, codes=(0, 1))
    found = json.loads(report.read_text())
    errors = {finding["check"] for finding in found["findings"] if finding["severity"] == "error"}
    return {table["verdict"] for table in found["tables"]}, errors


if __name__ == "__main__":
    for build, wanted, is_noticed in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            made, name = Path(folder, "t.lance"), build.__name__.replace("_", " ")
            build(made)
            clean_up(made)
            (plain, plain_errors), (verdicts, errors) = audit(made), audit(made, "--verify")
            if wanted:
                expect(f"{name}: is found", (plain != {"clean"} or not is_noticed, errors), (True, wanted))
            else:
                expect(
                    f"{name}: has no error, and is clean under --verify", (plain_errors, verdicts), (set(), {"clean"})
                )
