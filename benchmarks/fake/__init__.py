"""A strict stand-in for OpenAI and Anthropic on loopback, for tests and benchmarks.

It refuses what the vendors are documented or reported to refuse, and prices the prompt cache.

    with FakeProvider() as fake:
        fake.script(call("get_weather", city="Oslo"), "It is cold.")
        fake.openai().chat.completions.create(model="gpt-4.1", messages=..., tools=...)
        fake.requests[-1].visible    # the tools that the model could call
"""

from benchmarks.fake.agent import Agent
from benchmarks.fake.prompt import Call, call
from benchmarks.fake.server import Failure, FakeProvider, Request

__all__ = ["Agent", "Call", "Failure", "FakeProvider", "Request", "call"]
