import io
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from playing import mean_return
from raccer import InputError, explain, load_agent, load_world

TABLE = np.random.default_rng(0).normal(size=(16, 4)).round(4)
CELLS = np.arange(16)


@pytest.fixture(scope="module")
def lake():
    return load_world("FrozenLake-v1")


@pytest.fixture(scope="module")
def cartpole():
    return load_world("CartPole-v1")


def save_onnx(path, weights, batch="batch", **options):
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [batch, size])]
        for name, size in zip(("seen", "q"), weights.shape, strict=True)
    ]
    node = helper.make_node("MatMul", ["seen", "weights"], ["q"])
    stored = [numpy_helper.from_array(weights.astype(np.float32), "weights")]
    graph = helper.make_graph([node], "agent", *ends, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, path, **options)
    return path


@pytest.mark.parametrize("batch", ["batch", 1])
def test_onnx(batch, cartpole, lake, tmp_path):
    seen = TABLE.astype(np.float32)
    agent = load_agent(save_onnx(tmp_path / "a.onnx", TABLE[:4, :2], batch), cartpole)
    assert agent.policy(seen) == pytest.approx(seen @ TABLE[:4, :2], abs=1e-5)
    one_hot = load_agent(save_onnx(tmp_path / "b.onnx", TABLE, batch), lake)
    assert one_hot.policy(CELLS) == pytest.approx(TABLE, abs=1e-5)


def test_onnx_with_its_weights_in_a_second_file(lake, tmp_path):
    options = {"save_as_external_data": True, "location": "a.onnx.data", "size_threshold": 0}
    path = save_onnx(tmp_path / "a.onnx", TABLE, **options)
    assert load_agent(path, lake).policy(CELLS) == pytest.approx(TABLE, abs=1e-5)
    (tmp_path / "a.onnx.data").unlink()
    with pytest.raises(InputError, match=r"a\.onnx\.data"):
        load_agent(path, lake)


def test_unusable_onnx(cartpole, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Q-values or logits"):
        load_agent(save_onnx(tmp_path / "a.onnx", TABLE[:4, :1]), cartpole)
    with pytest.raises(InputError, match="Choose the world"):
        load_agent(save_onnx(tmp_path / "a.onnx", TABLE[:5, :2]), cartpole)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"raccer-explorer\[onnx\]"):
        load_agent(tmp_path / "a.onnx", cartpole)


def lines(form, rows=range(16), columns=(0, 1, 2, 3), mark=","):
    cells = (mark.join(str(TABLE[row, column]) for column in columns) for row in rows)
    return "".join(form.format(row, text) for row, text in zip(rows, cells, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        lines("{1}\n"),
        lines("{1}\n", mark=" "),
        lines("{0},{1}\r\n"),
        "0,1,2,3\n" + lines("{1}\n"),
        ",0,1,2,3\n" + lines("{0},{1}\n"),
        "\ufeffMy table\n\nState;Left;Down;Right;Up\n"
        + lines("{0};{1}\n", mark=";").replace(".", ","),
        "state,up,right,down,left\n" + lines("{0},{1}\n", range(15, -1, -1), (3, 2, 1, 0)),
    ],
    ids=["plain", "spaces", "index", "pandas", "pandas-index", "spreadsheet", "reordered"],
)
def test_q_tables_as_people_save_them(text, lake, tmp_path):
    (tmp_path / "Q.CSV").write_bytes(text.encode())
    assert load_agent(tmp_path / "Q.CSV", lake).policy(CELLS).tolist() == TABLE.tolist()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.T, r"needs \(16, 4\)"),
        (np.where(CELLS[:, None] == 3, np.nan, TABLE), "not finite for state 3"),
        (np.array({16: TABLE[0]}), r"key \(16\), which is not an observation"),
    ],
)
def test_unusable_q_tables(table, message, lake, tmp_path):
    np.save(tmp_path / "q.npy", table)
    with pytest.raises(InputError, match=message):
        load_agent(tmp_path / "q.npy", lake)


@given(cut=st.integers(0, 700), noise=st.binary(max_size=6), kind=st.sampled_from(["npy", "csv"]))
def test_garbled_q_tables_load_or_are_refused(lake, tmp_path_factory, cut, noise, kind):
    np.save(stream := io.BytesIO(), TABLE)
    content = stream.getvalue() if kind == "npy" else lines("{0},{1}\n").encode()
    path = tmp_path_factory.getbasetemp() / f"garbled.{kind}"
    path.write_bytes(content[:cut] + noise + content[cut + 3 :])
    try:
        load_agent(path, lake)
    except InputError as error:
        assert "garbled" in str(error)


def test_a_module_is_copied_and_its_checksum_follows_its_weights(cartpole):
    module, seen = torch.nn.Linear(4, 2), TABLE.astype(np.float32)
    agent, expected = load_agent(module, cartpole), module(torch.tensor(seen)).detach().numpy()
    assert load_agent(module, cartpole).checksum == agent.checksum
    module.bias.data += 1
    assert load_agent(module, cartpole).checksum != agent.checksum
    assert agent.policy(seen) == pytest.approx(expected)
    assert module.training


def test_a_masked_action_is_never_played(lake):
    agent = load_agent(TABLE, lake, mask=lambda cells: np.tile([1, 1, 1, 0], (len(cells), 1)))
    assert agent.policy(CELLS).argmax(axis=1).tolist() == TABLE[:, :3].argmax(axis=1).tolist()
    assert agent.checksum != load_agent(TABLE, lake).checksum
    assert explain(lake, agent, 0, "up", "exact").results[0].status == "impossible"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda seen: seen[:, 0] > 0, "a Q-value or logit for each action"),
        (lambda seen: seen[:, :2] * np.nan, "not finite"),
        (lambda seen: seen @ TABLE, "fails on a batch"),
        (42, "not int"),
        ("nobody", "raccer train agent --world CartPole-v1"),
        ("model.pt", "Cannot read"),
        ("absent.zip", "Cannot read"),
    ],
)
def test_unusable_agents(source, message, cartpole):
    with pytest.raises(InputError, match=message):
        load_agent(source, cartpole)


def test_a_name_works_in_any_case_but_not_on_another_board():
    assert load_agent("CareFul", load_world("gridworld")).source == "careful"
    with pytest.raises(InputError, match="train agent --world gridworld --world-arg size=7 --name"):
        load_agent("careful", load_world("gridworld", size=7))


def test_an_agent_trains_on_a_gymnasium_world(raccer_command):
    world = ["--world", "FrozenLake-v1", "--world-arg", "desc=SF/HG"]
    world += ["--world-arg", "is_slippery=false"]
    assert raccer_command("train", "agent", *world, "--steps", 3000, "--name", "mine")[0] == 0
    lake = load_world("FrozenLake-v1", desc="SF/HG", is_slippery=False)
    assert mean_return(lake, load_agent("mine", lake), 1) == 1
    with pytest.raises(InputError, match="another size"):
        load_agent("mine", load_world("FrozenLake-v1"))


def test_the_mean_return_is_gymnasium_s_and_is_said_for_a_file(raccer_command, tmp_path):
    always_south = np.tile([1.0, 0, 0, 0, 0, 0], (500, 1))
    np.save(tmp_path / "south.npy", always_south)
    env, total, over = gymnasium.make("Taxi-v4"), 0, False
    env.reset(seed=0)
    while not over:
        _, reward, _, over, _ = env.step(0)
        total += reward
    question = ["--world", "Taxi-v4", "--state", "1", "--target", "north"]
    code, _, messages = raccer_command("explain", *question, "--agent", tmp_path / "south.npy")
    assert code == 0 and f"mean return {total} over" in messages


def test_an_onnx_agent_can_be_sent_to_a_worker(lake, tmp_path):
    import cloudpickle

    agent = load_agent(save_onnx(tmp_path / "a.onnx", TABLE), lake)
    sent = pickle.loads(cloudpickle.dumps(agent))
    assert sent.policy(CELLS).tolist() == agent.policy(CELLS).tolist()


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"torch", "pygame", "minigrid", "dask", "distributed", "onnxruntime"}
    code = f"import sys, raccer.cli; sys.exit(str({heavy} & set(sys.modules) or '') or None)"
    subprocess.run([sys.executable, "-c", code], check=True)
