"""Time each command, public call and kind of turn, by the catalog's size and language."""

import argparse
import os
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fake import FakeProvider
from benchmarks.interfaces import calls, commands, turns, workload
from benchmarks.report import table

PARTS = {"commands": commands, "calls": calls, "turns": turns}

parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
parser.add_argument("--sizes", nargs="+", type=int, default=[10, 500, 5000])
parser.add_argument(
    "--languages", nargs="+", choices=workload.LANGUAGES, default=[*workload.LANGUAGES]
)
args = parser.parse_args()

columns = [*product(args.languages, args.sizes)]
found = {part: defaultdict(list) for part in args.parts}
with FakeProvider() as fake, TemporaryDirectory() as root:
    url = f"{fake.url}/v1"
    os.environ |= {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "ANTHROPIC_BASE_URL": fake.url}
    os.environ |= {"OPENAI_API_KEY": "fake", "ANTHROPIC_API_KEY": "fake"}
    for language, size in columns:
        load = workload.make(Path(root, f"{language}{size}"), size, language)
        fake.model = lambda request, load=load: load.answer(len(fake.requests))
        for part in args.parts:
            for label, figure in PARTS[part].measure(load):
                assert not fake.refused, fake.refused[0]
                fake.requests.clear()
                found[part][label].append(figure)
                print(f"{language}, {size:,} skills: {label}: {figure}", file=sys.stderr)
for part, rows in found.items():
    head = [PARTS[part].TITLE, *(f"{language} {size:,}" for language, size in columns)]
    print(table(head, ([label, *figures] for label, figures in rows.items())))
