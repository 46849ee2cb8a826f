"""Tampers with an index of each type. Whenever pylance then answers wrongly, the audit must not pass the table."""

from __future__ import annotations

import argparse
import dataclasses
import json
import multiprocessing
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ.setdefault("LANCE_LOG", "error")  # It is read on import. Small tables draw many warnings.

import lance
import numpy as np
import pyarrow as pa
from index_kinds import KINDS, Kind, Random, audit, clean_up, rows, workplace
from suite import expect

# Lance gives a PQ index one partition for each 256 rows at most.
ROWS, SAMPLES, SECONDS = 800, 16, 20
WAYS = ("untampered", "value", "files", "file", "bit")
# By a label: the arguments of a scan, and the ids that it gave with their scores.
Queries = dict[str, dict[str, Any]]
Answers = dict[str, list[tuple[int, float]]]


def nearest(column: str, value: pa.Scalar, k: int, partitions: int) -> dict[str, Any]:
    return {"nearest": {"column": column, "q": value.as_py(), "k": k, "nprobes": partitions, "ef": max(k, 50)}}


def battery(name: str, kind: Kind, data: pa.Table) -> Queries:
    if kind.is_vector:
        own = {f"self {row}": nearest(name, data[name][row], 10, 1) for row in range(0, ROWS, ROWS // SAMPLES)}
        return own | {"all": nearest(name, data[name][0], 4 * ROWS, ROWS)}
    if kind.index != "INVERTED":
        return {ask.format(name): {"filter": ask.format(name)} for ask in kind.asks}
    queries: Queries = {}
    for word in kind.asks:
        queries[word] = {"full_text_query": word}
        # Only a search with a limit trusts the stored bounds on scores.
        queries[f"best {word}"] = {"full_text_query": f"{word} {kind.asks[1]}", "limit": 3}
        if kind.settings.get("with_position"):
            queries[f"phrase {word}"] = {"full_text_query": f'"{kind.asks[0]} {word}"'}
    return queries


def answers(path: Path, queries: Queries, **options: Any) -> Answers:
    table, found = lance.dataset(path), {}
    for label, query in queries.items():
        hits = table.to_table(columns=["id"], **query, **options).to_pydict()
        found[label] = list(zip(hits["id"], hits.get("_score", [0.0] * len(hits["id"]))))
    return found


def serve(pipe: Any) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Panics are expected here.
    while True:
        request = pipe.recv()
        try:
            pipe.send(answers(*request))
        except BaseException as error:  # A Rust panic is no Exception.
            pipe.send(f"raises {error!r:.200}")


class Reader:
    """pylance in a process of its own, since a damaged file can make it abort or hang."""

    def __init__(self) -> None:
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def ask(self, path: Path, queries: Queries) -> Answers | str:
        try:
            self.pipe.send((path, queries))
            reply: Answers | str = self.pipe.recv() if self.pipe.poll(SECONDS) else "hangs"
        except (EOFError, OSError):
            reply = "crashes"
        if reply in ("hangs", "crashes"):
            self.process.kill()
            self.start()
        return reply


def mistake(kind: Kind, found: Answers, right: Answers) -> str | None:
    """What is plainly wrong. An approximate search is allowed another order, and some bad luck."""

    def ids(given: Answers, label: str) -> list[int]:
        return sorted(row for row, _ in given[label])

    def finds(given: Answers, label: str) -> bool:
        return int(label.split()[1]) in ids(given, label)

    def scores(given: Answers, label: str) -> list[float]:
        return [score for _, score in (given[label] if label.startswith("best") else sorted(given[label]))]

    for label in right:
        if len(set(ids(found, label))) < len(found[label]):
            return f"gives a row twice for `{label}`"
        if kind.is_vector:
            lost = label == "all" and "HNSW" not in kind.index and ids(found, label) != ids(right, label)
            missed = label.startswith("new") and finds(right, label) and not finds(found, label)
            is_wrong = lost or missed or (label.startswith("old") and finds(found, label) and not finds(right, label))
        elif label.startswith("best"):  # Rows of equal score may take each other's places.
            is_wrong = len(found[label]) != len(right[label])
        else:
            is_wrong = ids(found, label) != ids(right, label)
        if is_wrong:
            return f"gives other rows for `{label}`"
        if not kind.is_vector and not np.allclose(scores(found, label), scores(right, label), rtol=0.01):
            return f"gives other scores for `{label}`"
    now, before = (sum(finds(given, it) for it in right if it.startswith("self")) for given in (found, right))
    return f"finds {now} rows by their own vectors, and not {before}" if now < before / 2 else None


def write(path: Path, data: pa.Table, name: str) -> Path:
    KINDS[name].build(lance.write_dataset(data, path, max_rows_per_file=ROWS // 2), name)
    return path


def index_files(table: Path) -> dict[str, Path]:
    return {file.name: file for file in sorted(table.glob("_indices/*/*"))}


def take_data(path: Path, source: Path) -> None:
    """Commits the data files of another table, as a writer would that keeps the coverage."""
    table, fragments = lance.dataset(path), []
    shutil.copytree(source / "data", path / "data", dirs_exist_ok=True)
    for own, other in zip(table.get_fragments(), lance.dataset(source).get_fragments()):
        fragments.append(dataclasses.replace(own.metadata, files=other.metadata.files))
    change = lance.LanceOperation.Update(removed_fragment_ids=[], updated_fragments=fragments, new_fragments=[])
    lance.LanceDataset.commit(path, change, read_version=table.version)
    clean_up(path)  # So that history does not give it away.


def tamper(
    base: Path, name: str, data: pa.Table, rounds: int, random: Random, scratch: Path
) -> Iterator[tuple[Path, Queries, Answers]]:
    """The untampered table and its copies, each with the queries for it and their right answers."""
    kind = KINDS[name]

    def copy(way: str) -> Path:
        return Path(shutil.copytree(base, base.with_name(f"{name}-{way}.lance")))

    def rebuilt(label: str, cells: pa.ChunkedArray) -> Path:
        return write(scratch / f"{name}-{label}", data.set_column(1, data.field(1), cells), name)

    def truth(path: Path, queries: Queries) -> Answers:
        return answers(path, queries, use_scalar_index=False)  # It leaves ranked searches on their indexes.

    queries = battery(name, kind, data)
    right = truth(base, queries)
    yield base, queries, right

    # The same values in other rows, which keeps most files at the sizes that the manifest records.
    own, others = index_files(base), index_files(rebuilt("other", data[name].take(random.permutation(ROWS))))
    path = copy("files")
    [segment] = path.glob("_indices/*")
    shutil.rmtree(segment)
    shutil.copytree(next(iter(others.values())).parent, segment)
    yield path, queries, right

    differing = [file for file in own if file in others and own[file].read_bytes() != others[file].read_bytes()]
    for file in random.permutation(differing)[:rounds]:
        path = copy(f"file-{file}")
        shutil.copy(others[file], index_files(path)[file])
        yield path, queries, right

    for turn in range(rounds):
        row = int(random.integers(ROWS))
        new = next(it for it in rows(range(50), {name: kind}, random)[name].chunk(0) if it != data[name][row])
        cells = pa.chunked_array([*data[name][:row].chunks, pa.repeat(new, 1), *data[name][row + 1 :].chunks])
        twin, path, asked = rebuilt(str(turn), cells), copy(f"value-{turn}-row{row}"), dict(queries)
        take_data(path, twin)
        if kind.is_vector:
            asked[f"new {row}"] = nearest(name, new, 10, ROWS)
            asked[f"old {row}"] = nearest(name, data[name][row], 1, ROWS)
        yield path, asked, truth(twin, asked)

        file = random.choice(list(own))
        content = bytearray(own[file].read_bytes())
        byte, bit = divmod(int(random.integers(8 * len(content))), 8)
        content[byte] ^= 1 << bit
        path = copy(f"bit-{turn}-{file}-byte{byte}-bit{bit}")
        index_files(path)[file].write_bytes(content)
        yield path, queries, right


def make(folder: Path, seed: int, rounds: int) -> dict[str, str | None]:
    """By the name of each table, what the reader gets wrong."""
    reader, mistakes = Reader(), {}
    for number, (name, kind) in enumerate(KINDS.items()):
        random, base = np.random.default_rng([seed, number]), folder / f"{name}-untampered.lance"
        data = rows(range(ROWS), {name: kind}, random)
        try:
            write(base, data, name)
        except Exception as error:
            if int(lance.__version__.split(".")[0]) >= 15:
                raise
            print(f"skipped: pylance {lance.__version__} does not build {name}: {error!r:.100}")
            shutil.rmtree(base, ignore_errors=True)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            for path, queries, right in tamper(base, name, data, rounds, random, Path(scratch)):
                found = reader.ask(path, queries)
                mistakes[path.stem] = found if isinstance(found, str) else mistake(kind, found, right)
    return mistakes


def judge(folder: Path, mistakes: dict[str, str | None]) -> None:
    (folder / "mistakes.json").write_text(json.dumps(mistakes, indent=1))
    report = audit(folder)
    wrong = {table for table, what in mistakes.items() if what}
    flagged = {table for table in mistakes if report[table][0] != "clean"}
    ways = {way: {table for table in mistakes if table.split("-")[1] == way} for way in WAYS}
    print(f"{'way':<10}  tables   wrong   found  flagged though right")
    for way, tables in ways.items():
        counts = (tables, tables & wrong, tables & wrong & flagged, tables & flagged - wrong)
        print(f"{way:<10}" + "".join(f"{len(it):>8}" for it in counts))
    for table in sorted((wrong - flagged) | (ways["untampered"] & (wrong | flagged))):
        print(f"{table}: the reader {mistakes[table] or 'is right'}, and the audit says {report[table]}")
    harmless = {table.split("-")[0] for table in mistakes} - {table.split("-")[0] for table in wrong}
    expect("the reader is right on untampered tables", ways["untampered"] & wrong, set())
    expect("each type has a tampering that goes wrong", harmless, set())
    expect("untampered tables are clean", ways["untampered"] & flagged, set())
    expect("no table with wrong answers is clean", len(wrong - flagged), 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1, help="how many of each random tampering, for each type")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="an empty folder to leave the tables in")
    arguments = parser.parse_args()
    with workplace(arguments.keep) as place:
        judge(place, make(place, arguments.seed, arguments.rounds))
