"""Writes the models of generation.py, each for ONNX Runtime GenAI and for llama.cpp.

    language_models.py OUTPUT_FOLDER NAME...

Both files have 4-bit weights in blocks of 32, and one table for the embedding and the last product.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from published_models import SMOLLM, genai


def save_seeded_llama(folder: str) -> None:
    """A billion parameters, around the vocabulary of SmolLM2."""
    config = transformers.AutoConfig.from_pretrained(
        SMOLLM,
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=20,
        num_attention_heads=32,
        num_key_value_heads=4,
        head_dim=64,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(
        folder
    )
    transformers.AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(folder)


def write_gguf(model: Any, path: Path) -> None:
    """It serves for timing only: it has no tokenizer, and its heads are not permuted."""
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    sizes = {
        "vocab_size": config.vocab_size,
        "context_length": config.max_position_embeddings,
        "block_count": config.num_hidden_layers,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
    }
    for key, size in sizes.items():
        writer.add_uint32(f"llama.{key}", size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_tokenizer_model("none")
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType["Q4_0" if weight.ndim == 2 else "F32"]
        stored = gguf.quantize(weight.detach().float().numpy(), kind)
        writer.add_tensor(renamed[name.removesuffix(".weight")] + ".weight", stored, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as seeded:
        source = {"smollm2_int4": SMOLLM, "llama_1b_int4": seeded}[folder.name]
        if source == seeded:
            save_seeded_llama(seeded)
        if not (folder / "genai_config.json").exists():
            genai(source)(folder / "model.onnx")
        write_gguf(transformers.AutoModelForCausalLM.from_pretrained(source), folder / "draft.gguf")
    (folder / "draft.gguf").rename(folder / "model.gguf")


if __name__ == "__main__":
    for folder in (Path(sys.argv[1], name) for name in sys.argv[2:]):
        if not (folder / "model.gguf").exists():
            folder.mkdir(parents=True, exist_ok=True)
            write(folder)
