"""A local entailment model, which tells how likely one sentence is to contradict another.

CTranslate2 runs it in 8 bits. Its own converter needs PyTorch, so the published weights are handed
over here, once, and the result is kept in the cache folder. All of this module's imports are those
of the extra `driftgate[meaning]`.
"""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from ctranslate2 import specs
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, Truncation

from driftgate.core.values import content_id

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_MOST_TOKENS = 256
_CLASSIFIERS = {
    "bert": ("bert.pooler.dense", "classifier"),
    "roberta": ("classifier.dense", "classifier.out_proj"),
    "xlm-roberta": ("classifier.dense", "classifier.out_proj"),
}
"""The kinds of model that can be run, with the names of their last two layers."""


class EntailmentModel:
    """Scores pairs of sentences. Threads may share it."""

    def __init__(self, source: Path, cache: Path) -> None:
        """Load the model in the folder `source`. Raises whatever its libraries raise."""
        files = [(source / name).resolve(strict=True) for name in _FILES]
        identity = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        folder = cache / content_id(repr((identity, ctranslate2.__version__)).encode())
        config = json.loads(files[0].read_bytes())
        labels = {name.lower(): int(at) for at, name in config.get("id2label", {}).items()}
        if "contradiction" not in labels:
            raise ValueError("it has no label `contradiction`, so it is no entailment model")
        self._label = labels["contradiction"]
        self._tokenizer = Tokenizer.from_file(str(files[1])).compile()
        if not folder.exists():
            _convert(config, load_file(files[2]), folder)
        self._encoder = ctranslate2.Encoder(str(folder), intra_threads=1)
        self._head = load_file(folder / "head.safetensors")

    def contradiction(self, premise: str, hypothesis: str) -> float:
        """Return the probability that the hypothesis contradicts the premise."""
        # One pair at a time, so that a score never depends on the others in a batch.
        encoded = self._tokenizer.encode(
            (premise, hypothesis),
            encode_special_tokens=True,
            padding=None,
            truncation=Truncation(_MOST_TOKENS),
        )
        output = self._encoder.forward_batch([encoded.ids], token_type_ids=[encoded.type_ids])
        logits = self._head["weight"] @ np.array(output.pooler_output)[0] + self._head["bias"]
        odds = np.exp(logits - logits.max())
        return float(odds[self._label] / odds.sum())


def download(name: str, revision: str | None) -> Path:
    """Fetch a model from the Hugging Face hub, or find it in the hub's own cache."""
    from huggingface_hub import hf_hub_download

    paths = [hf_hub_download(name, file, revision=revision) for file in _FILES]
    return Path(paths[0]).parent


def _convert(config: Mapping[str, Any], weights: Mapping[str, Any], folder: Path) -> None:
    if (kind := config.get("model_type")) not in _CLASSIFIERS:
        raise ValueError(f"it is a {kind} model, and driftgate runs {', '.join(_CLASSIFIERS)}")
    spec = _specification(config, weights)
    spec.validate()
    spec.optimize("int8")
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        spec.save(str(draft))
        head = {part: weights[f"{_CLASSIFIERS[kind][1]}.{part}"] for part in ("weight", "bias")}
        save_file(head, draft / "head.safetensors")
        with suppress(OSError):  # another run was quicker
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _specification(config: Mapping[str, Any], weights: Mapping[str, Any]) -> Any:
    """Give each weight its place in CTranslate2's encoder."""
    kind = config["model_type"]
    root = "bert" if kind == "bert" else "roberta"

    def linear(part: Any, *names: str) -> None:
        part.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        part.bias = np.concatenate([weights[f"{name}.bias"] for name in names])

    def norm(part: Any, name: str) -> None:
        part.gamma, part.beta = (weights[f"{name}.LayerNorm.{x}"] for x in ("weight", "bias"))

    def embedding(name: str) -> Any:
        return weights[f"{root}.embeddings.{name}_embeddings.weight"]

    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = embedding("word")
    encoder.embeddings[1].weight = embedding("token_type")
    first_position = 0 if kind == "bert" else config["pad_token_id"] + 1
    encoder.position_encodings.encodings = embedding("position")[first_position:]
    norm(encoder.layernorm_embedding, f"{root}.embeddings")
    for number, layer in enumerate(encoder.layer):
        at, attention = f"{root}.encoder.layer.{number}", layer.self_attention
        linear(
            attention.linear[0], *(f"{at}.attention.self.{x}" for x in ("query", "key", "value"))
        )
        linear(attention.linear[1], f"{at}.attention.output.dense")
        norm(attention.layer_norm, f"{at}.attention.output")
        linear(layer.ffn.linear_0, f"{at}.intermediate.dense")
        linear(layer.ffn.linear_1, f"{at}.output.dense")
        norm(layer.ffn.layer_norm, f"{at}.output")
    spec = specs.TransformerEncoderModelSpec(encoder, pooling_layer=True)
    linear(spec.pooler_dense, _CLASSIFIERS[kind][0])
    # The model is given ids, so its tokens need no names.
    spec.register_vocabulary([str(id) for id in range(len(embedding("word")))])
    spec.config.unk_token, spec.config.layer_norm_epsilon = "0", config["layer_norm_eps"]
    return spec
