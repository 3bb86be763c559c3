"""Public calls that are no turn of a conversation, in a process whose models are loaded."""

from collections.abc import Iterator
from itertools import count, cycle
from statistics import median
from time import perf_counter

from benchmarks.deploy import build
from benchmarks.interfaces.workload import CALLED, Workload
from skill_router import Executor, Router, wrap

TITLE = "Call (ms)"


def measure(load: Workload) -> Iterator[tuple[str, str]]:
    from openai import OpenAI

    build(load.catalog, load.index)
    router, query = Router.from_path(load.index), load.queries[0]
    chat = wrap(OpenAI(), router).chat.completions
    executor = Executor(router, catalog=load.catalog, store="memory")
    route, followed = router.route(query), Router.from_path(load.catalog)
    tools = [skill.tool("chat") for skill in router.skills.values()]
    tags = count()

    def unseen() -> list[dict]:
        """As a replica gets a conversation that another has served so far."""
        said = [text for at in range(40) for text in (load.queries[at], load.answer(at))]
        roles, tag = cycle(["user", "assistant"]), next(tags)
        return [{"role": next(roles), "content": f"{text} {tag}"} for text in said[:-1]]

    calls = {
        "`Router(tools)`, to its first route": lambda: Router(tools).route(query),
        "`from_path` of a catalog, likewise": lambda: Router.from_path(load.catalog).route(query),
        "`from_path` of an index, likewise": lambda: Router.from_path(load.index).route(query),
        "`reload`, one skill changed": lambda: (load.edit(), followed.reload()),
        "`route.tools`": route.tools,
        "`Executor.call`": lambda: executor.call(CALLED, {}),
        "`route`, 40 turns never seen": lambda: router.route(unseen()),
        "`wrap`, likewise": lambda: chat.create(model="gpt-4.1", messages=unseen()),
    }
    assert executor.call(CALLED, {}).ok
    for label, call in calls.items():
        taken = []
        for _ in range(6):
            start = perf_counter()
            call()
            taken.append(1000 * (perf_counter() - start))
        yield label, f"{(ms := median(taken[1:])):,.{2 if ms < 1 else 0}f}"
