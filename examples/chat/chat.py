#!/usr/bin/env python3
"""Chat with a language model in 4 bits. The first run builds, tunes and compiles it."""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import hone

# A long message goes in pieces, since each of its tokens gets a row of logits.
PIECE = 128


class Chat:
    def __init__(self, folder: Path) -> None:
        self.model = hone.load(folder / "model.so")
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.start, self.end = map(self.tokenizer.token_to_id, ["<|im_start|>", "<|im_end|>"])
        if self.start is None or self.end is None:
            raise SystemExit(f"the model in {folder} does not mark turns with <|im_start|>")
        self.tokenizer.encode_special_tokens = True  # What the user types stays text.
        config = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        empty = np.zeros((1, config["num_key_value_heads"], 0, config["head_size"]), np.float32)
        self.cache = {port.name: empty for port in self.model.inputs if "past" in port.name}
        self.length = 0

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def feed(self, tokens: list[int]) -> int:
        """Append tokens to the conversation, and return the likeliest next one."""
        for first in range(0, len(tokens), PIECE):
            piece = tokens[first : first + PIECE]
            mask = np.ones((1, self.length + len(piece)), np.int64)
            outputs = self.model.run({"input_ids": [piece], "attention_mask": mask} | self.cache)
            # Fed back, each of these grows where it lies.
            for name in self.cache:
                self.cache[name] = outputs[name.replace("past_key_values", "present")]
            self.length += len(piece)
        return int(outputs["logits"][0, -1].argmax())

    def reply(self, message: str, most_tokens: int) -> Iterator[str]:
        newline, text = self.encode("\n"), DecodeStream(skip_special_tokens=True)
        question = [self.start, *self.encode(f"user\n{message}"), self.end, *newline]
        token = self.feed([*question, self.start, *self.encode("assistant\n")])
        for _ in range(most_tokens):
            if token == self.end:
                break
            yield text.step(self.tokenizer, token) or ""
            token = self.feed([token])
        self.feed([self.end, *newline])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the model is kept")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--time", default="60s", help="how long to tune")
    parser.add_argument("--most-tokens", type=int, default=256, help="in one reply")
    options = parser.parse_args()
    folder = options.folder
    if not (folder / "genai_config.json").exists():
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", options.model]
        flags = ["-p", "int4", "-e", "cpu", "-o", folder, "-c", folder / "download"]
        subprocess.run([*builder, *flags, "--extra_options", "hf_token=false"], check=True)
    if not (folder / "model.so").exists():
        sizes: dict[str, int | set[int]] = {"batch_size": 1, "sequence_length": {1, PIECE}}
        model, library = folder / "model.onnx", folder / "model.so"
        hone.tune(model, time=options.time, dims=sizes, db=folder / "tuning-db", output=library)

    chat = Chat(folder)
    print("> ", end="", flush=True)
    for line in sys.stdin:
        for text in chat.reply(line.strip(), options.most_tokens):
            print(text, end="", flush=True)
        print("\n> ", end="", flush=True)


if __name__ == "__main__":
    try:
        main()
    except hone.Error as error:
        sys.exit(f"\n{error}")
