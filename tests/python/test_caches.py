"""Caches that grow in place: who shares memory with whom, and that no array ever changes."""

import mmap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from against_onnxruntime import compiled, floats, integers, is_close, reference
from onnx import helper
from tiny_llama import PASTS, PRESENTS, first_feed, tiny_llama

import hone

BATCH, HEADS, SIZE, ROOM = 2, 2, 8, 700
FRESH = f"float[b, {HEADS}, n, {SIZE}] fresh"
PAST = f"float[b, {HEADS}, p, {SIZE}] past"
RESULTS = "(float[?, ?, ?, ?] present, float[?, ?, ?, ?] y)"
ATTEND = "y = Attention(fresh, present, present)"

# Each attends from `fresh` to all of `present`, which is both its keys and its values.
DECODERS = {
    "Concat": f"""g({FRESH}, {PAST}) => {RESULTS} {{
        present = Concat<axis = 2>(past, fresh)
        {ATTEND} }}""",
    "Attention": f"""g({FRESH}, {PAST}) => {RESULTS} {{
        y, present, values = Attention(fresh, fresh, fresh, , past, past) }}""",
    "GroupQueryAttention": f"""g({FRESH}, {PAST}, int32[b] last, int32 total) => {RESULTS} {{
        joined = Constant<value = int64[3] {{0, 0, -1}}>()
        apart = Constant<value = int64[4] {{0, 0, {HEADS}, {SIZE}}}>()
        tokens = Transpose<perm = [0, 2, 1, 3]>(fresh)
        x = Reshape(tokens, joined)
        mixed, present, values = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = {HEADS}, causal = 0>
            (x, x, x, past, past, last, total)
        heads = Reshape(mixed, apart)
        y = Transpose<perm = [0, 2, 1, 3]>(heads) }}""",
    "TensorScatter": f"""g({FRESH}, float[b, {HEADS}, {ROOM}, {SIZE}] past, int64[b] start)
        => {RESULTS} {{
        present = TensorScatter(past, fresh, start)
        {ATTEND} }}""",
}


@pytest.fixture(scope="module")
def load(parse, tmp_path_factory):
    def load(text):
        model = parse(text)
        model.opset_import[0].version = 24
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        library = tmp_path_factory.mktemp("compiled") / "model.so"
        hone.compile(model, library, quiet=True)
        return hone.load(library)

    return load


@dataclass
class Sequence:
    """A cache from Hone, and what it should hold."""

    model: hone.Model
    cache: np.ndarray
    expected: np.ndarray
    length: int = 0

    def after(self, count):
        fresh, total = floats(BATCH, HEADS, count, SIZE), self.length + count
        feed = {"fresh": fresh, "past": self.cache, "start": [self.length] * BATCH}
        feed |= {"last": [total - 1] * BATCH, "total": total}
        outputs = self.model.run({port.name: feed[port.name] for port in self.model.inputs})
        parts = [self.expected[:, :, : self.length], fresh, self.expected[:, :, total:]]
        expected = np.concatenate(parts, axis=2)
        weights = np.exp(fresh @ expected.swapaxes(2, 3) / SIZE**0.5)
        mixed = weights @ expected / weights.sum(axis=3, keepdims=True)
        np.testing.assert_allclose(outputs["y"], mixed, atol=1e-5)
        return Sequence(self.model, outputs["present"], expected, total).checked()

    def checked(self):
        np.testing.assert_array_equal(self.cache, self.expected)
        return self


@pytest.fixture(scope="module", params=DECODERS)
def empty(request, load):
    room = ROOM if request.param == "TensorScatter" else 0
    cache = floats(BATCH, HEADS, room, SIZE)
    return Sequence(load(DECODERS[request.param]), cache, cache.copy())


def test_a_cache_that_is_fed_back_is_seldom_moved(empty):
    begun = empty.after(3)
    # A cache that Hone did not start gets little room at first.
    sequence, moves = replace(begun, cache=begun.cache.copy()).after(1), 0
    recent = [sequence.cache.ctypes.data]
    for _ in range(ROOM - 4):
        sequence = sequence.after(1)
        moves += sequence.cache.ctypes.data not in recent[-2:]
        recent.append(sequence.cache.ctypes.data)
    assert 1 <= moves <= 2


def test_no_earlier_version_changes(empty):
    versions = [empty]
    for count in [1, 5, 1, 250, 1, 1, 300, 1]:
        versions.append(versions[-1].after(count))
    for version in versions:
        version.checked()


def test_beams_fork_and_are_dropped(empty):
    random, beams = np.random.default_rng(1), [empty.after(4)]
    for _ in range(150):
        beams.append(beams[random.integers(len(beams))].after(int(random.integers(1, 4))))
        if len(beams) > 3:
            del beams[random.integers(3)]
        for beam in beams:
            beam.checked()


def test_threads_continue_one_prefix(empty):
    def continued(sequence):
        for _ in range(8):
            sequence = sequence.after(1)
        return sequence

    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            prefix = empty.after(2).after(1).after(1)
            for sequence in [*pool.map(continued, [prefix] * 4), prefix]:
                sequence.checked()


def test_a_cache_may_be_cut_short_or_reordered(empty):
    whole = empty.after(3).after(6)
    keep = whole.cache.shape[2] if whole.cache.shape[2] == ROOM else 4
    Sequence(whole.model, whole.cache[:, :, :keep], whole.expected[:, :, :keep], 4).after(2)
    Sequence(whole.model, whole.cache[::-1], whole.expected[::-1], whole.length).after(2)
    whole.checked().after(1)


def test_a_cache_is_read_only(empty):
    cache = empty.after(1).cache
    with pytest.raises(ValueError, match="read-only"):
        cache[0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        cache.flags.writeable = True


def test_a_ring_wraps_at_each_sequences_own_place(load):
    model = load("""g(float[2, 5, 3] past, float[2, n, 3] fresh, int64[2] start)
        => (float[2, 5, 3] present) {
        present = TensorScatter<mode = "circular">(past, fresh, start) }""")
    cache, start = floats(2, 5, 3), np.int64([0, 1])
    expected = cache.copy()
    for count in 1, 1, 1, 2, 1, 5, 1, 0, 3:
        fresh = floats(2, count, 3)
        cache = model.run({"past": cache, "fresh": fresh, "start": start})["present"]
        for row in range(2):
            expected[row, (start[row] + np.arange(count)) % 5] = fresh[row]
        np.testing.assert_array_equal(cache, expected)
        start += count


def test_a_padded_batch_decodes_as_in_onnx_runtime():
    model = tiny_llama(30)
    ours, theirs = compiled(model), reference(model)
    feed = first_feed(integers(np.int64, 2, 7, low=0, high=29))
    feed["attention_mask"][1, 3:] = 0
    own_cache = {}
    for step in range(6):
        got, want = ours.run(feed | own_cache), theirs(feed)
        assert step == 0 or is_close(got["logits"], want["logits"], 2e-5)
        own_cache = dict(zip(PASTS, map(got.get, PRESENTS), strict=True))
        feed = dict(zip(PASTS, map(want.get, PRESENTS), strict=True)) | {
            "input_ids": integers(np.int64, 2, 1, low=0, high=29),
            "attention_mask": np.pad(feed["attention_mask"], [(0, 0), (0, 1)], constant_values=1),
        }


def test_a_padded_batch_takes_no_memory_for_its_room(load):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    model = load("""g(float[b, n, 256] x, float[b, 4, p, 64] past, int32[b] last, int32 total)
        => (float[?, ?, ?, ?] present) {
        y, present, values = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 4> (x, x, x, past, past, last, total) }""")
    last = np.int32([1] + [2] * 15)
    feed = {"x": floats(16, 3, 256), "past": floats(16, 4, 0, 64), "last": last, "total": 3}
    past, before = model.run(feed)["present"], resident()
    feed = {"x": floats(16, 1, 256), "past": past, "last": last + 1, "total": 4}
    present = model.run(feed)["present"]
    assert present.strides[0] * len(present) > 100 << 20
    assert resident() - before < 20 << 20


def test_padding_is_no_cache(load):
    model = load("""g(float[1, 4, n] x) => (float[1, 4, ?] y) <int64[6] pads = {0, 0, 0, 0, 0, 2}> {
        y = Pad(x, pads) }""")
    assert model.run({"x": floats(1, 4, 3)})["y"].flags.writeable
