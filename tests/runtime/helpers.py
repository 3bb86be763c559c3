import time

from skill_router import Context, Skill

ANN, BOB = Context("ann", conversation="c"), Context("bob", conversation="c")
OPEN = {"additionalProperties": True}


def tool(name, run=lambda params, context: "ok", **fields):
    return Skill(**{"name": name, "parameters": OPEN, "catalog": "tests", **fields}, run=run)


class Spy(list):
    """A skill's code that keeps its arguments, and returns how often it has run."""

    def __call__(self, params, context):
        self.append(params)
        return len(self)

    def __bool__(self):
        return True


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
