import gc
import subprocess
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import hone
from hone._torch import backend, export


@pytest.fixture(autouse=True)
def models(monkeypatch):
    """Those that have been compiled. Any remark of Hone's that a test does not expect fails it."""
    made, make_model = [], backend.make_model

    def noting(*arguments):
        made.append(make_model(*arguments))
        return made[-1]

    monkeypatch.setattr(backend, "make_model", noting)
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Hone")
        yield made


@contextmanager
def one_warning(text):
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    (only,) = [str(one.message) for one in caught if "Hone" in str(one.message)]
    assert text in only


def check(compiled, module, *inputs):
    torch.testing.assert_close(compiled(*inputs), module(*inputs), check_stride=True)


def convolution():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.Dropout()).eval()


def test_is_found_without_an_import():
    program = """if True:
        import sys, torch
        assert torch.compile(lambda x: x.sin() + 1, backend="hone")(torch.zeros(2)).sum() == 2
        assert "hone._runtime" in sys.modules"""
    subprocess.run([sys.executable, "-Werror:Hone", "-c", program], check=True)


def test_one_model_serves_every_size_and_has_the_weights_compiled_in(models):
    # With an even number of heads, PyTorch takes a path that it cannot trace at symbolic sizes.
    module = nn.TransformerEncoderLayer(12, 3, 32, batch_first=True).eval()
    compiled = torch.compile(module, backend="hone", dynamic=True)
    for batch, length in ((2, 5), (3, 40), (7, 2)):
        check(compiled, module, torch.randn(batch, length, 12))
    assert [len(model.inputs) for model in models] == [1]


def test_tensors_are_read_and_returned_where_they_lie(models, monkeypatch):
    module = convolution().to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 6, 6).contiguous(memory_format=torch.channels_last)
    compiled = torch.compile(module, backend="hone")
    check(compiled, module, x)
    runtime, seen = models[0]._model, []

    class Spy:
        def run(self, inputs, *others):
            seen.extend([*inputs, *runtime.run(inputs, *others)])
            return seen[1:]

    models[0]._model = Spy()
    y = compiled(x)
    assert [array.ctypes.data for array in seen] == [x.data_ptr(), y.data_ptr()]
    assert seen[0].flags.c_contiguous


CHANGES = {
    "in place": lambda m: m[0].weight.mul_(2),
    "through data": lambda m: m[0].weight.data.add_(1),
    "new data": lambda m: setattr(m[0].bias, "data", torch.randn(8)),
    "through numpy": lambda m: m[0].bias.detach().numpy().fill(3),
    "a buffer": lambda m: m[1].running_mean.data.sub_(1),
    "a new parameter": lambda m: setattr(m[1], "bias", nn.Parameter(torch.ones(8))),
    "a checkpoint": lambda m: m.load_state_dict(convolution().state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_never_stale(change):
    module, x = convolution(), torch.randn(1, 3, 6, 6)
    compiled = torch.compile(module, backend="hone")
    before = compiled(x)
    CHANGES[change](module)
    check(compiled, module, x)
    assert not torch.equal(compiled(x), before)


def test_one_that_keeps_changing_or_that_numpy_holds_becomes_an_input(models):
    module, x = nn.Sequential(nn.Linear(4, 4)), torch.randn(2, 4)
    bias = module[0].bias.detach().numpy()
    compiled = torch.compile(module, backend="hone")
    for _ in range(6):
        check(compiled, module, x)
        module[0].weight.data += 1
        bias += 1
    assert [len(model.inputs) for model in models] == [2, 2, 2, 3]


def test_a_float_that_keeps_changing_becomes_an_input(models):
    compiled, x = (
        torch.compile(lambda x, scale: x * scale, backend="hone", dynamic=True),
        torch.randn(3),
    )
    for scale in (0.5, 1.5, 2.5, 3.5, 4.5, 0.5):
        torch.testing.assert_close(compiled(x, scale), x * scale)
    assert [len(model.inputs) for model in models] == [1, 1, 1, 2]


def test_modules_of_one_class_keep_their_own_weights(models):
    apply, x = torch.compile(lambda m, x: m(x), backend="hone"), torch.randn(2, 4)
    modules = [nn.Linear(4, 4), nn.Linear(4, 4)]
    for module in modules * 2:
        module.weight.data_ptr()  # which moves it, but changes nothing
        torch.testing.assert_close(apply(module, x), module(x))
        gc.collect()
    assert len(models) == 2


def test_gradients_come_from_pytorch():
    module, x = nn.Sequential(nn.Linear(4, 1)), torch.randn(2, 4)
    with torch.enable_grad(), one_warning("needs gradients"):
        compiled = torch.compile(module, backend="hone")
        for _ in range(2):
            compiled(x).sum().backward()
    torch.testing.assert_close(module[0].weight.grad[0], 2 * x.sum(0))


def test_a_graph_may_set_its_own_mode_of_gradients(models):
    module, x = nn.Linear(4, 1), torch.randn(2, 4)

    def under(mode):
        def function(x):
            with torch.set_grad_enabled(mode):
                return module(x).tanh()

        return torch.compile(function, backend="hone")

    with torch.enable_grad():
        assert not under(False)(x).requires_grad
        assert torch.is_grad_enabled()
    assert len(models) == 1
    with one_warning("needs gradients"):
        assert under(True)(x).requires_grad


def test_a_weight_that_another_library_can_write_is_never_stale():
    module, x = nn.Sequential(nn.Linear(4, 4)), torch.randn(2, 4)
    compiled, views = torch.compile(module, backend="hone"), []
    for parameter in module.parameters():
        views.append(torch.from_dlpack(parameter.detach()))
        compiled(x)
        for view in views:
            view.add_(1)
        check(compiled, module, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: nn.functional.avg_pool2d(x, 2, divisor_override=3).exp(),
        lambda x: x.scatter_reduce(1, torch.zeros_like(x, dtype=torch.int64), x + 1, "mean"),
        lambda x: torch.stack([x.prod(), x.sum()]),
        lambda x: x.mean(dtype=torch.float64),
    ],
)
def test_what_the_exporter_gets_wrong_runs_in_pytorch(function):
    with one_warning("wrongly"):
        check(torch.compile(function, backend="hone"), function, torch.randn(1, 4, 4))


def test_so_does_a_graph_whose_first_results_are_wrong(monkeypatch):
    monkeypatch.setattr(export, "mistranslated_operators", lambda graph: set())

    def function(x):
        return nn.functional.avg_pool2d(x, 2, divisor_override=3)

    compiled = torch.compile(function, backend="hone")
    with one_warning("other results"):
        for _ in range(2):
            check(compiled, function, torch.randn(1, 4, 4))


def test_a_buffer_that_it_writes_is_written():
    module, x = nn.Sequential(nn.BatchNorm1d(4)), torch.ones(2, 4)
    with one_warning("in place"):
        torch.compile(module, backend="hone")(x)
    torch.testing.assert_close(module[0].running_mean, torch.full((4,), 0.1))


@torch.library.custom_op("tests::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("name", "middle"),
    [
        ("tests.halve", halve),
        ("aten.det", lambda x: x * x.det()),
        ("rand_like", lambda x: x + torch.rand_like(x)),
    ],
)
def test_only_the_operator_that_it_cannot_take_is_left(name, middle, models):
    first, last = nn.Linear(4, 4), nn.Linear(4, 4)

    def function(x):
        return last(middle(first(x)).relu_())

    compiled, x = torch.compile(function, backend="hone"), torch.randn(4, 4)
    with one_warning(name):
        results = [(torch.manual_seed(1), run(x))[1] for run in (compiled, compiled, function)]
    torch.testing.assert_close(results[:2], results[2:] * 2)
    assert len(models) == 2
    last.bias.add_(1)
    with warnings.catch_warnings(action="ignore"):
        torch.manual_seed(1)
        torch.testing.assert_close(compiled(x), results[2] + 1)


def test_results_share_memory_as_in_pytorch(models):
    def function(x):
        y = x.exp()
        return y, y[0], x.t(), x.shape[0] + 1

    x = torch.zeros(2, 3)
    y, first, transposed, count = torch.compile(function, backend="hone", dynamic=True)(x)
    first.zero_()
    transposed.fill_(5)
    assert (y.sum(), x.sum(), count, len(models)) == (3, 30, 3, 1)


def test_a_bad_index_is_pytorchs_error():
    compiled = torch.compile(nn.Sequential(nn.Embedding(3, 2)), backend="hone")
    with one_warning("out of range"), pytest.raises(IndexError):
        compiled(torch.tensor([3]))


def test_options_tune_it():
    module = convolution()
    options = {"trials": 2, "db": "records", "quiet": True}
    check(torch.compile(module, backend="hone", options=options), module, torch.randn(1, 3, 6, 6))
    assert list(Path("records").glob("*.jsonl"))
    with pytest.raises(Exception, match="did you mean 'trials'"):
        torch.compile(torch.sin, backend="hone", options={"trial": 1})(torch.ones(1))


def test_an_exported_program_is_tuned_and_keeps_its_limits():
    module, batch = convolution(), torch.export.Dim("batch", max=9)
    program = torch.export.export(module, (torch.randn(2, 3, 6, 6),), dynamic_shapes=[{0: batch}])
    hone.tune(program, trials=1, output="model.so", quiet=True)
    model = hone.load("model.so")
    for size in (1, 9):
        check(model, module, torch.randn(size, 3, 6, 6))
    assert isinstance(model(np.ones((1, 3, 6, 6), np.float32)), np.ndarray)
    with pytest.raises(hone.Error, match="10"):
        model(torch.randn(10, 3, 6, 6))
    with torch.enable_grad(), pytest.raises(hone.UsageError, match="no gradients"):
        model(torch.randn(1, 3, 6, 6, requires_grad=True))
