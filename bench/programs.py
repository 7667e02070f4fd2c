#!/usr/bin/env python3
"""Run programs that others wrote for ONNX Runtime on Hone, with only that module replaced.

Run it with a Python that has Hone's package and requirements-programs.txt. Hone is not tuned, and
starts with an empty cache. It fails unless both engines give the same results. A start is the time
from the program's import to its first result.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from engine import Array, serve_bursts
from report import Row, milliseconds, print_table
from timing import Server, alternate, speed

SENTENCE = "The quick brown fox jumps over the lazy dog."
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# Its words, which must be the same, and its numbers, which must be close.
Result = tuple[list[str], list[float]]
Program = Callable[[], Callable[[], Result]]


def rapidocr() -> Program:
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (720, 240), "white")
    lines = f"{SENTENCE}\nInvoice 4711, total 128.50\nThank you for reading"
    ImageDraw.Draw(page).text((20, 30), lines, "black", ImageFont.load_default(32), spacing=30)

    def start() -> Callable[[], Result]:
        from rapidocr_onnxruntime import RapidOCR

        reader = RapidOCR()

        def read() -> Result:
            found, _ = reader(np.asarray(page))
            return [text for _, text, _ in found], [float(score) for _, _, score in found]

        return read

    return start


def vowels(rate: int) -> Array:
    """Five seconds of a voice-like sound, with pauses."""
    t = np.arange(5 * rate) / rate
    phase = 2 * np.pi * np.cumsum(120 + 25 * np.sin(2 * np.pi * 1.3 * t)) / rate
    formant = 600 + 300 * np.sin(2 * np.pi * 3 * t)
    voice = sum(np.sin(k * phase) / (1 + ((120 * k - formant) / 150) ** 2) for k in range(1, 30))
    noise = np.random.default_rng(0).normal(0, 0.003, t.size)
    return np.array(
        0.2 * voice * np.sin(2 * np.pi * 2 * t) ** 2 * (t % 2 < 1.2) + noise, np.float32
    )


def silero() -> Program:
    import torch

    chunks = torch.from_numpy(vowels(16000)).split(512)[:-1]

    def start() -> Callable[[], Result]:
        from silero_vad import load_silero_vad

        detector = load_silero_vad(onnx=True)

        def listen() -> Result:
            detector.reset_states()
            chances = [detector(chunk, 16000).item() for chunk in chunks]
            return ["speech" if chance > 0.5 else "pause" for chance in chances], chances

        return listen

    return start


def piper() -> Program:
    from huggingface_hub import hf_hub_download

    files = [hf_hub_download("rhasspy/piper-voices", VOICE + suffix) for suffix in ("", ".json")]

    def start() -> Callable[[], Result]:
        from piper import PiperVoice, SynthesisConfig

        voice = PiperVoice.load(*files)
        # The engines draw different random numbers.
        steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)

        def speak() -> Result:
            (chunk,) = voice.synthesize(SENTENCE, steady)
            return chunk.phonemes, chunk.audio_float_array.tolist()

        return speak

    return start


PROGRAMS = {"rapidocr": rapidocr, "silero": silero, "piper": piper}


def serve(name: str, engine: str) -> None:
    start = PROGRAMS[name]()
    warnings.filterwarnings("ignore", "some kernels have default schedules")
    began = time.monotonic()
    sys.modules["onnxruntime"] = importlib.import_module(engine)
    run = start()
    words, numbers = run()
    serve_bursts(run, {"words": words, "numbers": numbers, "start": time.monotonic() - began})


def compare(name: str, rounds: int) -> Row:
    with tempfile.TemporaryDirectory() as cache:

        def open_on(engine: str) -> Server:
            command = [sys.executable, __file__, "--serve", engine, name]
            return Server(command, {"XDG_CACHE_HOME": cache} if engine == "hone" else {})

        with open_on("onnxruntime") as theirs:
            with open_on("hone") as first:
                pass
            with open_on("hone") as ours:
                seconds = alternate({"hone": ours, "theirs": theirs}, rounds)
    expected: dict[str, Any] = theirs.greeting
    for got in (first.greeting, ours.greeting):
        if not got["words"] or got["words"] != expected["words"]:
            raise SystemExit(f"{name} gives {got['words']}, and not {expected['words']}")
        np.testing.assert_allclose(got["numbers"], expected["numbers"], rtol=0, atol=1e-3)
    return {
        "program": name,
        "Hone ms": milliseconds(seconds["hone"]),
        "ONNX Runtime ms": milliseconds(seconds["theirs"]),
        "speed": str(speed(seconds, of="hone", over="theirs")),
        "first start, s": f"{first.greeting['start']:.1f}",
        "cached start, s": f"{ours.greeting['start']:.2f}",
        "its start, s": f"{expected['start']:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(PROGRAMS), help=", ".join(PROGRAMS))
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.programs[0], options.serve)
    print_table([compare(name, options.rounds) for name in options.programs])


if __name__ == "__main__":
    main()
