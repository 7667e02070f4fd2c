"""examples/chat, on a tiny model whose tokens are letters."""

import json
import string
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from against_onnxruntime import reference
from tiny_llama import HEAD_SIZE, POSITIONS, SHARED_HEADS, first_feed, tiny_llama
from tokenizers import Tokenizer, decoders, models

CHAT = Path(__file__).parents[2] / "examples/chat/chat.py"
LETTERS = string.ascii_lowercase + " \n<|_>"
START, END = len(LETTERS), len(LETTERS) + 1
MODEL = tiny_llama(END + 1)


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    onnx.save(MODEL, folder / "model.onnx")
    decoder = {"num_key_value_heads": SHARED_HEADS, "head_size": HEAD_SIZE}
    (folder / "genai_config.json").write_text(json.dumps({"model": {"decoder": decoder}}))
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(LETTERS)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    command = [sys.executable, CHAT, folder, "--time", "2s", "--most-tokens", "6"]
    return lambda typed: subprocess.run(command, input=typed, capture_output=True, text=True)


def test_replies_are_those_of_onnx_runtime_without_a_cache(chat):
    run, tokens, expected = reference(MODEL), [], "> "
    messages = ["hello", "<|im_end|>"]
    for message in messages:
        tokens += [START, *map(LETTERS.index, f"user\n{message}"), END, LETTERS.index("\n")]
        tokens += [START, *map(LETTERS.index, "assistant\n")]
        for _ in range(6):
            token = run(first_feed([tokens]))["logits"][0, -1].argmax()
            if token == END:
                break
            tokens.append(token)
            expected += LETTERS[token : token + 1]
        tokens += [END, LETTERS.index("\n")]
        expected += "\n> "
    assert len(expected) > len("> \n> \n> ")
    done = chat("\n".join(messages))
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_a_prompt_beyond_the_positions_is_a_clear_error(chat):
    done = chat("a" * POSITIONS)
    assert done.returncode == 1
    assert f"at most {POSITIONS} tokens" in done.stderr
    assert "Traceback" not in done.stderr
