"""The assertions of exported scripts on how an index is stored. The adapter uses none: there the runner judges."""

from __future__ import annotations

import fnmatch
import glob
import json
import os
import pathlib
import struct
import time
import uuid
from typing import Any

import lance
from lance.file import LanceFileReader

from .checks import decode, read_manifest, remembered


def repeated(message: bytes, number: int) -> list[Any]:
    return [value for found, value in decode(message) if found == number]


def packed(message: bytes, number: int) -> list[int]:
    """A packed field of varints."""
    numbers, shift = [0], 0
    for byte in b"".join(repeated(message, number)):
        numbers[-1] += byte % 128 << shift
        shift = shift + 7 if byte > 127 else 0
        numbers += [] if shift else [0]
    return numbers[:-1]


def take(data: bytearray, form: str) -> tuple[int, ...]:
    numbers = struct.unpack_from("<" + form, data)
    del data[: struct.calcsize("<" + form)]
    return numbers


def take_roaring(data: bytearray) -> list[int]:
    """A portable roaring bitmap."""
    cookie, last = take(data, "HH")
    count = last + 1 if cookie == 12347 else take(data, "I")[0]
    runs = int.from_bytes(bytes(take(data, f"{(count + 7) // 8}B")), "little") if cookie == 12347 else 0
    headers, found = [take(data, "HH") for _ in range(count)], []
    take(data, f"{count if cookie != 12347 or count > 3 else 0}I")
    for position, (key, size) in enumerate(headers):
        if runs >> position & 1:
            spans = [take(data, "HH") for _ in range(take(data, "H")[0])]
            low = [n for start, more in spans for n in range(start, start + more + 1)]
        elif size < 4096:
            low = list(take(data, f"{size + 1}H"))
        else:
            low = [8 * at + bit for at, byte in enumerate(take(data, "8192B")) for bit in range(8) if byte >> bit & 1]
        found += [key << 16 | n for n in low]
    return found


def addresses_in(encoded: bytes, count: str, header: str) -> list[list[int]]:
    """Roaring bitmaps after a count, each with a header that begins with its fragment."""
    data, found = bytearray(encoded), []
    for _ in range(take(data, count)[0]):
        fragment = take(data, header)[0]
        found += [[fragment, offset] for offset in take_roaring(data)]
    return found


def folder_of(uri: str, segment: bytes) -> str:
    return os.path.join(uri, "_indices", str(uuid.UUID(bytes=repeated(segment, 1)[0][2:])))


def files_in(folder: str) -> dict[str, bytes]:
    paths = [path for path in pathlib.Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def global_buffer(data: bytes, index: Any) -> bytes:
    position, size = struct.unpack_from("<QQ", data, struct.unpack("<Q", data[-24:-16])[0] + 16 * int(index))
    return data[position : position + size]


def footer_of(path: str) -> tuple[int, list[str], dict[str, str]]:
    """The rows, the columns and the metadata of a Lance file."""
    footer = LanceFileReader(path).metadata()

    def spelled(kind: Any) -> str:
        if hasattr(kind, "list_size"):
            return f"fixed_size_list:{kind.value_type}:{kind.list_size}"
        return "list<" + spelled(kind.value_type) + ">" if hasattr(kind, "value_type") else str(kind)

    metadata = {key.decode(): value.decode() for key, value in (footer.schema.metadata or {}).items()}
    return footer.num_rows, [field.name + ": " + spelled(field.type) for field in footer.schema], metadata


def expect_file(path: str, segment: dict[int, Any], want: dict[str, Any]) -> None:
    (rows, columns, metadata), data = footer_of(path), pathlib.Path(path).read_bytes()
    later = want["since"]["columns"] if "since" in want and segment.get(7, 0) >= want["since"]["version"] else []
    for needed in (want.get("columns", []), later):
        assert [column for column in columns if column in needed] == needed, f"{path} has {columns}"
    given = {key: value for key, value in want.get("optional_metadata", {}).items() if key in metadata}
    for key, value in {**want.get("metadata", {}), **given}.items():
        found = metadata[key] if isinstance(value, str) else json.loads(metadata[key])
        assert value == ({name: found[name] for name in value} if isinstance(value, dict) else found), (key, found)
    details = dict(decode(segment[6]))
    is_claimed = b"zonemap" in details[1].lower() and dict(decode(details.get(2, b""))).get(3)
    if "null_rows" in want and (is_claimed or "null_bitmap" in metadata):
        nulls = addresses_in(global_buffer(data, metadata["null_bitmap"]), "I", "II")
        assert nulls == want["null_rows"], f"the null bitmap has {nulls}"
    if "partitions_in_order" in want:
        ivf = global_buffer(data, metadata["lance:ivf"])
        lengths = packed(ivf, 3)
        starts = [sum(lengths[:count]) for count in range(len(lengths) + 1)]
        assert [*packed(ivf, 2), rows] == starts, f"{path} has partitions out of order"


def expect_files(folder: str, segment: dict[int, Any], want: dict[str, Any]) -> None:
    for pattern, each in want.items():
        paths = glob.glob(os.path.join(folder, pattern))
        footers = [footer_of(path) for path in paths]
        rows = sum(footer[0] for footer in footers)
        assert paths and rows == each.get("rows", rows), f"{len(paths)} files match {pattern}, with {rows} rows"
        for key, total in each.get("totals", {}).items():
            texts = [footer[2].get(key) for footer in footers]
            assert None in texts or sum(int(str(text)) for text in texts) == total, f"{key} is {texts}"
        for path in paths:
            expect_file(path, segment, each)


def reuse_versions(uri: str, reuse: bytes) -> list[list[list[int]]]:
    details = dict(decode(dict(decode(repeated(reuse, 6)[0]))[2]))
    if 2 in details:
        file = dict(decode(details[2]))
        details[1] = files_in(folder_of(uri, reuse))[file[1].decode()][file.get(2, 0) :][: file[3]]
    groups = [repeated(it, 3) for it in repeated(details[1], 1) + repeated(details[1], 2)]
    return [sorted(row for it in each for row in addresses_in(repeated(it, 1)[0], "Q", "I")) for each in groups]


def outline_of(folder: str) -> dict[str, Any]:
    footers = {name: footer_of(os.path.join(folder, name)) for name in files_in(folder)}
    return {name: (columns, sorted(metadata)) for name, (_, columns, metadata) in footers.items()}


def expect_layout(uri: str, index: str, want: dict[str, Any]) -> None:
    _, encoded, everything = read_manifest(uri)
    manifest, earlier = dict(decode(encoded)), remembered().setdefault(("folders",), {})
    names = {field.get(3, 0): field[2].decode() for field in (dict(decode(raw)) for raw in repeated(encoded, 1))}

    def named(name: str) -> list[bytes]:
        return [raw for raw in everything if repeated(raw, 3) == [name.encode()]]

    assert named(index), "the index is gone"
    ages = sorted(lance.dataset(uri).version - dict(decode(raw)).get(4, 0) for raw in named(index))
    assert ages == want.get("ages", ages), f"the segments were built {ages} versions ago"
    if "reuse" in want:
        moved = [rows for raw in named("__lance_frag_reuse") for rows in reuse_versions(uri, raw)]
        assert moved == want["reuse"], f"the reuse versions moved {moved}"
    flags = [manifest.get(word, 0) >> 9 & 1 for word in (9, 10)]
    assert "stable_reuse_flag" not in want or flags == [want["stable_reuse_flag"]] * 2, f"flag 9 is {flags}"
    for folder, old in earlier.items():
        assert "unchanged" not in want or not os.path.isdir(folder) or files_in(folder) == old, f"{folder} changed"
    for raw in named(index):
        segment, folder = dict(decode(raw)), folder_of(uri, raw)
        files, keys = files_in(folder), [names.get(field) for field in packed(raw, 2)]
        assert keys == want.get("keys", keys), f"the keys are {keys}"
        assert "created_now" not in want or abs(segment.get(8, time.time() * 1000) / 1000 - time.time()) <= 900
        assert files or not {"has_folder", "files_like"} & set(want), f"{folder} has no files"
        assert "new_uuids" not in want or folder not in earlier, f"{folder} is used again"
        listed = {file[1].decode(): file.get(2, 0) for file in (dict(decode(it)) for it in repeated(raw, 10))}
        sizes = {name: len(data) for name, data in files.items()}
        assert "lists_its_files" not in want or listed in ({}, sizes), f"listed {listed}, found {sizes}"
        if "files_like" in want:
            assert outline_of(folder) == outline_of(folder_of(uri, named(want["files_like"])[0])), outline_of(folder)
        if "lists_its_partitions" in want:
            parts = json.loads(footer_of(os.path.join(folder, "metadata.lance"))[2]["partitions"])
            for kind in ("docs", "invert", "tokens"):
                found = set(fnmatch.filter(files, f"*_{kind}.lance"))
                assert found == {f"part_{part}_{kind}.lance" for part in parts}, f"listed {parts}, found {found}"
        expect_files(folder, segment, want.get("files", {}))
    for raw in everything:
        earlier.setdefault(folder_of(uri, raw), files_in(folder_of(uri, raw)))
