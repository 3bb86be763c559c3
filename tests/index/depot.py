"""A small catalog on disk, and the commands that deploy it."""

import json
import time

from typer.testing import CliRunner

from skill_router import Router, SkillRouterError
from skill_router.cli import app
from skill_router.index.folder import Folder

TOOLS = {
    "get_weather": "Get the weather forecast for a city.",
    "send_email": "Send an email to a recipient.",
    "orders.refund": "Refund a customer's order.",
}
QUERIES = ["weather in Oslo", "send an email to Ann", "refund my order", "translate this"]


def tools(described=TOOLS, **fields):
    return [{"name": n, "description": d, **fields.get(n, {})} for n, d in described.items()]


def run(*arguments):
    """The exit code and the output of a command, run in this process. JSON comes without stderr."""
    result = CliRunner().invoke(app, [*map(str, arguments)])
    if isinstance(result.exception, SkillRouterError):
        return 2, str(result.exception)
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result.exit_code, result.stdout if "--json" in arguments else result.output


def answers(router, queries=QUERIES, **options):
    return [router.route(query, **options).record(explain=True) for query in queries]


def eventually(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


class Depot:
    def __init__(self, root, encoder="bm25"):
        self.root, self.encoder = root / "技能 目录", encoder
        self.catalog, self.index = self.root / "my tools.json", self.root / "索引 out"
        self.folder = Folder(self.index)
        self.root.mkdir(parents=True)
        self.write(tools())

    def write(self, tools):
        self.catalog.write_text(json.dumps(tools))

    def run_build(self, *options):
        encoder = ["--encoder", self.encoder] if self.encoder else []
        return run("build", self.catalog, "--out", self.index, *encoder, *options)

    def build(self, *options, **added):
        if added:
            self.write(tools(TOOLS | added))
        code, output = self.run_build("--json", *options)
        assert code == 0, output
        return json.loads(output)

    def open(self, **options):
        return Router.from_path(self.index, **options)

    def fresh(self):
        return Router.from_path(self.catalog, encoder=self.encoder)

    def live(self):
        return self.folder.versions / self.folder.live()

    def numbers(self):
        return [int(name.partition("-")[0]) for name in self.folder.names()]
