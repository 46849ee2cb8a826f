"""A filter as a pyarrow expression, which reaches Lance as Substrait. `export` prints these functions too."""

from __future__ import annotations

import ast
import datetime
import functools
import operator
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def as_expression(where: str) -> Any:
    """Comparisons, `IN`, `IS NULL` and their connectives bind as in Python. Anything else raises."""
    words = {"=": "==", "<>": "!=", "null": "None", "true": "True", "false": "False", "date": "date+"}
    words |= {"timestamp": "timestamp+", **{word: word for word in ("and", "or", "not", "in", "is")}}
    tokens = re.findall(r"'(?:[^']|'')*'|[\w.]+|[<>!=]+|\S", where)
    python = [repr(it[1:-1].replace("''", "'")) if it[0] == "'" else words.get(it.lower(), it) for it in tokens]
    return expression_of(ast.parse(" ".join(python), mode="eval").body)


def expression_of(node: Any) -> Any:
    if isinstance(node, ast.BoolOp):
        connective = operator.and_ if isinstance(node.op, ast.And) else operator.or_
        return functools.reduce(connective, map(expression_of, node.values))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return ~expression_of(node.operand)
    if isinstance(node, ast.Compare):
        [test], [right], left = node.ops, node.comparators, expression_of(node.left)
        if isinstance(test, (ast.Is, ast.IsNot)) and ast.literal_eval(right) is None:
            return left.is_null() if isinstance(test, ast.Is) else left.is_valid()
        if isinstance(test, (ast.In, ast.NotIn)):  # `isin` is never NULL, unlike IN.
            found = functools.reduce(
                operator.or_, [left == expression_of(it) for it in getattr(right, "elts", [right])]
            )
            return found if isinstance(test, ast.In) else ~found
        name = {"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}[type(test).__name__]
        return getattr(operator, name)(left, expression_of(right))
    if isinstance(node, ast.BinOp):
        if re.search(r"\.\d{7}", ast.unparse(node.right)):
            raise ValueError("Python's timestamps have no nanoseconds")
        kinds: dict[str, Any] = {"date": datetime.date, "timestamp": datetime.datetime}
        return pc.scalar(kinds[ast.unparse(node.left)].fromisoformat(ast.literal_eval(node.right)))
    if isinstance(node, (ast.Name, ast.Attribute)):
        return pc.field(*ast.unparse(node).split("."))
    value = ast.literal_eval(node)
    return pc.scalar(pa.scalar(value, pa.uint64()) if isinstance(value, int) and value >= 2**63 else value)
