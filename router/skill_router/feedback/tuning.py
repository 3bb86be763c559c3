"""Train the encoders' deltas on a team's own cases, and judge them on cases held out."""

import hashlib
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skill_router import encoders
from skill_router.encoders import cache, delta
from skill_router.encoders.compiled import Compiled
from skill_router.errors import SkillRouterError
from skill_router.feedback import evaluation, examples
from skill_router.feedback.cases import Case
from skill_router.feedback.evaluation import Scores
from skill_router.ranking import conversation
from skill_router.ranking.options import K
from skill_router.ranking.query import Query
from skill_router.ranking.rank import reader
from skill_router.router import Router

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

LEAST = 40  # cases and examples in all
HELD_OUT = 4  # one in this many
_LEAST_EACH = 16  # for one encoder
_PASSES = 4
_RATE = 5e-4


class Tuned(NamedTuple):
    trained_on: int
    before: Scores
    after: Scores
    kept: bool


def split(cases: Sequence[Case]) -> tuple[list[Case], list[Case]]:
    """For training, and held out. Cases that open alike stay together, in this run and the next."""
    parts: tuple[list[Case], list[Case]] = [], []
    for case in {case.key: case for case in cases if case.expected}.values():
        opening = examples.folded(conversation.read(case.messages)[0].text)
        digest = hashlib.sha256(opening.encode(errors="replace")).digest()
        parts[digest[0] % HELD_OUT == 0].append(case)
    return parts


def tune(
    router: Router,
    cases: Sequence[Case],
    out: Path,
    k: K = 5,
    steps: int | None = None,
    progress: Progress = lambda label, total: nullcontext(lambda: None),
) -> Tuned:
    """Write deltas to `out` if they beat both the shipped ones and those already there."""
    taught, held = split([*cases, *examples.as_cases(router.skills)])
    if len(taught) + len(held) < LEAST or not (taught and held):
        raise SkillRouterError(
            f"There are {len(taught) + len(held)} labelled cases and examples, and tuning needs "
            f"{LEAST}. Write more, or get them from `report --export` or `learn`."
        )
    if out.exists() and not out.is_dir():
        raise SkillRouterError(f"{out} is a file. Name a folder for --out.")
    skills = examples.without(router.skills.values(), held)

    def judged(encoder: Path | None) -> Scores:
        return evaluation.score(held, evaluation.offered(Router(skills, encoder=encoder), held, k))

    with TemporaryDirectory() as folder:
        _train(Router(skills), taught, Path(folder), steps, progress)
        after = judged(Path(folder))
        rivals = [None, out] if any((out / f.name).exists() for f in _shipped()) else [None]
        before = max(map(judged, rivals))
        if after.recall.value <= before.recall.value:
            _forget(Path(folder), rivals)
            return Tuned(len(taught), before, after, False)
        try:
            out.mkdir(parents=True, exist_ok=True)
            for shipped in _shipped():  # both, so that the folder is what was judged
                new = Path(folder, shipped.name)
                shutil.copyfile(new if new.exists() else shipped, draft := out / f".{shipped.name}")
                draft.replace(out / shipped.name)
        except OSError as error:
            raise SkillRouterError(f"{out} cannot be written: {error.strerror}.") from error
    return Tuned(len(taught), before, after, True)


def _forget(loser: Path, rivals: Sequence[Path | None]) -> None:
    """Take a delta's compiled model and vectors out of the cache, as nothing will use them."""
    used = {encoder for rival in rivals for encoder in encoders.choose(rival)}
    for encoder in filter(None, set(encoders.choose(loser)) - used):
        shutil.rmtree(cache.folder() / "encoders" / encoder.key, ignore_errors=True)
        for file in cache.folder().glob(f"*/{encoder.key}.*"):
            with suppress(OSError):
                file.unlink()


def _shipped() -> list[Path]:
    return sorted(encoders.DELTAS.glob("*.safetensors"))


def _train(
    router: Router,
    cases: Sequence[Case],
    folder: Path,
    steps: int | None,
    progress: Progress,
) -> None:
    """Each encoder learns from the cases that it would read."""
    from skill_router.feedback import training

    index, pairs = router.index, defaultdict(list)
    for case in cases:
        query = Query.of(conversation.read(case.messages))
        said = " ".join([query.text, *(turn.text for turn in query.earlier[:2])])
        pairs[reader(index, query)].append((said, [index.rows[name] for name in case.expected]))
    largest = max(map(len, pairs.values()))
    for encoder, own in pairs.items():
        if (
            isinstance(encoder, Compiled)
            and encoder.delta
            and len(own) >= min(_LEAST_EACH, largest)
        ):
            count = steps or min(max(_PASSES * len(own) // training.BATCH, 20), 600)
            sources, start = [training.Source(list(index.skills), own)], delta.read(encoder.delta)
            with progress(f"Training the {encoder.delta.stem} encoder", count) as tick:
                trained = training.train(
                    encoder.model, sources, count, start=start, rate=_RATE, on_step=lambda _: tick()
                )
            delta.write(trained, folder / encoder.delta.name)
