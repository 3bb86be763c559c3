"""Fit `check`'s overlap rule, and print its weights for feedback/overlap.py.

python -m benchmarks.twins

twins.tsv holds model-written paraphrases of public tools. Those of `livemcp` are only measured on.
Each line of true_twins.txt names `livemcp` tools that a model judged to do the same thing.
"""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import data
from skill_router import Skill
from skill_router.catalog import load
from skill_router.feedback import overlap

HERE = Path(__file__).parent
MEASURED = "suites/livemcp"
KINDS = ("copy", "moved", "rewrite")
FOUND = 0.92  # of the paraphrases that the rule is fitted on
SIZE = 300  # skills of each catalog that it is fitted on


def catalogs():
    """Each catalog's skills, and each twin by its original's name."""
    rows = defaultdict(list)
    with (HERE / "twins.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            rows[row["catalog"]].append(row)
    for name, own in rows.items():
        path = data.folder() / name
        skills = load(path / "tools.jsonl" if path.is_dir() else path)
        twins = {row["original"]: row for row in own}
        kept = (s for at, s in enumerate(skills) if at < SIZE or s.name in twins)
        yield name, skills if name == MEASURED else list(kept), twins


def planted(skills, twins, kind):
    """The catalog with its twins at the end, and the pairs of positions.

    A `copy` keeps its original's parameters and namespace, and one that has `moved` only the
    parameters. A `rewrite` keeps neither. A `version` is a copy named after its original, and an
    `edit` has the original's description, less one word.
    """
    rows, added = {skill.name: at for at, skill in enumerate(skills)}, []
    for name, twin in twins.items():
        original, own = skills[rows[name]], dict.fromkeys(twin["parameters"].split(), "string")
        fields = {
            "name": f"{name}_v2" if kind == "version" else twin["name"],
            "parameters": {"properties": own} if kind == "rewrite" else original.parameters,
            "namespace": original.namespace if kind in ("copy", "version") else "planted",
        }
        words = original.description.split(" ")
        edited = " ".join(words[: len(words) // 2] + words[len(words) // 2 + 1 :])
        edited = edited if len(words) > 3 else original.description[:-2]
        added.append(Skill(description=edited if kind == "edit" else twin["description"], **fields))
    return skills + added, [(rows[name], at) for at, name in enumerate(twins, len(skills))]


def fit():
    """Logistic regression: planted pairs against the near pairs that a catalog already has."""
    kinds, natural = {kind: [] for kind in (*KINDS, "version", "edit")}, []
    for name, skills, twins in catalogs():
        if name != MEASURED:
            natural += (signals for _, signals in overlap.pairs(skills))
            for kind, own in kinds.items():
                whole, pairs = planted(skills, twins, kind)
                found = dict(overlap.pairs(whole))
                own += (found[pair] for pair in pairs if pair in found)
    paraphrases = [signals for kind in KINDS for signals in kinds[kind]]
    # Rewrites count twice, or equal parameters would outweigh all else.
    positive = paraphrases + kinds["rewrite"] + kinds["version"] + kinds["edit"]
    x = np.array([[*signals, 1] for signals in positive + natural])
    twin = np.arange(len(x)) < len(positive)
    share = np.where(twin, 1 / len(positive), 1 / len(natural))
    weights, ridge = np.zeros(x.shape[1]), 1e-4
    for _ in range(20):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * share * p * (1 - p)) @ x + ridge * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (share * (p - twin)) + ridge * weights)
    weights = weights[:-1].round(1)
    print(f"WEIGHTS = {tuple(weights.tolist())}")
    print(f"THRESHOLD = {np.quantile(paraphrases @ weights, 1 - FOUND):.2f}")


def measured(spare):
    """The rows of a table. With `spare`, of the catalogs that the rule was fitted on."""
    groups = [set(line.split()) for line in (HERE / "true_twins.txt").read_text().splitlines()]

    def alike(name):
        return next((group for group in groups if name in group), {name})

    yield "Catalog", *(f"Found: {kind}" for kind in KINDS), "Tools reported", "True twins aside"
    for name, skills, twins in catalogs():
        if (name == MEASURED) != spare:
            caught = []
            for whole, pairs in (planted(skills, twins, kind) for kind in KINDS):
                found = [set(finding.skills) for finding in overlap.find(whole)]
                count = sum(
                    any({same, whole[b].name} in found for same in alike(whole[a].name))
                    for a, b in pairs
                )
                caught.append(f"{count} of {len(pairs)}")
            reported = [set(finding.skills) for finding in overlap.find(skills)]
            false = [pair for pair in reported if not any(pair <= group for group in groups)]
            shares = (f"{len(set().union(*own)) / len(skills):.1%}" for own in (reported, false))
            yield f"`{Path(name).stem}`", *caught, *shares


if __name__ == "__main__":
    fit()
