"""Full-text queries as the objects of an engine. pylance and LanceDB name them alike. `export` prints this too."""

from __future__ import annotations

from typing import Any


def text_query(module: Any, query: dict[str, Any]) -> Any:
    """`module` has the classes. Of the kinds in `query`, all but one are None."""
    [(kind, fields)] = [(kind, dict(fields)) for kind, fields in query.items() if fields is not None]
    if kind == "boolean":
        clauses = [(module.Occur(occur.upper()), text_query(module, it)) for occur in fields for it in fields[occur]]
        return module.BooleanQuery(clauses)
    if kind == "boost":
        sides = [text_query(module, fields.pop(side)) for side in ("positive", "negative")]
        return module.BoostQuery(*sides, **fields)
    if "operator" in fields:
        fields["operator"] = module.FullTextOperator(fields["operator"].upper())
    if fields.pop("auto_fuzziness", False):
        fields["fuzziness"] = None
    text, columns = fields.pop("text"), fields.pop("columns" if "columns" in fields else "column")
    return getattr(module, kind.title().replace("_", "") + "Query")(text, columns, **fields)
