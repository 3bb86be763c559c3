import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from skill_router import SkillRouterError
from skill_router.encoders import DELTAS, choose, delta, hub
from skill_router.encoders.base import unit
from skill_router.encoders.compiled import MAX_TOKENS, Compiled
from tests.encoders.tiny import tiny_model
from tests.ranking.office import DESCRIPTIONS

TEXTS = [
    "Refund order 5521",
    "What will the weather be in Oslo tomorrow afternoon?",
    "create pull request: Open a new pull request in a repository, from a head to a base branch.",
    "Could you find me a quiet hotel near the station, and book a table for two at eight?",
    "yes",
    "List the files in a directory. path: The folder to read. recursive: Whether to descend.",
    "查询上个月华东地区的销售额",
    "Verschieb meinen Termin auf Montag",
    *DESCRIPTIONS.values(),
]


def cosine(ours, reference):
    return float(np.vecdot(unit(ours), unit(reference)).mean())


def test_int8_agrees_with_sentence_transformers():
    reference = SentenceTransformer(hub.ENGLISH).encode(TEXTS)
    assert cosine(Compiled(hub.ENGLISH).embed(TEXTS), reference) >= 0.99


@pytest.mark.parametrize("at", [0, 1], ids=["english", "multilingual"])
def test_the_tuned_encoders_agree_with_it_too(at):
    encoder = choose(None)[at]
    reference, changes = SentenceTransformer(encoder.model), delta.read(encoder.delta)
    weights = {k: v.numpy() for k, v in reference[0].auto_model.state_dict().items()}
    merged = {k: torch.tensor(v) for k, v in delta.merged(weights, changes).items() if k in weights}
    bare = reference.encode(TEXTS)
    reference[0].auto_model.load_state_dict(merged)
    assert cosine(encoder.embed(TEXTS), reference.encode(TEXTS)) >= 0.99
    assert cosine(encoder.embed(TEXTS), bare) < 0.99


def test_the_shipped_deltas_fit_in_three_megabytes():
    assert sum(file.stat().st_size for file in DELTAS.iterdir()) <= 3_000_000


def test_a_vector_does_not_depend_on_its_neighbours():
    encoder = choose(None).main
    together = [reading.vectors for reading in encoder.read_all(TEXTS)]
    assert np.array_equal(together, [encoder.read(text).vectors for text in TEXTS])


def test_a_long_text_keeps_its_start_and_its_end():
    encoder = choose(None).main
    ids = encoder.read(f"giraffe {'word ' * 500} volcano").ids.tolist()
    assert len(ids) == MAX_TOKENS
    assert {*encoder.read("giraffe volcano").ids.tolist()} < {*ids}


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_a_local_folder_compiles(tmp_path, monkeypatch, pooling):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "缓存 folder"))
    folder = tiny_model(tmp_path / "model", pooling)
    reference = SentenceTransformer(str(folder)).encode(TEXTS)
    assert cosine(Compiled(str(folder)).embed(TEXTS), reference) >= 0.99


def test_another_architecture_names_the_backend_that_runs_it(tmp_path):
    folder = tiny_model(tmp_path, "max")
    with pytest.raises(SkillRouterError, match="sentence-transformers:"):
        Compiled(str(folder)).embed(["x"])


def test_changed_weights_change_the_key(tmp_path):
    first = Compiled(str(tiny_model(tmp_path, seed=1))).key
    assert Compiled(str(tiny_model(tmp_path, seed=2))).key != first


def test_processes_that_start_together_share_one_compiled_model(tmp_path):
    folder, cache = tiny_model(tmp_path / "model"), tmp_path / "cache"
    code = (
        "import sys; from skill_router.encoders import choose;"
        f"print(choose({str(folder)!r}).main.embed(['hello']).tolist(), 'torch' in sys.modules)"
    )
    env = os.environ | {"SKILL_ROUTER_CACHE": str(cache)}
    run = [sys.executable, "-c", code]
    children = [subprocess.Popen(run, env=env, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    (output,) = {child.communicate()[0] for child in children}
    assert output.endswith("]] False\n")
    assert len([path for path in (cache / "encoders").iterdir() if path.is_dir()]) == 1


def test_a_cached_model_needs_no_hub():
    choose(None).main.folder()
    code = (
        "import sys; from skill_router import Router;"
        "print(Router([{'name': 'get_weather'}]).route('will it rain').names,"
        "{'huggingface_hub', 'torch', 'onnx'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == "['get_weather'] set()\n"
    )


def test_a_missing_model_and_a_damaged_one_name_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("SKILL_ROUTER_CACHE", str(tmp_path / "cache"))
    folder = tiny_model(tmp_path / "model")
    (Compiled(str(folder)).folder() / "model.onnx").write_text(json.dumps("torn"))
    with pytest.raises(SkillRouterError, match="Delete that folder"):
        Compiled(str(folder)).embed(["x"])
    shutil.rmtree(folder)
    with pytest.raises(SkillRouterError, match="local folder"):
        Compiled(str(folder)).embed(["x"])
