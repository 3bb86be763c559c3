"""What examples, `learn` and `tune` add to recall, and how well `check` finds twins.

python -m benchmarks.feedback [examples] [learn] [tune] [twins] [--spare]

`--spare` scores on cases outside the scoring sample: the only ones on which to choose a setting.
"""

import argparse
import random
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks import data
from benchmarks.report import table
from skill_router import Router
from skill_router.catalog import learned
from skill_router.feedback import cases, evaluation, history, learning, tuning
from skill_router.state import CallLog

SUITE = "toole_single"
TURNS = 2000
MIXES = 3


def parted(spare):
    """Queries to learn from, by skill, and the cases to score."""
    pool = cases.parse(data.spare(SUITE))
    random.Random(0).shuffle(pool)
    scored, pool = (pool[:1000], pool[1000:]) if spare else (cases.parse(data.sample(SUITE)), pool)
    known, by_skill = {case.query for case in scored}, defaultdict(list)
    for case in pool:
        if case.query not in known:
            by_skill[case.expected[0]].append(case)
    return by_skill, scored


def hits(routers, scored):
    """Each router's recall of each case. A case goes to all in turn, so it is encoded once."""

    def recalls(case):
        return [evaluation.recall(case, evaluation.route(r, case, 5).names) for r in routers]

    return list(zip(*evaluation.on_every_core(recalls, scored), strict=True))


def examples(spare):
    """Each half has the examples in turn, so every case counts once on each side."""
    skills, (pool, scored) = data.skills(SUITE), parted(spare)

    def given(count, names):
        own = {name: tuple(case.query for case in pool[name][:count]) for name in names}
        return Router(s.model_copy(update={"examples": own.get(s.name, ())}) for s in skills)

    names = [skill.name for skill in skills]
    half = set(random.Random(0).sample(names, len(names) // 2))
    counts = 0, 1, 3, 10
    routers = [given(10, half), given(10, set(names) - half), *(given(n, names) for n in counts)]
    runs = hits(routers, scored)
    sides = [int(case.expected[0] not in half) for case in scored]
    found = {f"{count} a skill": run for count, run in zip(counts, runs[2:], strict=True)}
    found["10 on half the skills: that half"] = [runs[s][at] for at, s in enumerate(sides)]
    found["10 on half the skills: the other"] = [runs[1 - s][at] for at, s in enumerate(sides)]
    base = fmean(found["0 a skill"])
    rows = ([k, f"{fmean(own):.3f}", f"{fmean(own) - base:+.3f}"] for k, own in found.items())
    return table(["Examples", "Recall@5", "Change"], rows)


def learn(spare):
    """Use follows Zipf's law over three quarters of the skills. Nobody uses the rest."""
    skills, (pool, scored) = data.skills(SUITE), parted(spare)
    for own in pool.values():  # more new queries, since a few skills carry most of the weight
        scored += own[: len(own) // 4]
        del own[: len(own) // 4]
    router, mixes, shares = Router(skills), [], (1.0, 0.5)
    names = sorted({case.expected[0] for case in scored if pool[case.expected[0]]})
    weights = [1 / rank for rank in range(1, len(names) * 3 // 4 + 1)]
    offered = cache(lambda query: router.route(query).names)
    routers = [router]
    for rng in map(random.Random, range(MIXES)):
        order = rng.sample(names, len(names))
        mixes.append((used := order[: len(weights)], order[len(weights) :]))
        asked = [rng.choice(pool[name]) for name in rng.choices(used, weights, k=TURNS)]
        turns = [(case, offered(case.query), rng.random()) for case in asked]
        routers += (_replay(router, turns, share) for share in shares)
    before, *afters = (_by_skill(scored, own) for own in hits(routers, scored))
    rows = []
    for at, share in enumerate(shares):
        runs = [
            [fmean([1 - run[n] for n in used], weights) for run in (before, after)]
            + [fmean(run[n] for n in unused) for run in (before, after)]
            for (used, unused), after in zip(mixes, afters[at :: len(shares)], strict=True)
        ]
        old, new, idle_old, idle_new = map(fmean, zip(*runs, strict=True))
        figures = f"{old:.3f}", f"{new:.3f}", f"{1 - new / old:.0%}"
        rows.append([f"{share:.0%}", *figures, f"{idle_old:.3f} → {idle_new:.3f}"])
    head = "Misses that search recovers", "Miss rate before", "After", "Misses removed"
    return table([*head, "Recall of unused skills"], rows)


def _replay(router, turns, recovered):
    """Log each turn as an agent would, learn from the log, and load what was learned."""
    with TemporaryDirectory() as folder:
        log = CallLog(Path(folder, "calls.jsonl"))
        for at, (case, offered, luck) in enumerate(turns):
            (name,), talk = case.expected, {"conversation": str(at)}
            log.write("route", query=case.query, offered=offered, **talk)
            if name not in offered:
                if luck >= recovered:
                    continue
                log.write("search", query=name, found=[name], **talk)
            log.write("call", skill=name, status="success", **talk)
        lessons = learning.Lessons(learned.companion(Path(folder), "learned"))
        learning.learn(router, history.Turns(history.events([log.path])), lessons)
        lessons.save()
        return Router(learned.taught(router.skills.values(), Path(folder)))


def _by_skill(scored, shares):
    own = defaultdict(list)
    for case, share in zip(scored, shares, strict=True):
        own[case.expected[0]].append(share)
    return {name: fmean(values) for name, values in own.items()}


def tune(spare):
    skills, (pool, scored) = data.skills(SUITE), parted(spare)
    given = [case for own in pool.values() for case in own[:10]]
    with TemporaryDirectory() as out:
        start = time.perf_counter()
        kept = tuning.tune(Router(skills), given, Path(out)).kept
        seconds = time.perf_counter() - start
        routers = Router(skills), Router(skills, encoder=out if kept else None)
        recalls = map(fmean, hits(routers, scored))
    figures = f"{len(given):,}", *(f"{recall:.3f}" for recall in recalls), f"{seconds:.0f}"
    return table(["Cases", "Recall@5 before", "After", "Seconds"], [figures])


def twins(spare):
    from benchmarks import twins

    head, *rows = twins.measured(spare)
    return table(head, rows)


def main():
    parts = {part.__name__: part for part in (examples, learn, tune, twins)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--spare", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"unknown part {min(unknown)}")
    for name in args.parts or parts:
        print(parts[name](args.spare), flush=True)


if __name__ == "__main__":
    main()
