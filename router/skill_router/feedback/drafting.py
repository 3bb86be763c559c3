"""Have a model draft cases for a catalog that has none."""

import json
import logging
import re
from collections.abc import Callable, Iterable
from functools import partial

from skill_router.catalog import Skill
from skill_router.errors import SkillRouterError
from skill_router.feedback import examples, model
from skill_router.feedback.cases import Case

logger = logging.getLogger("skill_router")

_PROMPT = """\
Write {count} different messages that a user might send to an assistant, each of which needs the \
tool below. The user has never seen the tool: do not name it, and do not reuse its wording. Vary \
length and tone, and include concrete values. Write in the language of the description.
Reply with a JSON array of strings, and nothing else.

{tool}"""
_ARRAY = re.compile(r'\[\s*"')


def draft(
    skills: Iterable[Skill], name: str, count: int, tick: Callable[[], None] = lambda: None
) -> list[Case]:
    """`count` cases a skill, marked as labelled by the model `name`."""
    client = model.client()

    def ask(skill: Skill) -> list[str]:
        tool = json.dumps(skill.tool("anthropic"), ensure_ascii=False)[:6000]
        content = _PROMPT.format(count=count, tool=tool)
        reply = client.chat.completions.create(
            model=name, messages=[{"role": "user", "content": content}]
        )
        return _texts(model.checked(reply).choices[0].message.content or "")

    cases = []
    for skill, texts, error in model.each(ask, [s for s in skills if s.visible(s.roles)]):
        if not texts:
            logger.warning("No case was drafted for %s: %s", skill.name, error or "no list came")
        labelled = partial(
            Case, expected=(skill.name,), roles=skill.roles[:1], labelled_by=f"model:{name}"
        )
        distinct = list({examples.folded(text): text for text in texts or ()}.values())
        for at, text in enumerate(distinct[:count], 1):
            cases.append(labelled(id=f"{skill.name}-{at}", messages=text))
        tick()
    if not cases:
        raise SkillRouterError(f"{name} replied with no list of messages. Try another model.")
    return cases


def _texts(reply: str) -> list[str]:
    """The reply's last list of strings: reasoning, a fence or a remark may surround it."""
    for found in reversed(list(_ARRAY.finditer(reply))):
        try:
            items = json.JSONDecoder().raw_decode(reply, found.start())[0]
        except (ValueError, RecursionError):
            continue
        return [item.strip() for item in items if isinstance(item, str) and item.strip()]
    return []
