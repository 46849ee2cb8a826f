"""`read_files`: the rows of Lance files as Arrow streams, for the audit. No table and no index is opened."""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import pyarrow as pa
from lance.file import LanceFileReader

from ..protocol import Options, Parts, RefusedError, Request, UnsupportedError, only

BATCH_BYTES = 2 << 20
MOST_BATCH_ROWS = 1 << 17
# Lance fetches all of a range ahead of its use, so a range bounds the memory.
BATCHES_IN_A_RANGE = 16
# How much larger than on disk a column of varying width is taken to be.
COMPRESSION = 8
# Files that are opened ahead of their turn, to hide the round trips to an object store.
FILES_AHEAD = 8


def read(files: list[Request], options: Options) -> Parts:
    """Each batch is a stream of its own. The first error ends the reply, and is about the file of the last part."""
    with ThreadPoolExecutor(FILES_AHEAD) as pool:
        ahead: deque[Future[Iterator[pa.RecordBatch]]] = deque()
        waiting = iter(files)
        for number in range(len(files)):
            more = itertools.islice(waiting, FILES_AHEAD - len(ahead))
            ahead.extend(pool.submit(start, file, options) for file in more)
            yield number, b""
            for batch in ahead.popleft().result():
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, batch.schema) as writer:
                    writer.write_batch(batch)
                yield number, sink.getvalue()


class Outline:
    """What a file's footer says. A wide file is asked for once for each of its indexed columns."""

    def __init__(self, uri: str, options: tuple[tuple[str, str], ...]) -> None:
        self.metadata = LanceFileReader(uri, dict(options) or None).metadata()
        self.fields = list(with_columns(list(self.metadata.schema), 0, self.metadata))
        self.names = [field.name for field, _ in self.fields]


outline_of = functools.lru_cache(maxsize=FILES_AHEAD)(Outline)


def start(file: Request, options: Options) -> Iterator[pa.RecordBatch]:
    only(file, "uri", "columns", "field", "rows")
    outline = outline_of(file["uri"], tuple((options or {}).items()))
    metadata = outline.metadata
    paths = [[name] for name in file.get("columns", outline.names)]
    if "field" in file:
        paths = [path_of(outline, **file["field"])]
    columns = [".".join(map(quoted, path)) for path in paths] if paths != [[name] for name in outline.names] else None
    # No two threads may share one.
    reader = LanceFileReader(file["uri"], options, columns)
    first, end = file.get("rows", (0, metadata.num_rows))
    width = sum(row_bytes(metadata, *outline.fields[outline.names.index(path[0])]) for path in paths)
    size = max(1, min(MOST_BATCH_ROWS, int(BATCH_BYTES / max(width, 1))))
    batches = in_ranges(reader, first, min(end, metadata.num_rows), size)
    # A small file is read at once, in this thread.
    return iter(list(batches)) if end - first <= size else batches


def in_ranges(reader: LanceFileReader, first: int, end: int, size: int) -> Iterator[pa.RecordBatch]:
    for row in range(first, end, size * BATCHES_IN_A_RANGE):
        count = min(size * BATCHES_IN_A_RANGE, end - row)
        try:
            yield from reader.read_range(row, count, batch_size=size, batch_readahead=4).to_batches()
        except (pa.ArrowInvalid, OSError) as error:
            raise RefusedError(str(error)) from error


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def children(field: pa.Field) -> list[pa.Field]:
    kind = getattr(field.type, "storage_type", field.type)
    if pa.types.is_fixed_size_list(kind) and not pa.types.is_struct(kind.value_type):
        return []
    return [kind.field(number) for number in range(kind.num_fields)]


def column_count(field: pa.Field, metadata: Any) -> int:
    """In format 2.0 every field has a column, and later only the leaves. A packed struct or a blob is one column."""
    keys = {key: value.lower() for key, value in (field.metadata or {}).items()}
    is_one = b"true" in (keys.get(b"packed"), keys.get(b"lance-encoding:packed"), keys.get(b"lance-encoding:blob"))
    if is_one or not children(field):
        return 1
    return is_format_2_0(metadata) + sum(column_count(child, metadata) for child in children(field))


def is_format_2_0(metadata: Any) -> bool:
    return (metadata.major_version, metadata.minor_version) in ((0, 3), (2, 0))


def with_columns(fields: list[pa.Field], first: int, metadata: Any) -> Iterator[tuple[pa.Field, range]]:
    for field in fields:
        count = column_count(field, metadata)
        yield field, range(first, first + count)
        first += count


def path_of(outline: Outline, column: int, names: list[str]) -> list[str]:
    """The field of the file that holds this column. It keeps its names through a rename, so those come second."""
    fields, metadata, path = outline.fields, outline.metadata, []
    if sum(len(columns) for _, columns in fields) != len(metadata.columns):
        if names[0] not in outline.names:
            raise UnsupportedError(f"none of the file's columns can be told to be `{names[0]}`")
        return names
    for name in names:
        found = [(field, columns) for field, columns in fields if column in columns]
        if not found:
            raise UnsupportedError(f"the file has no column {column} for `{name}`")
        field, columns = found[0]
        path.append(field.name)
        if len(columns) == 1 and len(children(field)) > 1:
            return path + names[len(path) :]
        fields = list(with_columns(children(field), columns.start + is_format_2_0(metadata), metadata))
    return path


def row_bytes(metadata: Any, field: pa.Field, columns: range) -> float:
    if pa.types.is_primitive(field.type):
        return float(field.type.bit_width / 8)
    pages = (page for column in metadata.columns[columns.start : columns.stop] for page in column.pages)
    stored = sum(buffer.size for page in pages for buffer in page.buffers) / max(metadata.num_rows, 1)
    return float(8 + (stored if pa.types.is_fixed_size_list(field.type) else max(COMPRESSION * stored, 256)))
