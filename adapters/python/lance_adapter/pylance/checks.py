"""The assertions of exported scripts. The adapter uses none: there the runner judges."""

from __future__ import annotations

import glob
import json
import re
import struct
import types
from collections.abc import Callable
from typing import Any

import lance
import pyarrow as pa
from lance.file import LanceFileReader

from ..cells import is_json, to_arrow, to_cells


def spelled(data: pa.Table, names: list[str]) -> list[str]:
    cells = [[json.loads(v) if v and is_json(data.field(c)) else v for v in to_cells(data, c)] for c in names]
    return [json.dumps(row, sort_keys=True, default=str) for row in zip(*cells)]


def expect_rows(scan: Any, names: list[str], rows: list[Any], limit: int | None = None) -> None:
    found = scan.to_table()
    want, got = spelled(to_arrow([found.field(name) for name in names], rows), names), spelled(found, names)
    is_part = all(got.count(row) <= want.count(row) for row in got)
    assert len(got) == len(want[:limit]) and is_part, f"want {sorted(want)}, got {sorted(got)}"


def expect_found(scan: Any, names: list[str], rows: list[Any], in_order: bool = False, gaps: bool = False) -> None:
    found = scan.to_table()
    want, got = spelled(to_arrow([found.field(name) for name in names], rows), names), spelled(found, names)
    want = [row for row in want if row in got or not gaps]
    is_right = got == want[: len(got)] if in_order else all(want.count(row) <= got.count(row) for row in want)
    assert is_right, f"want {want}, got {got}"


def expect_count(scan: Any, rows: list[Any]) -> None:
    assert [[scan.count_rows()]] == rows, f"want {rows}, got {scan.count_rows()}"


def expect_use(used: list[str], index: str, is_used: bool) -> None:
    assert (index in used) == is_used, f"the indexes used are {used}"


def once(scan: Any) -> Any:
    """Two runs of an approximate search may differ."""
    found = scan.to_table()
    return types.SimpleNamespace(to_table=lambda: found, explain_plan=lambda: scan.explain_plan(), size=len(found))


def all_pages(page: Callable[[int, int], Any], size: int, most_rows: int) -> Any:
    pages = [page(0, size).to_table()]
    while len(pages[-1]) >= size and len(pages) * size <= most_rows:
        pages.append(page(len(pages) * size, size).to_table())
    return types.SimpleNamespace(
        to_table=lambda: pa.concat_tables(pages), explain_plan=lambda: page(0, size).explain_plan()
    )


def is_refused(step: Callable[[], Any]) -> bool:
    try:
        step()
    except Exception as error:
        if isinstance(error, AssertionError) or re.search("internal error|file a bug report|panicked", str(error)):
            raise
        return True
    return False


def race(write: Callable[[], Any], endings: list[str]) -> list[str]:
    """The endings that fit what the late writer was told."""
    was_refused = is_refused(write)
    fitting = [ending for ending in endings if (ending == "refused") == was_refused]
    assert fitting, "the late write was acknowledged, but no serial order allows it"
    return fitting


def narrow(endings: list[str], usual: Callable[[], Any], others: dict[str, Callable[[], Any]]) -> None:
    """Drops each ending whose check fails. One must be left."""
    earlier = dict(remembered())
    for ending in [*endings]:
        remembered().clear()
        remembered().update(earlier)
        try:
            others.get(ending, usual)()
        except AssertionError:
            endings.remove(ending)
            if not endings:
                raise


def scores_of(scan: Any) -> list[float]:
    found = scan.to_table().to_pydict()
    return sorted(found.get("_relevance_score", found.get("_distance", found.get("_score"))))


def expect_scores(scan: Any, want: list[float]) -> None:
    got = scores_of(scan)
    assert all(abs(a - b) <= 5e-7 * abs(a) for a, b in zip(sorted(want), got)), f"want {sorted(want)}, got {got}"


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


def read_manifest(uri: str) -> tuple[str, bytes, list[bytes]]:
    """The newest manifest's path, its Manifest message, and its segments."""
    version = lance.dataset(uri).version
    path = (glob.glob(f"{uri}/_versions/{2**64 - 1 - version}.manifest") or [f"{uri}/_versions/{version}.manifest"])[0]
    with open(path, "rb") as file:
        data = file.read()

    def framed(offset: int) -> bytes:
        return data[offset + 4 : offset + 4 + struct.unpack_from("<I", data, offset)[0]]

    manifest = framed(struct.unpack("<q", data[-16:-8])[0])
    section = dict(decode(manifest)).get(6)
    return path, manifest, [] if section is None else [segment for _, segment in decode(framed(section))]


def remembered(store: dict[Any, Any] = {}) -> dict[Any, Any]:
    """One dictionary for the whole script."""
    return store


def segments_of(uri: str, index: str) -> list[dict[int, Any]]:
    return [fields for fields in (dict(decode(raw)) for raw in read_manifest(uri)[2]) if fields[3] == index.encode()]


def coverage_of(uri: str, index: str) -> dict[str, set[int]]:
    listed = lance.dataset(uri).list_indices()
    return {entry["uuid"]: set(entry["fragment_ids"]) for entry in listed if entry["name"] == index}


def plant(uri: str, change: dict[str, Any]) -> None:
    """Appends fields to a segment's metadata in the manifest. In protobuf the last value of a field counts."""
    path, manifest, segments = read_manifest(uri)
    for position, raw in enumerate(segments):
        fields = dict(decode(raw))
        if fields[3] != change["index"].encode():
            continue
        if "covering" in change:
            covers = {uuid.replace("-", ""): ids for uuid, ids in coverage_of(uri, change["index"]).items()}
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
    remembered()[change["index"]] = segments_of(uri, change["index"])


def trained_type(uri: str, segment: dict[int, Any]) -> str:
    folder = f"{uri}/_indices/{segment[1][2:6].hex()}-*"
    path = next(path for name in ("*page_lookup", "zonemap") for path in glob.glob(f"{folder}/{name}.lance"))
    found = str(LanceFileReader(path).metadata().schema.field("keys" if "bitmap" in path else "min").type)
    return {"bool": "boolean", "double": "float64", "string": "utf8"}.get(found, found)


def expect_segments(uri: str, index: str, want: dict[str, Any]) -> None:
    segments, before = segments_of(uri, index), remembered().get(index, [])
    remembered()[index] = segments
    assert len(segments) == want.get("count", len(segments)), f"{len(segments)} segments"
    assert "listed" not in want or index in [it.name for it in lance.dataset(uri).describe_indices()], (
        "it is not listed"
    )
    if "covered" in want or "disjoint" in want:
        current = {fragment.fragment_id for fragment in lance.dataset(uri).get_fragments()}
        covered = sorted(n for ids in coverage_of(uri, index).values() for n in ids & current)
        assert covered == want.get("covered", sorted(set(covered))), f"covered fragments: {covered}"
    if "trained_type" in want or "one_trained_type" in want:
        types = {trained_type(uri, segment) for segment in segments}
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
            target, stamp, field = segments_of(uri, record["index"])[0].get(7, 0), segment.get(7, 0), details.get(4)
            holds = {"max-stamp": stamp == target, "target-version": field == target}
            assert holds.get(record.get("scheme"), any(holds.values())), (
                f"target {target}: stamp {stamp}, field 4 {field}"
            )
