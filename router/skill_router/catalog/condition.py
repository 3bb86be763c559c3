"""`success_condition`: comparisons over a result, read from a syntax tree and never evaluated."""

import ast
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

MAX_LENGTH = 500

_COMPARE: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
}
_WORDS = {"true": True, "false": False, "null": None}

Reader = Callable[[Any], Any]


def holds(text: str, data: Any) -> bool:
    """Whether a result meets the condition. One that lacks what the condition reads does not."""
    try:
        return bool(parse(text)(data))
    except (LookupError, TypeError):
        return False


@lru_cache(maxsize=1024)
def parse(text: str) -> Reader:
    try:
        if len(text) <= MAX_LENGTH:
            return _reader(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError):
        pass
    raise ValueError(
        f"write up to {MAX_LENGTH} characters of fields, constants, comparisons, len(), and, or "
        "and not, such as `code == 0 and len(rows) > 0`"
    )


def _reader(node: ast.expr) -> Reader:
    match node:
        case ast.Constant(value):
            return lambda _: value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return lambda _: -number
        case ast.Name(name) if name in _WORDS:
            return lambda _: _WORDS[name]
        case ast.Name("data" | "result" as name):  # the whole, unless it has a field of that name
            return lambda data: data.get(name, data) if isinstance(data, dict) else data
        case ast.Name(name):
            return lambda data: data[name]
        case ast.Attribute(whole, key) if not key.startswith("__"):
            return _reader(ast.Subscript(whole, ast.Constant(key)))
        case ast.Subscript(whole, key):
            outer, inner = _reader(whole), _reader(key)
            return lambda data: outer(data)[inner(data)]
        case ast.Call(ast.Name("len"), [operand], []):
            sized = _reader(operand)
            return lambda data: len(sized(data))
        case ast.UnaryOp(ast.Not(), operand):
            negated = _reader(operand)
            return lambda data: not negated(data)
        case ast.List(items) | ast.Tuple(items):
            parts = [_reader(item) for item in items]
            return lambda data: [part(data) for part in parts]
        case ast.BoolOp(op, items):
            join, parts = all if isinstance(op, ast.And) else any, [_reader(i) for i in items]
            return lambda data: join(part(data) for part in parts)
        case ast.Compare(first, ops, rest):
            parts = [_reader(item) for item in (first, *rest)]
            return lambda data: all(
                _COMPARE[type(op)](parts[i](data), parts[i + 1](data)) for i, op in enumerate(ops)
            )
    raise SyntaxError
