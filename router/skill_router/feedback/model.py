"""An OpenAI-compatible chat model, asked many things at once."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import openai
from openai.types.chat import ChatCompletion

from skill_router.errors import SkillRouterError
from skill_router.feedback.evaluation import on_every_core

T = TypeVar("T")
R = TypeVar("R")
AT_ONCE = 4
_HOPELESS = (401, 403, 404)
_REMEDY = "Check --model, OPENAI_BASE_URL and OPENAI_API_KEY."


def client() -> openai.OpenAI:
    url, key = os.environ.get("OPENAI_BASE_URL") or None, os.environ.get("OPENAI_API_KEY")
    if not (url or key):
        raise SkillRouterError("--model needs OPENAI_API_KEY, or a server in OPENAI_BASE_URL.")
    return openai.OpenAI(base_url=url, api_key=key or "unused", timeout=120)


def checked(reply: object) -> ChatCompletion:
    """The SDK hands on whatever came with status 200, such as a web page or an error object."""
    if isinstance(reply, ChatCompletion) and reply.choices and reply.choices[0].message:
        return reply
    raise openai.OpenAIError(f"the reply is no chat completion: {reply!r:.200}.")


def each(job: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R | None, str]]:
    """Each item with its result, or with the error that it met. Answers so far are paid for, so
    only a failure before the first answer ends the run."""

    def attempt(item: T) -> tuple[T, R | None, openai.OpenAIError | None]:
        try:
            return item, job(item), None
        except openai.OpenAIError as error:
            return item, None, error

    answered, failure = False, None
    for item, result, error in on_every_core(attempt, items, AT_ONCE):
        answered, failure = answered or not error, error or failure
        unreachable = isinstance(error, openai.APIConnectionError)
        if not answered and (unreachable or getattr(error, "status_code", 0) in _HOPELESS):
            break
        yield item, result, str(error or "")
    if failure and not answered:
        raise SkillRouterError(f"The model did not answer: {failure} {_REMEDY}")
