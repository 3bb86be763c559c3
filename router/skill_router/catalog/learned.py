"""Examples that `learn` drew from a log. Their file lies with the catalog, and loads with it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skill_router.catalog.files import fault, read_data
from skill_router.catalog.model import Skill

FORMAT = 1


def companion(catalog: Path, kind: str) -> Path:
    """`skills/learned.yaml` for a folder, and `tools.learned.yaml` for `tools.json`."""
    if catalog.is_dir():
        return catalog / f"{kind}.yaml"
    module = catalog.name.partition("python:")[2]
    return catalog.with_name(f"{module or catalog.stem}.{kind}.yaml")


def read(path: Path) -> dict[str, Any]:
    """The file's content. `examples` maps each skill's name to a list of texts."""
    data = read_data(path) if path.exists() else None
    if data is None:
        return {"examples": {}}
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        cause = f"this is not a file of learned examples in format {FORMAT}"
        raise fault(f"{path}:1", f"{cause}. Rename it, or upgrade skill-router.")
    if not isinstance(examples := data.get("examples") or {}, dict):
        raise fault(path, "`examples` must map each skill's name to a list. Correct it.")
    for name, texts in examples.items():
        if not isinstance(texts or [], list) or not all(isinstance(t, str) for t in texts or ()):
            raise fault(path, f"the examples of {name!r} must be a list of texts. Quote each one.")
    return data | {"examples": {name: texts or [] for name, texts in examples.items()}}


def taught(skills: Iterable[Skill], catalog: Path) -> Iterable[Skill]:
    """Skills with their learned examples. Those of a skill that is gone are passed over."""
    examples = read(companion(catalog, "learned"))["examples"]
    for skill in skills:
        if texts := examples.get(skill.name):
            joined = tuple(dict.fromkeys([*skill.examples, *texts]))
            skill = skill.model_copy(update={"examples": joined})
        yield skill
