"""One text generator in a process of its own, for generation.py.

    generator.py hone|genai|llama.cpp FOLDER LIBRARY THREADS

Each line that it reads is a command and a length, which it answers with a number once its threads
sleep.

    prompt N   the seconds for each token of a prompt of that length
    decode N   the seconds for each token that is generated after such a prompt
    memory N   its peak memory in MB so far, after such a prompt and some decoding
"""

from __future__ import annotations

import json
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from engine import peak_megabytes, wait_until_idle

ROOM = 2304
PIECE = 100  # of a prompt that is not timed; the logits of a long one would outweigh the model
STEPS = 24


class Generator(Protocol):
    def feed(self, tokens: list[int]) -> int:
        """Append the tokens, and return the likeliest next one."""

    def rewind(self, length: int) -> None:
        """Forget the tokens after the first `length`."""


class Hone:
    def __init__(self, folder: Path, library: Path, threads: int) -> None:
        import hone

        self.model = hone.load(library, threads=threads)
        config = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        empty = np.zeros((1, config["num_key_value_heads"], 0, config["head_size"]), np.float32)
        self.pasts = [port.name for port in self.model.inputs if port.name.startswith("past")]
        self.presents = [name.replace("past_key_values", "present") for name in self.pasts]
        self.inputs: dict[str, Any] = dict.fromkeys(self.pasts, empty)
        self.length = 0

    def feed(self, tokens: list[int]) -> int:
        self.length += len(tokens)
        self.inputs["input_ids"] = np.array([tokens])
        self.inputs["attention_mask"] = np.ones((1, self.length), np.int64)
        outputs = self.model.run(self.inputs)
        self.inputs.update(zip(self.pasts, map(outputs.get, self.presents), strict=True))
        return int(outputs["logits"][0, -1].argmax())

    def rewind(self, length: int) -> None:
        self.length = length
        self.inputs.update({name: self.inputs[name][:, :, :length] for name in self.pasts})


class GenAi:
    def __init__(self, folder: Path, _library: Path, threads: int) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(str(folder))
        session = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": session}}))
        self.model = genai.Model(config)
        parameters = genai.GeneratorParams(self.model)
        parameters.set_search_options(max_length=ROOM)
        self.generator = genai.Generator(self.model, parameters)

    def feed(self, tokens: list[int]) -> int:
        self.generator.append_tokens(np.array(tokens, np.int32))
        return int(self.generator.get_logits().argmax())

    def rewind(self, length: int) -> None:
        self.generator.rewind_to(length)


class LlamaCpp:
    """Unlike the ONNX model, it finds the logits of a prompt's last token alone."""

    def __init__(self, folder: Path, _library: Path, threads: int) -> None:
        import llama_cpp as api

        logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
        self.api = api
        api.llama_backend_init()
        file = str(folder / "model.gguf").encode()
        model = api.llama_model_load_from_file(file, api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx = ROOM
        settings.n_threads = settings.n_threads_batch = threads
        self.context = api.llama_init_from_model(model, settings)
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def feed(self, tokens: list[int]) -> int:
        given = (self.api.llama_token * len(tokens))(*tokens)
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(given, len(tokens))):
            raise SystemExit("llama.cpp failed to decode")
        logits = self.api.llama_get_logits_ith(self.context, -1)
        return int(np.ctypeslib.as_array(logits, (self.vocabulary,)).argmax())

    def rewind(self, length: int) -> None:
        self.api.llama_memory_seq_rm(self.api.llama_get_memory(self.context), 0, length, -1)


GENERATORS: dict[str, Callable[[Path, Path, int], Generator]] = {
    "hone": Hone,
    "genai": GenAi,
    "llama.cpp": LlamaCpp,
}
TOKENS: list[int] = np.random.default_rng(0).integers(100, 30000, ROOM).tolist()


class Conversation:
    """Feeds every generator the same tokens, whatever it predicts."""

    def __init__(self, generator: Generator) -> None:
        self.generator, self.length = generator, 0

    def seek(self, length: int) -> None:
        if self.length > length:
            self.generator.rewind(length)
            self.length = length
        while self.length < length:
            self.seconds_for(min(PIECE, length - self.length))

    def seconds_for(self, count: int) -> float:
        start = time.perf_counter()
        self.generator.feed(TOKENS[self.length : self.length + count])
        self.length += count
        return time.perf_counter() - start

    def prompt(self, length: int) -> float:
        self.seek(0)
        return self.seconds_for(length) / length

    def decode(self, length: int) -> float:
        self.seek(length)
        # The first step wakes the threads, and after a rewind it copies Hone's cache.
        self.seconds_for(1)
        return sum(self.seconds_for(1) for _ in range(STEPS)) / STEPS


def main() -> None:
    name, folder, library, threads = sys.argv[1:]
    before = peak_megabytes()
    conversation = Conversation(GENERATORS[name](Path(folder), Path(library), int(threads)))
    for command, length in map(str.split, sys.stdin):
        seconds = (conversation.prompt if command == "prompt" else conversation.decode)(int(length))
        wait_until_idle()
        print(peak_megabytes() - before if command == "memory" else seconds, flush=True)


if __name__ == "__main__":
    main()
