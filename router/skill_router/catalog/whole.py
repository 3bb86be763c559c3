"""What holds across a catalog: one skill a name, aliases that differ, dependencies that end."""

import re
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

from skill_router.catalog.files import Faults, fault
from skill_router.catalog.model import Skill

_PRECEDENCE = ("active", "deprecated", "canary", "standby", "retired")


def united(skills: Iterable[Skill], faults: Faults) -> list[Skill]:
    """One skill a name, in the order given, with its other versions attached."""
    groups: dict[str, list[Skill]] = {}
    for skill in skills:
        groups.setdefault(skill.name, []).append(skill)
    named: dict[str, Skill] = {}
    for name, group in groups.items():
        named[name] = group[0]
        if len(group) > 1:
            with faults:
                named[name] = _versioned(group)
    for skill in named.values():
        if (other := named.get(skill.alias, skill)) is not skill:
            cause = f"{other.name!r} is also the alias of {skill.name!r} at {_at(skill)}"
            faults.append(f"{_at(other)}: {cause}. Rename one.")
    graph = {name: needs for name, skill in named.items() if (needs := dependencies(skill))}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"depends_on goes in a circle: {' -> '.join(cycle)}"
        faults.append(f"{_at(named[cycle[0]])}: {cause}. Remove one of these dependencies.")
    return list(named.values())


def own_credentials(skills: Iterable[Skill], faults: Faults) -> None:
    """OpenAPI documents of one title read the same variables, so they must share a server."""
    servers: dict[str, dict[str, set[str]]] = {}  # by variable, then by file
    for skill in skills:
        if any(getattr(skill.run, "security", ())):
            file = re.sub(r":\d+$", "", skill.source)
            origin = "/".join(skill.run.server.split("/")[:3])
            servers.setdefault(skill.run.server_variable, {}).setdefault(file, set()).add(origin)
    for (first, origins), *others in (files.items() for files in servers.values()):
        for file in (file for file, own in others if own.isdisjoint(origins)):
            cause = f"it has the title of {first} and another server, which would get its keys"
            faults.append(f"{file}: {cause}. Give each its own `info.title`.")


def dependencies(skill: Skill) -> tuple[str, ...]:
    """Those of all its versions."""
    if not skill.versions:
        return skill.depends_on
    return tuple(name for version in (skill, *skill.versions) for name in version.depends_on)


def _versioned(group: list[Skill]) -> Skill:
    group = [v for s in group for v in (s.model_copy(update={"versions": ()}), *s.versions)]
    first, *rest = sorted(group, key=lambda s: (_PRECEDENCE.index(s.status), s.version))
    seen = {first.version: first}
    for skill in rest:
        if (twin := seen.setdefault(skill.version, skill)) is not skill or skill.status == "active":
            raise fault(
                _at(skill),
                f"skill {skill.name!r} is also defined at {_at(first if twin is skill else twin)}. "
                "Rename one, or give each a `version`, and all but one `status: canary`.",
            )
    if sum(skill.share for skill in rest if skill.status == "canary") > 1:
        raise fault(_at(first), f"the canaries of {first.name!r} share over 100%. Lower one.")
    return first.model_copy(update={"versions": tuple(rest)})


def _at(skill: Skill) -> str:
    return skill.source or f"Skill({skill.name!r})"
