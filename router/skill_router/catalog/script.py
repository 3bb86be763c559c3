"""A folder's `run.py`, imported when it is first called."""

import builtins
import sys
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any
from uuid import uuid4

_PREFIX = "_skill_"


@dataclass(frozen=True)
class Script:
    """Each folder is a package of its own, so two skills may both have a `helpers.py`."""

    path: Path
    package: str = field(default_factory=lambda: _PREFIX + uuid4().hex, compare=False)

    def __call__(self, params: dict[str, Any], context: Any) -> Any:
        module = import_module(f"{self._mounted()}.run")
        if not callable(getattr(module, "run", None)):
            raise TypeError("run.py must define run(params, context)")
        if getattr(getattr(module.run, "__code__", None), "co_argcount", 2) == 1:
            return module.run(params)
        return module.run(params, context)

    def _mounted(self) -> str:
        if self.package not in sys.modules:
            spec = ModuleSpec(self.package, None, origin=str(self.path), is_package=True)
            spec.submodule_search_locations = [str(self.path.parent)]
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(0, _Finder)
            sys.modules.setdefault(self.package, module_from_spec(spec))
        return self.package


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if not package.startswith(_PREFIX) or not rest:
            return None
        if rest == "run":  # in whatever letter case the file was saved
            script = sys.modules[package].__spec__.origin  # type: ignore[union-attr]
            return spec_from_file_location(name, script, loader=_Loader(name, str(script)))
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    """Lets `import helpers` find the skill's own module, without touching `sys.path`."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)  # no __pycache__

    def exec_module(self, module: ModuleType) -> None:
        package = self.name.partition(".")[0]
        folder = Path(sys.modules[package].__path__[0])

        def own_first(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> ModuleType:
            top = name.partition(".")[0]
            if not level and ((folder / f"{top}.py").exists() or any((folder / top).glob("*.py"))):
                return builtins.__import__(name, {"__package__": package}, None, fromlist, 1)
            return builtins.__import__(name, globals, locals, fromlist, level)

        vars(module)["__builtins__"] = {**vars(builtins), "__import__": own_first}
        super().exec_module(module)
