"""Functions for exported scripts. A script gets the ones that it calls, and its own URI and TYPES."""

import glob
import json
import re
import struct
from typing import Any

import lance
import pyarrow as pa
from lance.file import LanceFileReader

URI = ""
TYPES: dict[str, pa.DataType] = {}


def table(names: list[str], rows: list[Any]) -> pa.Table:
    return pa.table({name: pa.array([row[n] for row in rows], TYPES[name]) for n, name in enumerate(names)})


def expect_rows(names: list[str], rows: list[Any], **scan: Any) -> None:
    def spelled(data: pa.Table) -> list[str]:
        def cell(name: str, value: Any) -> Any:
            return json.loads(value) if value and TYPES[name] == pa.json_() else value

        return sorted(json.dumps([cell(name, row[name]) for name in names], sort_keys=True) for row in data.to_pylist())

    want, got = spelled(table(names, rows)), spelled(lance.dataset(URI).to_table(columns=names, **scan))
    count = min(len(want), scan.get("limit", len(want)))
    assert len(got) == count and all(got.count(row) <= want.count(row) for row in got), f"want {want}, got {got}"


def rewrite_columns(source: pa.Table) -> None:
    dataset, key = lance.dataset(URI), source.column_names[0]
    keys = set(source[key].to_pylist()) - {None}
    touched = [part for part in dataset.get_fragments() if keys & set(part.to_table(columns=[key])[key].to_pylist())]
    results = [part.update_columns(source, left_on=key, right_on=key) for part in touched]
    if results:
        change = lance.LanceOperation.Update(
            updated_fragments=[part for part, _ in results],
            fields_modified=results[0][1],
            update_mode="rewrite_columns",
        )
        lance.LanceDataset.commit(URI, change, read_version=dataset.version)


def split_build(column: str, config: Any, workers: list[list[int]], name: str, **settings: Any) -> None:
    dataset, built = lance.dataset(URI), []
    for fragments in workers:
        options = {"fragment_ids": fragments, **settings}
        if config == "IVF_FLAT":
            built.append(dataset.create_index_uncommitted(column, config, name, num_partitions=1, **options))
        elif getattr(config, "index_type", config) != "json":
            kind = getattr(config, "index_type", config).upper()
            built.append(dataset.create_index_uncommitted(column, kind, name, **options))
        else:
            _, kind, _ = dataset._prepare_scalar_index_request(column, config, options)
            built.append(dataset._ds.create_index([column], kind, name, True, True, None, options))
    dataset.commit_existing_index_segments(name, column, built)


def scores_of(**scan: Any) -> list[float]:
    name = "_distance" if "nearest" in scan else "_score"
    return sorted(lance.dataset(URI).to_table(columns=[name], **scan)[name].to_pylist())


def expect_scores(want: list[float], **scan: Any) -> None:
    got = scores_of(**scan)
    assert all(abs(a - b) <= 5e-7 * a for a, b in zip(sorted(want), got)), f"want {sorted(want)}, got {got}"


def uses_index(name: str, **scan: Any) -> bool:
    plan = lance.dataset(URI).scanner(**scan).explain_plan()
    return bool(re.search(rf"(@|name=){re.escape(name)}\b|\bMatchQuery:", plan))


def decode(message: bytes) -> list[tuple[int, Any]]:
    """The varint and length-delimited fields of a protobuf message."""
    rest, fields = bytearray(message), []

    def varint() -> int:
        low = rest.pop(0)
        return low if low < 128 else low - 128 + (varint() << 7)

    while rest:
        tag, value = varint(), varint() if rest else 0
        fields.append((tag >> 3, bytes(rest[:value]) if tag & 7 else value))
        del rest[: value if tag & 7 else 0]
    return fields


def encode(number: int, value: Any) -> bytes:
    def varint(n: int) -> bytes:
        return bytes([n]) if n < 128 else bytes([n % 128 + 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value % 2**64)
    return varint(number << 3 | 2) + varint(len(value)) + bytes(value)


def read_manifest() -> tuple[str, bytes, list[bytes]]:
    """The newest manifest's path, its Manifest message, and its segments."""
    version = lance.dataset(URI).version
    path = (glob.glob(f"{URI}/_versions/{2**64 - 1 - version}.manifest") or [f"{URI}/_versions/{version}.manifest"])[0]
    with open(path, "rb") as file:
        data = file.read()

    def framed(offset: int) -> bytes:
        return data[offset + 4 : offset + 4 + struct.unpack_from("<I", data, offset)[0]]

    manifest = framed(struct.unpack("<q", data[-16:-8])[0])
    section = dict(decode(manifest)).get(6)
    return path, manifest, [] if section is None else [segment for _, segment in decode(framed(section))]


def remembered(store: dict[Any, Any] = {}) -> dict[Any, Any]:  # noqa: B006 - one dictionary for the whole script
    return store


def segments_of(index: str) -> list[dict[int, Any]]:
    return [fields for fields in (dict(decode(raw)) for raw in read_manifest()[2]) if fields[3] == index.encode()]


def coverage_of(index: str) -> dict[str, set[int]]:
    listed = lance.dataset(URI).list_indices()
    return {entry["uuid"]: set(entry["fragment_ids"]) for entry in listed if entry["name"] == index}


def plant(change: dict[str, Any]) -> None:
    """Appends fields to a segment's metadata in the manifest. In protobuf the last value of a field counts."""
    path, manifest, segments = read_manifest()
    for position, raw in enumerate(segments):
        fields = dict(decode(raw))
        if fields[3] != change["index"].encode():
            continue
        if "covering" in change:
            covers = {uuid.replace("-", ""): ids for uuid, ids in coverage_of(change["index"]).items()}
            if change["covering"] not in covers[fields[1][2:].hex()]:
                continue
        original = remembered().setdefault(fields[1], fields)
        base = original if change.get("undo") else fields
        details = dict(decode(base[6]))
        value = details.get(2, b"")
        value += encode(2, encode(1, change["target_url"].encode())) if "target_url" in change else b""
        value += b"".join(
            encode(n, change[key]) for n, key in [(3, "target_data_type"), (4, "target_version")] if key in change
        )
        value += bytes.fromhex(change.get("append_bytes", ""))
        url = change["type_url"].encode() if "type_url" in change else details[1]
        kept = b"".join(encode(number, old) for number, old in decode(raw) if number not in (6, 7))
        segments[position] = (
            kept + encode(6, encode(1, url) + encode(2, value)) + encode(7, change.get("version", base.get(7, 0)))
        )
    with open(path, "r+b") as file:
        data, section = file.read(), b"".join(encode(1, segment) for segment in segments)
        manifest += encode(6, len(data))
        file.write(b"".join(struct.pack("<I", len(message)) + message for message in (section, manifest)))
        file.write(struct.pack("<q", len(data) + 4 + len(section)) + data[-8:])
    remembered()[change["index"]] = segments_of(change["index"])


def trained_type(segment: dict[int, Any]) -> str:
    folder = f"{URI}/_indices/{segment[1][2:6].hex()}-*"
    path = next(path for name in ("*page_lookup", "zonemap") for path in glob.glob(f"{folder}/{name}.lance"))
    found = str(LanceFileReader(path).metadata().schema.field("keys" if "bitmap" in path else "min").type)
    return {"bool": "boolean", "double": "float64", "string": "utf8"}.get(found, found)


def expect_segments(index: str, want: dict[str, Any]) -> None:
    segments, before = segments_of(index), remembered().get(index, [])
    remembered()[index] = segments
    assert len(segments) == want.get("count", len(segments)), f"{len(segments)} segments"
    if "covered" in want or "disjoint" in want:
        current = {fragment.fragment_id for fragment in lance.dataset(URI).get_fragments()}
        covered = sorted(n for ids in coverage_of(index).values() for n in ids & current)
        assert covered == want.get("covered", sorted(set(covered))), f"covered fragments: {covered}"
    if "trained_type" in want or "one_trained_type" in want:
        types = {trained_type(segment) for segment in segments}
        assert len(types) <= 1 and types <= {want.get("trained_type", *sorted(types)[:1])}, f"trained on {types}"
    else:
        assert segments or want.get("count") == 0, "the index is gone"
    identities = [[(segment[1], segment[6], segment.get(7)) for segment in side] for side in (before, segments)]
    assert not want.get("kept") or set(identities[0]) <= set(identities[1]), "a segment was dropped or rewritten"
    for segment in segments:
        outer = dict(decode(segment[6]))
        details = dict(decode(outer.get(2, b"")))
        for key in {"type", "target"} & set(want):
            url = (outer if key == "type" else dict(decode(details[2])))[1].decode()
            assert want[key].replace("ivf_flat", "vector").replace("_", "") + "index" in url.lower(), url
        assert "path" not in want or details[1].decode() == want["path"], details
        assert details.get(3, 0) in want.get("target_data_type", [details.get(3, 0)]), f"field 3 is {details.get(3, 0)}"
        if "records_version_of" in want:
            record = want["records_version_of"]
            target, stamp, field = segments_of(record["index"])[0].get(7, 0), segment.get(7, 0), details.get(4)
            holds = {"max-stamp": stamp == target, "target-version": field == target}
            assert holds.get(record.get("scheme"), any(holds.values())), (
                f"target {target}: stamp {stamp}, field 4 {field}"
            )
