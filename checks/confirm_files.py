"""Checks the function vectors about files and fragment reuse with real Lance, which has no call for them.

Lance builds an index from a call's values, and its files must hold the golden answer. For a reuse history it is the
other way round: the history is planted on a table, and Lance must find each row where the answer says.

Run it with a Python that has pylance 15.0.0.
"""

import struct
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from confirm_bytes import MESSAGES, holds
from lance.file import LanceFileReader, LanceFileWriter
from lance.indices import IndexConfig
from pyroaring import BitMap
from suite import Case, cases

Call = dict[str, Any]
# The filter of the greatest size would take 128 MiB.
MOST_BLOOM_ITEMS = 10**6
# It asks about a row of a destination, for which an older index has no entry.
NOT_SHOWN = "reuse/chain/untouched"


def built(table: Path, values: list[Any], kind: str, **settings: Any) -> Callable[[str], dict[str, list[Any]]]:
    """Reads the files of a new index over these values."""
    lance.write_dataset(pa.table({"v": values}), table).create_scalar_index("v", IndexConfig(kind, settings))
    return lambda name: LanceFileReader(str(next(table.glob(f"_indices/*/{name}")))).read_all().to_table().to_pydict()


def btree_pages(table: Path, call: Call) -> dict[str, Any]:
    read = built(table, call["values"], "btree", zone_size=call["batch_size"])
    lookup = read("page_lookup.lance")
    return {"values": read("page_data.lance")["values"], "pages": [[*it] for it in zip(lookup["min"], lookup["max"])]}


def trigram_tokens(table: Path, call: Call) -> dict[str, Any]:
    return {"tokens": sorted(built(table, [call["text"]], "ngram")("ngram_postings.lance")["tokens"])}


def bloom_filter(table: Path, values: list[Any], items: int, probability: float) -> bytes:
    read = built(table, values, "bloomfilter", number_of_items=items, probability=probability)
    return bytes(read("bloomfilter.lance")["bloom_filter_data"][0])


def build_bloom(table: Path, call: Call) -> dict[str, Any]:
    values = [value for typed in call["values"] for value in typed.values()]
    # By LAY-21, a block has room for 13 items at this probability.
    return {"filter": bloom_filter(table, values, 13 * call["blocks"], 0.00057).hex()}


def size_bloom(table: Path, call: Call) -> dict[str, Any]:
    return {"bytes": len(bloom_filter(table, [1], call["items"], call["probability"]))}


def read_manifest(table: Path) -> tuple[Any, Any]:
    data = min(table.glob("_versions/*.manifest")).read_bytes()

    def framed(name: str, offset: int) -> Any:
        return MESSAGES[name].FromString(data[offset + 4 :][: struct.unpack_from("<I", data, offset)[0]])

    manifest = framed("manifest", struct.unpack("<Q", data[-16:-8])[0])
    has_indexes = manifest.HasField("index_section")
    return manifest, framed("indexsection", manifest.index_section) if has_indexes else MESSAGES["indexsection"]()


def replace_manifest(table: Path, manifest: Any, section: Any, fragments: list[Any]) -> None:
    """Appends to the newest manifest, so that the offset of its transaction stays right."""
    path = min(table.glob("_versions/*.manifest"))
    data = path.read_bytes()

    def framed(message: Any) -> bytes:
        return struct.pack("<I", message.ByteSize()) + bytes(message.SerializeToString())

    del manifest.fragments[:]
    manifest.fragments.extend(fragments)
    manifest.index_section = len(data)
    start = data + framed(section)
    path.write_bytes(start + framed(manifest) + struct.pack("<Q", len(start)) + data[-8:])


def write_row_map(path: Path, row_map: dict[str, Any]) -> int:
    path.parent.mkdir(parents=True)
    with LanceFileWriter(str(path)) as writer:
        writer.write_batch(pa.table({"label": pa.array(row_map["labels"], pa.uint16())}))
        buffer = writer.add_global_buffer(bytes.fromhex(row_map["counts"]))
        writer.add_schema_metadata("lance:stable_partition:counts_buffer_index", str(buffer))
    return path.stat().st_size


def translate_addresses(table: Path, call: Call) -> dict[str, Any]:
    """Each row holds its own address. A btree is exact, so a search for an old one returns the row it was sent to."""
    details = MESSAGES["fragmentreuseindexdetails"].FromString(bytes.fromhex(call["details"]))
    rewrites = [(it.old_fragments, it.new_fragments) for version in details.inline.versions for it in version.groups]
    rewrites += [(it.sources, it.destinations) for it in details.inline.transitions]
    old, new = ({it.id: it.physical_rows for rewrite in rewrites for it in rewrite[side]} for side in (0, 1))
    sizes = dict(sorted((old | new).items()))
    for fragment, rows in sizes.items():
        column = [fragment << 32 | offset for offset in range(rows)]
        lance.write_dataset(pa.table({"v": column}), table, mode="append" if table.exists() else "create")

    manifest, section = read_manifest(table)
    fragments = [MESSAGES["datafragment"].FromString(it.SerializeToString()) for it in manifest.fragments]
    for written, fragment in zip(fragments, sizes):
        written.id = fragment
    replace_manifest(table, manifest, section, [it for it in fragments if it.id not in new])
    lance.dataset(table).create_scalar_index("v", "BTREE")

    manifest, section = read_manifest(table)
    for mapping in (it.stable_partition for it in details.inline.transitions if it.HasField("stable_partition")):
        path = f"_fri/{mapping.map_id}/stable_partition.lance"
        mapping.map_size_bytes = write_row_map(table / path, call["row_maps"][path])
    section.indices.add(
        uuid={"uuid": uuid.uuid4().bytes},
        name="__lance_frag_reuse",
        dataset_version=max([manifest.version, *(version.dataset_version for version in details.inline.versions)]),
        fragment_bitmap=BitMap(new).serialize(),
        index_details={"type_url": "/lance.table.FragmentReuseIndexDetails", "value": details.SerializeToString()},
        index_version=call["index_version"],
    )
    manifest.reader_feature_flags |= call["index_version"] << 10
    manifest.writer_feature_flags |= call["index_version"] << 10
    replace_manifest(table, manifest, section, [it for it in fragments if it.id not in old])

    def found(fragment: int, offset: int) -> list[int] | None:
        rows = lance.dataset(table).to_table(filter=f"v = {fragment << 32 | offset}", with_row_address=True)
        return next((list(divmod(address, 2**32)) for address in rows["_rowaddr"].to_pylist()), None)

    return {"addresses": [found(*address) for address in call["addresses"]]}


CALLS = {it.__name__: it for it in (btree_pages, trigram_tokens, build_bloom, size_bloom, translate_addresses)}


def can_be_shown(case: Case) -> bool:
    call = case.get("call", {})
    has_answer = call.get("fn") in CALLS and "result" in case["expect"]
    return has_answer and case["id"] != NOT_SHOWN and call.get("items", 0) <= MOST_BLOOM_ITEMS


def main() -> None:
    shown, wrong = [case for case in cases("layout/", "reuse/") if can_be_shown(case)], []
    for case in shown:
        with tempfile.TemporaryDirectory() as folder:
            found = CALLS[case["call"]["fn"]](Path(folder, "t.lance"), case["call"])
        if not holds(case["expect"]["result"], found):
            wrong.append(f"{case['id']}: {found}")
    if wrong or not shown:
        raise SystemExit("Lance does not confirm:\n" + "\n".join(wrong))
    print(f"Lance confirms {len(shown)} function vectors about files and fragment reuse")


if __name__ == "__main__":
    main()
