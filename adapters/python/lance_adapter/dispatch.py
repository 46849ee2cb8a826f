"""From a request to the function that carries it out. Its parameters are all the fields that it knows."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Container
from typing import Any, TypeVar

from .protocol import Request, UnsupportedError, require

Function = TypeVar("Function", bound=Callable[..., Any])


class Calls:
    """The functions of one engine. The first whose conditions hold gets the request.

    If it lacks a field, a later one with the same conditions does. So a plain request can have a plain function.
    """

    def __init__(self) -> None:
        self.functions: list[tuple[Request, Any, list[str]]] = []

    def answers(self, op: str, **fields: Any) -> Callable[[Function], Function]:
        """Marks a function as the one for `op` with these values. `...` stands for any value."""

        def register(function: Function) -> Function:
            self.functions.append(({"op": op, **fields}, function, list(inspect.signature(function).parameters)))
            return function

        return register

    def ops(self) -> list[str]:
        return list(dict.fromkeys(conditions["op"] for conditions, _, _ in self.functions))

    def carry_out(self, request: Request, **context: Callable[[], Any]) -> Any:
        """`context` makes the arguments that no request gives, such as the open table."""
        function, arguments, parameters = self.choose(request, context)
        return function(**arguments, **{name: make() for name, make in context.items() if name in parameters})

    def choose(self, request: Request, reserved: Container[str]) -> tuple[Any, Request, list[str]]:
        """The function, its arguments from the request, and all its parameters."""
        fitting = [it for it in self.functions if all(holds(request.get(field), it[0][field]) for field in it[0])]
        require(fitting, f"the adapter has no call for this `{request['op']}`")
        for conditions, function, parameters in (it for it in fitting if it[0] == fitting[0][0]):
            arguments, known = spread(request, parameters, conditions), [it for it in parameters if it not in reserved]
            if set(arguments) <= set(known):
                return function, arguments, parameters
        raise UnsupportedError(f"the adapter knows no `{min(set(arguments) - set(known))}` here")


def holds(value: Any, wanted: Any) -> bool:
    return value is not None if wanted is ... else bool(value == wanted)


def spread(request: Request, parameters: list[str], conditions: Request) -> Request:
    """An object that is no parameter gives one argument for each of its fields, as `match` gives `match_text`."""
    arguments = {}
    for field, value in request.items():
        if field not in parameters and isinstance(value, dict) and value:
            arguments.update({f"{field}_{key}": inner for key, inner in value.items()})
        elif field in parameters or field not in conditions:
            arguments[field] = value
    return arguments
