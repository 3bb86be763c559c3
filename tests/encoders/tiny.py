"""A real sentence-transformers model, small enough to make in a test."""

import string
import tempfile
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from transformers import BertConfig, BertModel, BertTokenizer


def tiny_model(folder: Path, pooling: str = "mean", seed: int = 0) -> Path:
    torch.manual_seed(seed)
    letters = string.ascii_lowercase + string.digits
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    with tempfile.TemporaryDirectory() as bare:
        BertModel(BertConfig(vocab_size=len(words), num_hidden_layers=2, **sizes)).save_pretrained(
            bare
        )
        BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(bare)
        SentenceTransformer(modules=[Transformer(bare), Pooling(32, pooling)]).save(str(folder))
    return folder
