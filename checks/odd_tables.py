"""Audits tables that were written in odd ways, or damaged from outside, and runs the remedies. It needs pylance 15."""

from __future__ import annotations

import datetime
import decimal
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
from lance.file import LanceFileReader
from lance.indices import IndexConfig
from suite import expect, python_of, result

Recipe = Callable[[Path], object]
# Each with the checks whose errors the audit must give, and whether --no-verify must give an error too.
RECIPES: list[tuple[Recipe, set[str], bool, bool]] = []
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


def gives(*checks: str, is_in_metadata: bool = True, cleans_up: bool = True) -> Callable[[Recipe], None]:
    return lambda recipe: RECIPES.append((recipe, set(checks), is_in_metadata, cleans_up))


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
def file_with_more_rows_than_are_sampled(path: Path) -> None:
    lance.write_dataset(pa.table({"v": range(20_000)}), path).create_scalar_index("v", "BTREE")


@gives()
def flat_vectors_after_a_remap(path: Path) -> None:
    """The remap gives the file the columns of a graph."""
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(range(12), "float32"), 2)
    table = lance.write_dataset(BIRDS.append_column("e", vectors), path, max_rows_per_file=3)
    table.create_index("e", "IVF_FLAT", num_partitions=1)
    table.delete("id = 1")
    table.optimize.compact_files()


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


@gives("stale-entries", is_in_metadata=False)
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
    lance.write_dataset(BIRDS.drop_null(), path).create_scalar_index("v", "FM")
    garble(one(path, "_indices/*/*_fm.lance"), 2)


@gives("missing-data")
def deletion_file_emptied(path: Path) -> None:
    birds(path).delete("id = 1")
    one(path, "_deletions/*").write_bytes(b"")


@gives("missing-data")
def data_file_cut_short(path: Path) -> None:
    birds(path)
    os.truncate(one(path, "data/*"), 100)


@gives("missing-data")
def many_data_files_emptied(path: Path) -> None:
    lance.write_dataset(pa.table({"id": range(600)}), path, max_rows_per_file=1, max_rows_per_group=1)
    for file in path.glob("data/*"):
        os.truncate(file, 0)


@gives("repeated-key", is_in_metadata=False)
def primary_key_appended_twice(path: Path) -> None:
    key = pa.field("id", pa.int64(), nullable=False, metadata={"lance-schema:unenforced-primary-key": "true"})
    rows = BIRDS.set_column(0, key, BIRDS["id"])
    lance.write_dataset(rows, path).insert(rows.slice(5))


@gives("mixed-manifest-names", cleans_up=False)
def manifest_renamed(path: Path) -> None:
    birds(path)
    max(path.glob("_versions/*.manifest")).rename(path / "_versions/1.manifest")


@gives("does-not-open", cleans_up=False)
def newest_manifest_emptied(path: Path) -> None:
    birds(path)
    os.truncate(one(path, "_versions/*.manifest"), 0)


@gives("stale-entries")
def damage_only_under_a_tag(path: Path) -> None:
    table = birds(path, "INVERTED")
    rewrite(table, id=[0], v=["crow"])
    table.optimize.optimize_indices(num_indices_to_merge=0)
    table.tags.create("live", table.version)
    table.create_scalar_index("v", "INVERTED", replace=True)


@gives()
def dropped_column_s_id_taken_again(path: Path) -> None:
    table = lance.write_dataset(BIRDS, path)
    table.add_columns({"old": "id + 1"})
    table.create_scalar_index("old", "BTREE")
    table.drop_columns(["old"])
    table.add_columns({"new": "id + 2"})
    table.tags.create("keeps-the-history", 3)
    table.tags.create("and-the-drop", 4)


@gives()
def texts_with_no_spaces_and_documents_with_no_words(path: Path) -> None:
    documents = pa.array(['{"a_b": {"n": [5]}}', '{"ok": true}'], pa.json_())
    table = lance.write_dataset(pa.table({"text": ["東京の塔" * 70, "大阪の城" * 70], "json": documents}), path)
    table.create_scalar_index("text", "INVERTED", base_tokenizer="ngram")
    table.create_scalar_index("json", "INVERTED")


@gives()
def vectors_that_are_no_numbers(path: Path) -> None:
    values = np.random.default_rng(0).random((300, 8), "f4")
    values[:2, 0], values[2] = [np.nan, np.inf], 0
    table = lance.write_dataset(pa.table({"v": pa.FixedSizeListArray.from_arrays(values.ravel(), 8)}), path)
    table.create_index("v", "IVF_FLAT", name="l2", num_partitions=1)
    table.create_index("v", "IVF_SQ", name="cosine", metric="cosine", num_partitions=1)


def vectors(count: int, spread: int, seed: int) -> pa.Table:
    """They lie in a space of `spread` dimensions, which the seed chooses, as it does their centre."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, spread)) @ random.normal(size=(spread, 48)) + 9 * seed
    return pa.table({"v": pa.FixedSizeListArray.from_arrays(values.astype("f4").ravel(), 48)})


def quantized(path: Path, spread: int) -> lance.LanceDataset:
    table = lance.write_dataset(vectors(1500, spread, seed=0), path)
    return table.create_index("v", "IVF_PQ", num_partitions=2, num_sub_vectors=3)


@gives()
def vectors_too_hard_for_their_codes(path: Path) -> None:
    quantized(path, spread=200)


@gives("poor-quantizer", is_in_metadata=False)
def vectors_of_another_model_appended(path: Path) -> None:
    quantized(path, spread=6).insert(vectors(600, 6, seed=1))
    lance.dataset(path).optimize.optimize_indices()


@gives("wrong-entries", is_in_metadata=False)
def words_in_another_order(path: Path) -> None:
    for place, texts in ((path, ["wren jay", "jay wren"]), (path.with_name("other"), ["jay wren", "wren jay"])):
        table = lance.write_dataset(pa.table({"v": ["jay wren", *texts]}), place)
        table.create_scalar_index("v", "INVERTED", with_position=True)
    shutil.copytree(one(path.with_name("other"), "_indices/*"), one(path, "_indices/*"), dirs_exist_ok=True)


@gives("missing-entries", "wrong-entries", "unsorted-pages", is_in_metadata=False)
def column_of_the_null_type(path: Path) -> None:
    table = lance.write_dataset(BIRDS.append_column("none", pa.nulls(6)), path)
    table.create_scalar_index("none", IndexConfig("btree", {}))
    table.create_scalar_index("none", "ZONEMAP", name="zones")


@gives("wrong-answers", is_in_metadata=False)
def substrings_of_prose_with_a_null(path: Path) -> None:
    texts = [None, *(f"the owl of barn {number}" for number in range(20))]
    lance.write_dataset(pa.table({"v": texts}), path).create_scalar_index("v", "FM")


def with_null_inside(path: Path, first: list[Any], metric: str, element: str = "float32") -> None:
    kind, is_multivector = pa.list_(pa.type_for_alias(element), 2), isinstance(first[0], list)
    cells = [first, None, *([[number, 1]] if is_multivector else [number, 1] for number in range(40))]
    table = lance.write_dataset(pa.table({"v": pa.array(cells, pa.list_(kind) if is_multivector else kind)}), path)
    table.create_index("v", "IVF_FLAT", metric=metric, num_partitions=1)


@gives("null-elements", is_in_metadata=False)
def null_element_that_only_a_scan_finds(path: Path) -> None:
    with_null_inside(path, [1, None], "l2")


@gives("null-elements", is_in_metadata=False)
def null_element_among_bits(path: Path) -> None:
    with_null_inside(path, [1, None], "hamming", "uint8")


@gives("null-elements", is_in_metadata=False)
def vector_of_nulls_in_a_multivector(path: Path) -> None:
    with_null_inside(path, [[None, None], [1, 2]], "cosine")


@gives()
def null_element_that_the_index_takes_as_the_scan_does(path: Path) -> None:
    with_null_inside(path, [[1, None], [1, 2]], "cosine")


@gives()
def null_elements_that_neither_finds(path: Path) -> None:
    with_null_inside(path, [None, None], "cosine")


def audit(path: Path, *options: str) -> tuple[set[str], list[dict[str, Any]]]:
    """The verdicts of the table, its branches and its tags, and the errors."""
    found = result("audit", str(path), *options)
    return {it["verdict"] for it in found["tables"]}, [it for it in found["findings"] if it["severity"] == "error"]


def try_recipe(build: Recipe, wanted: set[str], is_in_metadata: bool, cleans_up: bool, path: Path) -> None:
    name = build.__name__.replace("_", " ")
    build(path)
    if cleans_up:
        clean_up(path)
    (quick, quick_errors), (verdicts, errors) = audit(path, "--no-verify"), audit(path)
    if not wanted:
        expect(f"{name}: is clean, and its metadata shows no error", (verdicts, quick_errors), ({"clean"}, []))
        return
    is_noticed = bool(quick_errors) if is_in_metadata else quick != {"clean"}
    expect(f"{name}: is found", ({it["check"] for it in errors}, is_noticed), (wanted, True))
    calls = [it["remedy"] for it in errors if "lance.dataset(" in (it["remedy"] or "")]
    if len(calls) == len(errors):
        exec("\n".join(dict.fromkeys(calls)), {"lance": lance})
        expect("and its remedy mends it", audit(path), ({"clean"}, []))


def judged_for_old_lancedb(folder: Path) -> None:
    """Its Lance has faults that only some queries show."""
    texts = [f"北京大学的图书馆 sku{number}" if number % 50 == 3 else f"barn owl {number}" for number in range(200)]
    cells = np.random.default_rng(0).normal(size=(300, 8, 16)).tolist()
    for name, column in (("mixed", texts), ("lists", pa.array(cells, pa.list_(pa.list_(pa.float32(), 16))))):
        lance.write_dataset(pa.table({"v": column}), folder / f"{name}.lance", data_storage_version="2.0")
    builds = """
import lance
lance.dataset("mixed.lance").create_scalar_index("v", "NGRAM")
lance.dataset("lists.lance").create_index("v", "IVF_FLAT", metric="cosine", num_partitions=1)
"""
    subprocess.run([python_of("pylance@4.0.0"), "-c", builds], cwd=folder, check=True)
    found = result("audit", str(folder), "--reader=lancedb@0.30.2", "--min-recall=0.9")
    errors = {(Path(it["table"]).stem, it["check"]) for it in found["findings"] if it["severity"] == "error"}
    expect("a needle with no ASCII, and several vectors", errors, {("mixed", "wrong-answers"), ("lists", "low-recall")})
    met = {Path(it["table"]).stem: "ngram-short-needle" in it["reader_faults"] for it in found["tables"]}
    expect("the reader's faults follow from the indexes", met, {"mixed": True, "lists": False})
    of_bitmaps = ["bitmap-refuses-prefix" in it["reader_faults"] for it in found["tables"]]
    expect("and not from the columns alone", of_bitmaps, [False, False])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        judged_for_old_lancedb(Path(folder))
    for recipe in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            try_recipe(*recipe, Path(folder, "t.lance"))
