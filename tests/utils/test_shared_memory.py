"""Tensors in memory that other processes map."""

import copy
import os
import pickle

import pytest

import wengert
from wengert import multiprocessing as mp, nn


def test_aliases_move_with_a_tensor(t):
    weight = t.nn.Parameter(t.arange(6.0).view(2, 3))
    column, loss = weight.detach()[:, 1], (weight * weight).sum()
    with t.autograd.graph.save_on_cpu():
        others = weight.exp(), t.empty(2, device="meta")  # these have no memory to look at
    assert (weight.is_shared(), others[0].is_shared()) == (False, False)
    weight.data.share_memory_()
    assert (weight.is_shared(), column.is_shared()) == (True, True)
    assert t.autograd.grad(loss, weight)[0].tolist() == [[0, 2, 4], [6, 8, 10]]
    column.zero_()
    assert weight.tolist() == [[0, 0, 2], [3, 0, 5]]
    assert weight.share_memory_() is weight
    assert not any(each.is_shared() for each in (weight.clone(), copy.deepcopy(weight)))


def test_a_plain_pickle_holds_the_values():
    for tensor in (wengert.tensor(2.0) + 1, wengert.zeros(0)):
        again = pickle.loads(pickle.dumps(tensor.share_memory_()))
        assert (tensor.is_shared(), again.is_shared(), again.equal(tensor)) == (True, False, True)
    with pytest.raises(RuntimeError, match="inside a transform"):
        wengert.vmap(wengert.Tensor.share_memory_)(wengert.ones(2))


def test_other_processes_write_to_shared_tensors_alone(run_code):
    layer, table, private = nn.Linear(1, 1, bias=False), wengert.zeros(2, 3), wengert.zeros(1)
    nn.init.ones_(layer.weight).share_memory_()
    code = """if True:
        import wengert
        layer, column, private = args
        column[index] = index + 1
        private += 1
        if index:
            layer(wengert.ones(1)).backward()
            wengert.optim.SGD(layer.parameters(), lr=0.25).step()
    """
    mp.spawn(run_code, (code, layer, table.share_memory_()[:, 1], private), nprocs=2)
    assert table.tolist() == [[0, 1, 0], [0, 2, 0]]
    assert (layer.weight.item(), private.item()) == (0.75, 0)


@pytest.mark.skipif(os.name == "nt", reason="platform: only a new process can be given the memory")
def test_a_pipe_carries_the_memory_too():
    sent = wengert.zeros(2).share_memory_()
    receiving, sending = mp.Pipe(duplex=False)
    with receiving, sending:
        sending.send(sent[1:])
        receiving.recv().add_(1)
    assert sent.tolist() == [0, 1]
