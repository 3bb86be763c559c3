"""A function's parameters as a schema, and JSON arguments as that function's own types."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from types import SimpleNamespace
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema

# The type itself, and not a word in a `Literal` or a description.
_CONTEXT = re.compile(
    r"""(?:(?:\w+\.)?(?:Optional|Annotated|Union)\[|<class |ForwardRef\(|['"]|None \| )*"""
    r"(?:[\w<>]+\.)*Context\b"
)


def described(docstring: str) -> tuple[str, dict[str, str]]:
    """The description in a docstring of any common style, and what it says of each parameter."""
    from docstring_parser import parse

    doc = parse(docstring)
    notes = {param.arg_name: param.description or "" for param in doc.params}
    return (doc.description or "").strip(), notes


class _Untitled(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Function:
    """Gives any function the form `run(params, context)`."""

    def __init__(self, function: Callable[..., Any], schema: Any, notes: dict[str, str]) -> None:
        self._made_from = function, schema, notes
        self.function = function
        signature = inspect.signature(function).parameters
        self._fixed = fixed = function.keywords if isinstance(function, partial) else {}
        self._context = [p.name for p in signature.values() if _is_context(p)]
        own = [p for p in signature.values() if p.name not in (*self._context, *fixed)]
        named = [p for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._positional = [p.name for p in signature.values() if p.kind is p.POSITIONAL_ONLY]
        self._open = any(p.kind is p.VAR_KEYWORD for p in own)
        self._whole = _whole(named, schema)
        self._names = {f"p{i}": p.name for i, p in enumerate(named)}
        self._model: type[BaseModel] | None = None
        self.schema = schema
        try:
            if not self._whole:
                self._model = self._typed(named, notes)
            if schema is None:
                self.schema = (
                    self._model.model_json_schema(schema_generator=_Untitled) if self._model else {}
                )
                self.schema.pop("title", None)
        except (NameError, PydanticUserError) as error:
            if schema is None:
                raise TypeError(error) from error

    def __call__(self, params: dict[str, Any], context: Any) -> Any:
        if self._whole:
            params = {self._whole: params}
        elif self._model:
            typed = vars(self._model.model_validate(params))
            params = params | {self._names[key]: value for key, value in typed.items()}
        params = params | self._fixed | dict.fromkeys(self._context, context)
        return self.function(*[params.pop(name) for name in self._positional], **params)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, self._made_from

    def _typed(self, named: list[Parameter], notes: dict[str, str]) -> type[BaseModel]:
        # Only these parameters' hints are resolved: the others may be imported for checkers alone.
        written = {p.name: Any if p.annotation is p.empty else p.annotation for p in named}
        inner = inspect.unwrap(getattr(self.function, "func", self.function))
        scope = getattr(inner, "__globals__", {})
        hints = get_type_hints(SimpleNamespace(__annotations__=written), scope, include_extras=True)
        fields: dict[str, Any] = {}
        for key, p in zip(self._names, named, strict=True):
            note: dict[str, Any] = {"description": notes[p.name]} if notes.get(p.name) else {}
            hint: Any = Annotated[hints[p.name], Field(alias=p.name, **note)]
            fields[key] = hint, ... if p.default is p.empty else p.default
        config = ConfigDict(json_schema_extra={"additionalProperties": True} if self._open else {})
        return create_model("Arguments", __config__=config, **fields)


def _is_context(parameter: Parameter) -> bool:
    if parameter.annotation in (parameter.empty, Any, "Any"):
        return parameter.name in ("context", "ctx")
    hint = parameter.annotation
    return bool(_CONTEXT.match(str(getattr(hint, "__forward_arg__", hint))))


def _whole(named: list[Parameter], schema: Any) -> str | None:
    """The parameter that takes all arguments as one dict, as in `execute(self, params)`."""
    if len(named) != 1 or named[0].name not in ("params", "arguments", "args", "parameters"):
        return None
    if not isinstance(schema, dict):
        return named[0].name if named[0].annotation in (Parameter.empty, dict, "dict") else None
    return None if named[0].name in schema.get("properties", schema) else named[0].name
