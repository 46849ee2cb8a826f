"""The factors that `crossings.py` crosses. A level sets variables of one history. The first is the usual one.

Rows 1 and 2 end up with the value that is looked for, and so does 4 if it comes. Row 3 may have had it. Row 5 is NULL.
"""

import json
from typing import Any

Variables = dict[str, Any]
MAIN = ("type", "change", "upkeep", "ids")
FAR_OUT, INSIDE = [-3000, 3000] * 4, [700, 100, 400, 900, 250, 600, 50, 820]
AREA = "st_geomfromtext('POLYGON((-9 -9, -9 -1, -1 -1, -1 -9, -9 -9))')"


def optimize(mode: str) -> Variables:
    return {"op": "optimize", "mode": mode}


def query(rows: list[Any], expect: Variables | None = None, **fields: Any) -> Variables:
    return {"op": "query", **fields, "handle": "${handle}", "expect": {"rows": rows, **(expect or {})}}


def values(column: str, hit: Any, miss: Any, filler: Any) -> Variables:
    """`gone` is found too, and has more terms."""
    gone = f"{hit} otter mink vole" if column == "utf8" else hit
    literals = [json.dumps(it) if column != "json" else f"'{it}'" for it in (hit, miss)]
    hit_sql, miss_sql = (it if column == "json" else it.replace('"', "'") for it in literals)
    cells = {"hit": hit, "gone": gone, "miss": miss, "filler": filler}
    return {"value_type": column, **cells, "hit_sql": hit_sql, "miss_sql": miss_sql}


def filtered(cells: Variables, predicate: str, **more: Any) -> Variables:
    asked = {"control": "${filter_control}", "queries": "${filter_queries}", "small_pages": None}
    return cells | {"is_hit": predicate} | asked | more


def searched(cells: Variables, **fields: Any) -> Variables:
    control = query([[1]], {"uses": ["v_idx"]}, where="id = 1", **fields)
    found = query([[1], [2], "${...later_hits}"], {"includes": [[1], [2]]}, where="${prefilter}", **fields)
    return cells | {"control": control, "queries": [found]}


def named(name: str) -> Variables:
    changes = {"set_hit": {name: "${hit_sql}"}, "set_miss": {name: "${miss_sql}"}}
    cells = {f"{it}_cell": f"${{{it}}}" for it in ("hit", "gone", "miss", "filler")} | {"null_cell": None}
    return {"column": name, "path": name, "sql": f"`{name}`", "column_type": "${value_type}"} | changes | cells


def patch(op: str, **fields: Any) -> Variables:
    rows = [[2, "${hit_cell}"], [3, "${miss_cell}"]]
    return {"change_steps": [{"op": op, **fields, "columns": ["id", "${column}"], "rows": rows}]}


def later(*steps: Variables) -> Variables:
    return {"later_steps": [{"op": "append", "rows": [[4, "${hit_cell}", 1]]}, *steps], "later_hits": [[4]], "k": 3}


NUMBERS, TEXTS = values("int64", 7, 8, "{n}"), values("utf8", "walnut", "cedar", "birch w{n}")
VECTORS = searched(
    values("vector<8>", FAR_OUT, INSIDE, ["{random 1000}"] * 8),
    nearest={"column": "${path}", "vector": FAR_OUT, "k": "${k}", "approximate": "${approximate}"},
) | {"small_partitions": 3}
VECTOR_TYPES = ["ivf_flat", "ivf_pq", "ivf_sq", "ivf_rq", "ivf_hnsw_flat", "ivf_hnsw_pq", "ivf_hnsw_sq"]
PAGED = ["btree", "zonemap", "bloomfilter", "rtree", "json"]
BUILD = {"op": "create_index", "name": "v_idx", "column": "${path}", "type": "${type}", "path": "${key}"}
BUILD |= {"target": "${target}", "page_rows": "${page_rows}", "partitions": "${partitions}"}
COLUMNS = [
    {"name": "id", "type": "int64"},
    {"name": "${column}", "type": "${column_type}"},
    {"name": "g", "type": "int64"},
]
CREATE: Variables = {
    "op": "create",
    "columns": COLUMNS,
    "stable_row_ids": "${stable}",
    "file_version": "${file_version}",
}
FIRST = [[1, "${hit_cell}", 1], "${...changing_rows}", [5, "${null_cell}", 1], [6, "${miss_cell}", 1]]
FILLERS = {"count": "${fillers}", "start": 100, "seed": 3, "row": ["{n}", "${filler_cell}", 0]}
# With it, each segment has a fragment that no change touches.
LAST = {"op": "append", "rows": [[7, "${miss_cell}", 1]]}
FILLED = [CREATE | {"rows": FIRST}, {"op": "append", "rows": FILLERS}, LAST]

DEFINE: Variables = {
    "history": [
        *("${...birth_steps}", "${...open_steps}", "${control}", "${...change_steps}", "${...hole_steps}"),
        *("${upkeep_step}", "${...later_steps}", "${...open_steps}", "${...queries}"),
    ],
    "filter_control": query([[1]], {"uses": ["v_idx"]}, where="${is_hit} AND id = 1"),
    "filter_queries": [
        query([[1], [2], "${...later_hits}"], where="${is_hit}${and_filter}"),
        query(["${...third}", [6]], where="NOT (${is_hit}) AND id IN (1, 2, 3, 4, 6)"),
    ],
    "changing_rows": [[2, "${miss_cell}", 1], [3, "${gone_cell}", 1]],
    **{"third": [[3]], "fillers": 60, "key": None, "target": None, "small_pages": None, "small_partitions": None},
}

FACTORS: dict[str, dict[str, Variables]] = {
    "type": {
        **{kind: filtered(NUMBERS, "${sql} = 7", small_pages=4) for kind in ("btree", "zonemap", "bloomfilter")},
        "bitmap": filtered(NUMBERS, "${sql} = 7"),
        **{kind: filtered(TEXTS, "contains(${sql}, 'nut')") for kind in ("ngram", "fm")},
        "label_list": filtered(values("list<utf8>", ["oak"], ["ash"], ["w{n}"]), "array_has_any(${sql}, ['oak'])"),
        "rtree": filtered(
            values("point", [-5, -5], [5, 5], ["{n}", 1]),
            f"st_intersects(${{sql}}, {AREA})",
            small_pages=4,
            file_version="2.1",
        ),
        "json": filtered(
            values("json", '{"p": 7}', '{"p": 8}', '{"p": 9}'),
            "json_get_int(${sql}, 'p') = 7",
            small_pages=4,
            key="p",
            target="btree",
        ),
        "inverted": searched(TEXTS, match={"column": "${path}", "text": "walnut otter"}),
        **{kind: VECTORS | ({"fillers": 300} if kind.endswith("pq") else {}) for kind in VECTOR_TYPES},
    },
    "change": {
        "append": {
            "changing_rows": [[3, "${miss_cell}", 1]],
            "change_steps": [{"op": "append", "rows": [[2, "${hit_cell}", 1]]}],
        },
        "delete": {
            "changing_rows": [[2, "${hit_cell}", 1], [3, "${gone_cell}", 1]],
            "change_steps": [{"op": "delete", "where": "id = 3"}],
            "third": [],
        },
        "update": {
            "change_steps": [
                {"op": "update", "set": "${set_hit}", "where": "id = 2"},
                {"op": "update", "set": "${set_miss}", "where": "id = 3"},
            ]
        },
        "upsert": {
            "change_steps": [
                {"op": "merge_insert", "on": ["id"], "columns": ["id", "${column}", "g"], "insert": True}
                | {"rows": [[2, "${hit_cell}", 1], [3, "${miss_cell}", 1]]}
            ]
        },
        "patch": patch("merge_insert", on=["id"], in_place=True),
        "replace": patch("replace_data"),
        "overlay": patch("overlay"),
    },
    "upkeep": {
        "optimize": {"upkeep_step": optimize("default")},
        "delta": {"upkeep_step": optimize("delta")},
        "merge": {"upkeep_step": optimize("merge")},
        "compact": {"upkeep_step": {"op": "compact"}},
        "deferred": {"upkeep_step": {"op": "compact", "defer_remap": True}},
        "maintain": {"upkeep_step": {"op": "maintain"}},
    },
    "ids": {"addresses": {"stable": False}, "stable-ids": {"stable": True}},
    "birth": {
        "whole": {"birth_steps": [*FILLED, BUILD]},
        "born-empty": {"birth_steps": [CREATE, BUILD, {"op": "append", "rows": FIRST}, FILLED[1], optimize("default")]},
        "untrained": {"birth_steps": [*FILLED, BUILD | {"train": False}, optimize("default")]},
        "two-segments": {
            "birth_steps": [CREATE | {"rows": FILLERS}, BUILD, {"op": "append", "rows": FIRST}, LAST, optimize("delta")]
        },
        "split": {"birth_steps": [*FILLED, BUILD | {"fragments": [[0, 2], [1]]}]},
        "split-and-merged": {"birth_steps": [*FILLED, BUILD | {"fragments": [[0, 2], [1]], "merged": True}]},
    },
    "name": {
        "plain": named("v"),
        "mixed-case": named("birdCount"),
        "spaced": named("bird count"),
        "keyword": named("order"),
        "umlaut": named("Größe-m²"),
        "nested": named("box")
        | {
            "path": "box.netKg",
            "sql": "box.`netKg`",
            "column_type": "struct<netKg:${value_type}>",
            "null_cell": {"netKg": None},
        }
        | {f"{it}_cell": {"netKg": f"${{{it}}}"} for it in ("hit", "gone", "miss", "filler")},
    },
    "size": {
        "one-part": {"page_rows": None, "partitions": None},
        "small-parts": {"page_rows": "${small_pages}", "partitions": "${small_partitions}"},
        "twenty-partitions": {"partitions": 20},
    },
    "format": {"usual-format": {"file_version": None}, "format-2.0": {"file_version": "2.0"}},
    "holes": {
        "dense": {"hole_steps": []},
        "holes": {"hole_steps": [{"op": "delete", "where": "id >= 110 AND id < 140"}]},
    },
    "later": {
        "nothing": {"later_steps": [], "later_hits": [], "k": 2},
        "then-append": later(),
        "then-optimize": later(optimize("default")),
        "then-merge": later(optimize("delta"), optimize("merge")),
        "then-compact": later(optimize("default"), {"op": "compact"}),
    },
    "filter": {
        "no-filter": {"prefilter": None, "and_filter": ""},
        "narrow-filter": {"prefilter": "g = 1", "and_filter": " AND g = 1"},
        "wide-filter": {"prefilter": "id <> 105", "and_filter": " AND id <> 105"},
    },
    "probing": {"exhaustive": {"approximate": False}, "default-probing": {"approximate": True}},
    "reader": {
        "fresh": {"open_steps": [], "handle": None},
        "server": {"open_steps": [{"op": "open", "handle": "server", "session": "shared"}], "handle": "server"},
    },
}

SCALAR_TYPES = [kind for kind in FACTORS["type"] if kind not in VECTOR_TYPES]
SPLITS = ["split", "split-and-merged"]
# No case has a level of each group in a line. No two factors have a level of the same name.
APART: list[tuple[list[str], ...]] = [
    # Lance refuses these.
    (["deferred"], ["stable-ids", "then-compact"]),
    (["rtree"], ["format-2.0"]),
    (SPLITS, ["small-parts"]),
    # There are too few values to train on, or to infer a type from.
    (VECTOR_TYPES, ["born-empty", *SPLITS]),
    (["json"], ["born-empty", "untrained", *SPLITS]),
    # One code of 8 bits may give the far rows the same distance as some others.
    (["ivf_pq", "ivf_hnsw_pq"], ["default-probing"]),
    # No case can spell these.
    (["update"], ["rtree", "nested"]),
    (["nested"], ["rtree", "json"]),
    # These would change nothing.
    (SCALAR_TYPES, ["twenty-partitions", "default-probing"]),
    ([kind for kind in SCALAR_TYPES if kind not in PAGED], ["small-parts"]),
]


def is_valid(row: dict[str, str]) -> bool:
    levels = {*row.values()}
    return not any(all(levels & {*some} for some in groups) for groups in APART)
