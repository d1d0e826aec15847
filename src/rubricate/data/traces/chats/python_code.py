"""The tools that a piece of an agent's Python calls. The code is parsed, never run."""

import ast
import builtins
import warnings
from typing import Any

from rubricate.core.json import to_jsonable
from rubricate.data.traces.message import DraftCall


def calls_in(code: str, defined: set[str]) -> list[DraftCall]:
    """Calls to names that neither Python nor the agent's own code defines. `defined` gains this code's names."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, MemoryError):
        return []  # it could not have run either
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.alias):
            defined.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
    calls = sorted((node for node in nodes if isinstance(node, ast.Call)), key=_end)
    return [
        _read_call(call.func.id, call)
        for call in calls
        if isinstance(call.func, ast.Name) and call.func.id not in defined and not hasattr(builtins, call.func.id)
    ]


def _end(call: ast.Call) -> tuple[int, int]:
    return call.end_lineno or 0, call.end_col_offset or 0  # an inner call ends, and runs, first


def _read_call(name: str, call: ast.Call) -> DraftCall:
    arguments: dict[str, Any] = {}
    try:
        for keyword in call.keywords:
            value = ast.literal_eval(keyword.value)
            arguments |= {keyword.arg: value} if keyword.arg else value
        if not call.args:
            return DraftCall(name, to_jsonable(arguments))
    except (ValueError, TypeError):
        pass
    # Its arguments have no names or no values here, so they cannot be checked against a declaration.
    return DraftCall(name, ast.unparse(call), built_in=True)
