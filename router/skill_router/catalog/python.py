"""Skills written in Python: functions, classes and the modules that hold them."""

import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

from skill_router.catalog.fields import field_of, known, make
from skill_router.catalog.files import fault
from skill_router.catalog.model import Skill
from skill_router.catalog.signature import Function, described

T = TypeVar("T", bound=Callable[..., Any])


@overload
def skill(target: T, /, **fields: Any) -> T: ...
@overload
def skill(target: str | None = None, /, **fields: Any) -> Callable[[T], T]: ...
def skill(target: Any = None, /, **fields: Any) -> Any:
    """Mark a function or class as a skill: `@skill`, or `@skill("sales.query", roles=["sales"])`.

    The keywords are the fields of `Skill`. The function is returned as it is, and stays callable.
    """
    if not callable(target):
        return partial(skill, **fields) if target is None else partial(skill, name=target, **fields)
    target.__skill__ = getattr(target, "__dict__", {}).get("__skill__", {}) | fields
    return target


def from_object(target: Any, **local: Any) -> Skill:
    """A function, or a class or instance with `name`, `description` and `execute`."""
    inner: Any = target.func if isinstance(target, partial) else target
    code = getattr(inspect.unwrap(getattr(inner, "execute", inner)), "__code__", None)
    place = f"{code.co_filename}:{code.co_firstlineno}" if code else f"{target!r:.80}"
    fields = known(getattr(inner, "__skill__", {}), place, only=True)
    function, name = target, getattr(inner, "__name__", type(inner).__name__)
    try:
        if hasattr(target, "execute"):
            inner = target() if inspect.isclass(target) else target
            fields = known(_attributes(inner), place) | fields
            function = inner.execute
        elif not callable(target) or inspect.isclass(target):
            raise TypeError("expected a Skill, a tool dict, a function, or a class with execute()")
        description, notes = described(inner.__doc__ or function.__doc__ or "")
        run = Function(function, fields.get("parameters"), notes)
    except (TypeError, NameError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        remedy = "Use JSON types or give `parameters`; pass an instance if a class takes arguments."
        raise fault(place, f"{name} cannot be a skill: {cause}. {remedy}") from error
    fields = {"name": name, "description": description, **fields, "parameters": run.schema}
    if "." in str(fields["name"]):
        fields.setdefault("namespace", fields["name"].rpartition(".")[0])
    return make(fields, place, **{"catalog": code.co_filename if code else "", **local}, run=run)


def _attributes(instance: Any) -> dict[str, Any]:
    """What its class declares, and those of the instance's own attributes that are fields."""
    names = [
        name
        for name in dir(instance)
        if not name.startswith(("_", "model_"))
        and (field_of(name) or isinstance(getattr(type(instance), name, None), _DATA))
    ]
    return {name: value for name in names if not callable(value := getattr(instance, name))}


_DATA = (str, int, float, list, tuple, set, dict)


def members(module: ModuleType) -> list[Any]:
    """The marked functions and the skill classes of a module or package.

    Where there are none, its public functions are meant.
    """
    marked: dict[int, Any] = {}
    plain: dict[int, Any] = {}
    for part in _modules(module):
        public = getattr(part, "__all__", None)
        for name, value in list(vars(part).items()):
            own = f"{getattr(value, '__module__', '')}.".startswith(f"{module.__name__}.")
            shown = name in public if public is not None else own and not name.startswith("_")
            if isinstance(value, Skill) or (shown and _is_class(value)) or _is_marked(value):
                marked[id(value)] = value
            elif shown and inspect.isfunction(value):
                plain[id(value)] = value
    made = {type(value) for value in marked.values()}  # an instance stands for its class
    return [v for v in (marked or plain).values() if not (inspect.isclass(v) and v in made)]


def imported(target: Path | str) -> ModuleType:
    """A module by its dotted name, or by its file, whose folder is then searched for imports."""
    try:
        if isinstance(target, str):
            return import_module(target)
        return _import_file(target.resolve())
    except (Exception, SystemExit) as error:
        raise fault(target, f"importing it failed: {error!r}. Correct it and retry.") from error


def _import_file(path: Path) -> ModuleType:
    home = path.parent if path.stem == "__init__" else path
    name = home.stem
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    if name in sys.modules or name in sys.stdlib_module_names or not name.isidentifier():
        name = f"_catalog_{abs(hash(path))}"
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    if str(home.parent) not in sys.path:
        sys.path.append(str(home.parent))
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _modules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for found in pkgutil.iter_modules(getattr(module, "__path__", ())):
        if not found.name.startswith("_"):
            yield from _modules(imported(f"{module.__name__}.{found.name}"))


def _is_marked(value: Any) -> bool:
    return isinstance(inspect.getattr_static(value, "__skill__", None), dict)


def _is_class(value: Any) -> bool:
    has = partial(inspect.getattr_static, value, default=None)
    return bool(has("execute") and has("name")) and not inspect.isabstract(value)
