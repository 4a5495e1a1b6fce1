"""A row's output is what the file gives for that row alone, whatever its neighbours are."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

from strands_robots.providers.onnx import network
from strands_robots.providers.onnx.network import Network

RANDOM = np.random.default_rng(0)
TENSORS = {"w": RANDOM.normal(size=(12, 64)), "b": RANDOM.normal(size=64), "v": RANDOM.normal(size=(64, 2))}
ROWS = RANDOM.normal(size=(70, 12)).astype(np.float32)
ROWS[40, 3] = 50  # no trial on ordinary rows meets such a value


def integers(name, *values):
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


FIRST = "first = Constant<value = int64[1, 1] {0}>()\n"
APART = {
    "plain": "x = Identity(obs)",
    "normalized": "mean = ReduceMean<axes = [1]>(obs)\n x = Sub(obs, mean)",
    "softmax": "x = Softmax(obs)",
    "split": "left, right = Split<axis = 1>(obs)\n x = Concat<axis = 1>(right, left)",
    "one row written into a reshape": integers("cube", 1, 3, 4)
    + integers("flat", 1, -1)
    + "history = Reshape(obs, cube)\n turned = Transpose<perm = [0, 2, 1]>(history)\n x = Reshape(turned, flat)",
    "sorted": integers("all", 12) + "values, order = TopK(obs, all)\n x = GatherElements<axis = 1>(obs, order)",
    "a column assigned": FIRST
    + integers("zero", 0)
    + "columns = Transpose(obs)\n old = Gather(columns, zero)\n new = Neg(old)\n"
    "changed = ScatterND(columns, first, new)\n x = Transpose(changed)",
}
MIXING = {
    "the mean of all": "mean = ReduceMean(obs)\n x = Sub(obs, mean)",
    "a softmax across rows": "x = Softmax<axis = -2>(obs)",
    "a running sum": "axis = Constant<value = int64 {0}>()\n x = CumSum(obs, axis)",
    "only for a large value": "nine = Constant<value = float {9}>()\n most = ReduceMax(obs)\n scale = Max(most, nine)\n"
    "x = Div(obs, scale)",
    "reversed": integers("last", -1)
    + integers("end", -99999)
    + integers("axis", 0)
    + "x = Slice(obs, last, end, axis, last)",
    "the largest of all": integers("one", 1) + "most, where = TopK<axis = 0>(obs, one)\n x = Add(obs, most)",
    "the first row gathered": "zero = Sub(obs, obs)\n rows = Cast<to = 7>(zero)\n x = GatherElements(obs, rows)",
    "the first row assigned": FIRST + "new = Neg(obs)\n x = ScatterND(obs, first, new)",
    "attention": "keys = Transpose(obs)\n scores = MatMul(obs, keys)\n x = MatMul(scores, obs)",
    "in a branch": "yes = Constant<value = bool {1}>()\n x = If(yes) <"
    "then_branch = then () => (float[?, 12] mixed) { mixed = Softmax<axis = 0>(obs) },"
    "else_branch = otherwise () => (float[?, 12] same) { same = Identity(obs) }>",
}


def save(folder, start, batch=1, **options):
    model = parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 17]>
        policy (float[{batch}, 12] obs) => (float[{batch}, 2] act) {{
            {start}
            sums = Gemm(x, w, b)
            hidden = Elu(sums)
            act = MatMul(hidden, v)
        }}""")
    model.graph.initializer.extend(numpy_helper.from_array(a.astype(np.float32), n) for n, a in TENSORS.items())
    onnx.save(model, folder / "net.onnx", **options)
    return folder / "net.onnx"


def runs_needed(path, monkeypatch):
    """For all of `ROWS`, whose outputs must be those of single rows."""
    session = onnxruntime.InferenceSession(path)
    alone = np.vstack([session.run(None, {"obs": row[None]})[0] for row in ROWS])
    ours = Network(path)
    ours.require_widths(12, 2)
    assert np.array_equal(ours.run(ROWS[38:41])[0], alone[38:41])
    calls = []
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *given: calls.append(1) or run(*given))
    assert np.array_equal(ours.run(ROWS)[0], alone)
    return len(calls)


@pytest.mark.parametrize("batch", [1, "rows"])
@pytest.mark.parametrize("name", APART)
def test_rows_that_stay_apart_run_together(tmp_path, monkeypatch, name, batch):
    assert runs_needed(save(tmp_path, APART[name], batch), monkeypatch) == 3


@pytest.mark.parametrize("batch", [1, "rows"])
@pytest.mark.parametrize("name", MIXING)
def test_rows_that_would_mix_run_one_at_a_time(tmp_path, monkeypatch, name, batch):
    path = save(tmp_path, MIXING[name], batch)
    assert network.with_any_batch(path) is None
    assert runs_needed(path, monkeypatch) == len(ROWS)


def test_weights_in_a_file_of_their_own_are_found(tmp_path, monkeypatch):
    path = save(tmp_path, APART["plain"], save_as_external_data=True, location="net.data")
    assert (tmp_path / "net.data").exists()
    assert runs_needed(path, monkeypatch) == 3


def test_a_batch_that_rounds_differently_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    nearly = save(tmp_path / "other", "k = Constant<value = float {1.0000002}>()\n x = Mul(obs, k)", "rows")
    monkeypatch.setattr(network, "with_any_batch", lambda *_: nearly.read_bytes())
    assert runs_needed(save(tmp_path, APART["plain"]), monkeypatch) == len(ROWS)
