"""Keeps vectors/query/crossings.json a covering array. `--write` adds what it lacks.

It has every triple of index type, change and upkeep, with and without stable row ids, and every valid pair of levels of
any two factors. Each history ends with the same rows, so the answers need no model. A case that is there stays.
"""

import itertools
import json
import random
import sys
from typing import Any

from crossing_factors import DEFINE, FACTORS, MAIN, is_valid
from suite import PROJECT

FILE = PROJECT / "vectors/query/crossings.json"
AREA = "query/crossings"
# The level of each factor.
Row = dict[str, str]
Pair = tuple[tuple[str, str], tuple[str, str]]
CANDIDATES = 30
# Levels beyond the first cross best where they do not all meet at once, and one fault then hides fewer others.
USUAL_SHARE = 0.7


def usual(factor: str) -> str:
    return next(iter(FACTORS[factor]))


def pairs_of(row: Row) -> set[Pair]:
    return {*itertools.combinations(sorted(row.items()), 2)}


def id_of(row: Row) -> str:
    others = [level for factor, level in row.items() if factor not in MAIN and level != usual(factor)]
    return "/".join([AREA, *(row[factor] for factor in MAIN), "+".join(others) or "usual"])


def row_of(case_id: str) -> Row:
    *main, others = case_id.removeprefix(f"{AREA}/").split("/")
    named = {
        factor: level
        for factor in FACTORS
        if factor not in MAIN
        for level in others.split("+")
        if level in FACTORS[factor]
    }
    return {factor: usual(factor) for factor in FACTORS} | dict(zip(MAIN, main)) | named


def completed(fixed: Row, lacking: set[Pair]) -> Row:
    """Of some valid rows with these levels, the one that has the most pairs which no other has."""
    dice, rows = random.Random(json.dumps(fixed)), list[Row]()
    while len(rows) < CANDIDATES:
        stays = {factor: factor not in MAIN and dice.random() < USUAL_SHARE for factor in FACTORS}
        row = {it: usual(it) if stays[it] else dice.choice([*FACTORS[it]]) for it in FACTORS} | fixed
        rows += [row] * is_valid(row)
    return max(rows, key=lambda row: len(pairs_of(row) & lacking))


def is_possible(fixed: Row) -> bool:
    """Of all factors, only the type has no level that goes with any other."""
    return any(is_valid({"type": kind} | fixed) for kind in FACTORS["type"])


def covering(rows: list[Row]) -> list[Row]:
    levels = [(factor, level) for factor in sorted(FACTORS) for level in FACTORS[factor]]
    pairs = {(a, b) for a, b in itertools.combinations(levels, 2) if a[0] != b[0] and is_possible(dict([a, b]))}
    lacking = pairs.difference(*map(pairs_of, rows))
    present = {tuple(row[factor] for factor in MAIN) for row in rows}
    triples = [
        dict(zip(MAIN, it)) for it in itertools.product(*(FACTORS[factor] for factor in MAIN)) if it not in present
    ]
    waiting = [triple for triple in triples if is_valid(triple)]
    while waiting or lacking:
        rows.append(completed(waiting.pop(0) if waiting else dict(min(lacking)), lacking))
        lacking -= pairs_of(rows[-1])
    print(f"{len(rows)} cases have all {len(pairs)} valid pairs")
    return rows


def text_of(rows: list[Row]) -> str:
    def case(row: Row) -> dict[str, Any]:
        axes = {it: f"${{{it}:{row[it]}}}" for it in FACTORS if it in MAIN or row[it] != usual(it)}
        return {"id": id_of(row), "axes": axes, "steps": "${history}"}

    of_usual = {
        name: it for factor in FACTORS if factor not in MAIN for name, it in FACTORS[factor][usual(factor)].items()
    }
    axes = {f"{factor}:{level}": {level: it} for factor in FACTORS for level, it in FACTORS[factor].items()}
    define = ",\n".join(f"    {json.dumps(name)}: {json.dumps(it)}" for name, it in (DEFINE | of_usual | axes).items())
    head = {"format": 1, "rules": ["QRY-1"], "source": "derived from the rule"}
    head["why"] = "The features in the id meet in one history. checks/crossings.py writes these cases"
    cases = ",\n".join(f"    {json.dumps(case(row))}" for row in sorted(rows, key=id_of))
    return f'{json.dumps(head, indent=2)[:-2]},\n  "define": {{\n{define}\n  }},\n  "cases": [\n{cases}\n  ]\n}}\n'


def main() -> None:
    old = FILE.read_text() if FILE.exists() else '{"cases": []}'
    text = text_of(covering([row_of(case["id"]) for case in json.loads(old)["cases"]]))
    if sys.argv[1:] == ["--write"]:
        FILE.write_text(text)
    elif text != old:
        raise SystemExit(f"{FILE} is stale: run `python checks/crossings.py --write`")


if __name__ == "__main__":
    main()
