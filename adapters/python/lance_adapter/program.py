"""Calls of the adapter's own functions as source code, with the definitions and imports that they need.

A function of one expression is written out in place, so that a reader sees the call to Lance itself.
"""

from __future__ import annotations

import ast
import copy
import keyword
from pathlib import Path
from typing import Union

from .dispatch import Calls
from .protocol import Request

FILES = {
    "pylance": "cells text pylance/calls pylance/indexes pylance/searches pylance/expressions pylance/checks "
    "pylance/layout_checks pylance/overlaps oracles embedded",
    "lancedb": "cells text vocabulary lancedb/blocking lancedb/calls lancedb/indexes lancedb/searches pylance/checks "
    "oracles lancedb/scripts",
}
Definition = Union[ast.FunctionDef, ast.AsyncFunctionDef]
# They could bind the name of a parameter, or are easier to read as a function.
NOT_IN_PLACE = (ast.comprehension, ast.JoinedStr, ast.IfExp)


class Program:
    def __init__(self, engine: str, is_plain: bool) -> None:
        """`is_plain` if the short forms of `plain_cells.py` will do."""
        self.functions: dict[str, tuple[Definition, list[str]]] = {}
        self.constants: dict[str, str] = {}
        self.imports: dict[str, str] = {}
        self.calls: Calls = Calls()
        for file in FILES[engine].split() + ["pylance/plain_cells"] * is_plain:
            text = (Path(__file__).parent / f"{file}.py").read_text(encoding="utf-8")
            for node in ast.parse(text).body:
                if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
                    self.add(node, text.splitlines())
                elif isinstance(node, ast.Assign):
                    self.constants[ast.unparse(node.targets[0])] = ast.unparse(node)
                elif isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0):
                    self.imports.update({name.asname or name.name: ast.unparse(node) for name in node.names})

    def add(self, function: Definition, lines: list[str]) -> None:
        assert function.returns and function.returns.end_lineno
        self.functions[function.name] = function, lines[function.returns.end_lineno : function.end_lineno]
        for mark in (it for it in reversed(function.decorator_list) if isinstance(it, ast.Call)):
            conditions = {str(field.arg): ast.literal_eval(field.value) for field in mark.keywords}
            self.calls.functions.append(
                ({"op": ast.literal_eval(mark.args[0]), **conditions}, function, names(function))
            )

    def call(self, name: str, *arguments: str) -> str:
        function, _ = self.functions[name]
        return self.apply(function, dict(zip(names(function), arguments)))

    def answer(self, request: Request, context: dict[str, str]) -> str:
        """The call that the adapter makes for a request. `context` has the code of what no request says."""
        function, arguments, _ = self.calls.choose(request, ())
        return self.apply(function, context | {name: repr(value) for name, value in arguments.items()})

    def apply(self, function: Definition, arguments: dict[str, str]) -> str:
        defaults = dict(zip(reversed(names(function)), map(ast.unparse, reversed(function.args.defaults))))
        given = {name: arguments[name] for name in names(function) if name in arguments}
        [first, *rest] = function.body
        is_async = isinstance(function, ast.AsyncFunctionDef)
        is_simple = not rest and not is_async and not any(isinstance(node, NOT_IN_PLACE) for node in ast.walk(first))
        if is_simple and isinstance(first, (ast.Expr, ast.Return)) and first.value:
            return ast.unparse(Filling(defaults | given).visit(copy.deepcopy(first.value)))
        listed = ", ".join(f"{name}={code}" if name in defaults else code for name, code in given.items())
        return f"run({function.name}({listed}))" if is_async else f"{function.name}({listed})"

    def preamble(self, code: str) -> str:
        """What must stand above `code`."""
        used: set[str] = set()
        waiting = free_names(ast.parse(code))
        while waiting:
            used.add(name := waiting.pop())
            waiting |= free_names(ast.parse(self.definition(name))) - used if name in self.functions else set()
        imports = {
            self.imports.get(name, f"import {name}") for name in used & {*self.imports, "contextlib", "tempfile"}
        }
        ordered = sorted(imports, key=lambda line: ("lance" in line or "pyarrow" in line, line[0] == "f", line))
        constants = [line for name, line in self.constants.items() if name in used and name.isupper()]
        return "\n".join(
            [*ordered, "", *constants, *(self.definition(name) for name in self.functions if name in used)]
        )

    def definition(self, name: str) -> str:
        """Without annotations, which would need more imports."""
        function, body = self.functions[name]
        parameters = copy.deepcopy(function.args)
        for parameter in (node for node in ast.walk(parameters) if isinstance(node, ast.arg)):
            parameter.annotation = None
        opening = "async def" if isinstance(function, ast.AsyncFunctionDef) else "def"
        return "\n".join([f"{opening} {name}({ast.unparse(parameters)}):", *body, ""])


def names(function: Definition) -> list[str]:
    return [parameter.arg for parameter in function.args.args]


def free_names(tree: ast.AST) -> set[str]:
    named = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    bound = {node.id for node in named if isinstance(node.ctx, ast.Store)}
    return {node.id for node in named} - bound - {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def is_name(key: ast.expr | None) -> bool:
    """Only such a key may stand bare in a call. Any other is a user's text."""
    return isinstance(key, ast.Constant) and str(key.value).isidentifier() and not keyword.iskeyword(str(key.value))


class Filling(ast.NodeTransformer):
    """Puts arguments in place of parameters. After `*`, `**` or `not`, it writes what they come to."""

    def __init__(self, arguments: dict[str, str]) -> None:
        self.arguments = arguments

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.parse(self.arguments.get(node.id, node.id), mode="eval").body

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not) and isinstance(node.operand, ast.Constant):
            return ast.Constant(not node.operand.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> list[ast.expr]:
        self.generic_visit(node)
        return node.value.elts if isinstance(node.value, ast.List) else [node]

    def visit_keyword(self, node: ast.keyword) -> list[ast.keyword]:
        self.generic_visit(node)
        if node.arg is None and isinstance(node.value, ast.Dict) and all(map(is_name, node.value.keys)):
            return [
                ast.keyword(ast.literal_eval(key), value)
                for key, value in zip(node.value.keys, node.value.values)
                if key
            ]
        return [node]
