#!/usr/bin/env python3
"""Check that Hone and ONNX Runtime generate the same tokens: check_greedy.py MODEL.onnx

The model is a decoder with a cache, such as `smollm2` of published_models.py.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import onnxruntime

import hone

PROMPT = [6403, 1980, 253, 655, 28, 665, 436]
TOKENS = 64


def generate(session: Any) -> list[int]:
    ports = {port.name: port.shape for port in session.get_inputs()}
    pasts = [name for name in ports if name.startswith("past_key_values")]
    presents = [name.replace("past_key_values", "present") for name in pasts]
    cache = [np.zeros((1, ports[name][1], 0, ports[name][3]), np.float32) for name in pasts]
    tokens, start = list(PROMPT), 0
    for _ in range(TOKENS):
        feed = {
            "input_ids": np.array([tokens[start:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(start, len(tokens))[None],
        } | dict(zip(pasts, cache, strict=True))
        logits, *cache = session.run(["logits", *presents], {name: feed[name] for name in ports})
        start = len(tokens)
        tokens.append(int(logits[0, -1].argmax()))
    return tokens[len(PROMPT) :]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ours = generate(hone.InferenceSession(sys.argv[1]))
    theirs = generate(onnxruntime.InferenceSession(sys.argv[1]))
    if ours != theirs:
        sys.exit(f"Hone gave {ours}, but ONNX Runtime gave {theirs}")
    print(f"All {TOKENS} tokens are equal; {len(set(ours))} of them are distinct.")
