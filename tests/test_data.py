"""Datasets, samplers and the DataLoader."""

import collections
import itertools
import multiprocessing

import numpy as np
import pytest

import wengert
from wengert.utils.data import DataLoader

from support.loader_datasets import Noisy, Stream

# Python warns of forking beside threads, and BLAS always has some.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:::torch")

Point = collections.namedtuple("Point", "x label")
RECORDS = [
    {"image": np.full(2, i, "f4"), "at": Point(i / 2, str(i)), "rest": (i, i > 2, np.int8(i))}
    for i in range(5)
]


def plain(value):
    if hasattr(value, "tolist"):
        return str(value.dtype).rpartition(".")[2], value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return (type(value), *map(plain, value)) if isinstance(value, (list, tuple)) else value


@pytest.mark.parametrize(
    "text",
    [
        "DataLoader(table, 4, shuffle=True)",
        "DataLoader(table, 4, True, drop_last=True, generator=own)",
        "DataLoader(table, 3, True, num_workers=2)",
        "DataLoader(table, 3, True, num_workers=2, persistent_workers=True)",
        "DataLoader(table, None, True)",
        "DataLoader(random_split(table, [0.35, 0.65])[1], 4, True)",
        "DataLoader(random_split(table, [3, 7], own)[0] + table, 5)",
        "DataLoader(StackDataset(a=table, b=range(10)), 6)",
        "DataLoader(table, 9, sampler=RandomSampler(table, True, 40))",
        "DataLoader(table, 9, sampler=RandomSampler(table, num_samples=25))",
        "DataLoader(table, 2, sampler=SubsetRandomSampler([1, 4, 7]))",
        "DataLoader(table, 4, sampler=WeightedRandomSampler([1, 0, 5, 2], 9))",
        "DataLoader(table, batch_sampler=[[0, 3], [2]], collate_fn=len)",
        "DataLoader(table, 2, sampler=DistributedSampler(table, 3, 2, seed=5))",
        "DataLoader(table, 2, sampler=DistributedSampler(table, 4, 1, False, drop_last=True))",
        "DataLoader(records, 2)",
        "DataLoader(records, None)",
    ],
)
def test_epochs_match_pytorch(torch, text):
    def epochs(t):
        t.manual_seed(3)
        table = t.utils.data.TensorDataset(t.arange(20.0).view(10, 2), t.arange(10))
        names = {"table": table, "records": RECORDS, "own": t.Generator().manual_seed(1)}
        loader = eval(text, {**vars(t.utils.data), **names})
        return len(loader), plain([list(loader), list(loader), t.rand(1)])

    assert epochs(wengert) == epochs(torch)


@pytest.mark.parametrize("context", multiprocessing.get_all_start_methods()[:2])
def test_workers_are_processes_with_repeatable_seeds_of_their_own(context):
    def epoch():
        wengert.manual_seed(0)
        loader = DataLoader(Noisy(), 3, num_workers=2, multiprocessing_context=context)
        return [wengert.cat(column).tolist() for column in zip(*loader, strict=True)]

    indices, noise, processes = epoch()
    assert (indices, len(set(noise)), len(set(processes))) == (list(range(12)), 12, 2)
    assert epoch()[1] == noise
    assert not multiprocessing.active_children()


def test_streams_are_batched_within_each_worker():
    assert [b.tolist() for b in DataLoader(Stream(), 3, drop_last=True)] == [[0, 1, 2], [3, 4, 5]]
    loader = DataLoader(Stream(), 2, num_workers=2, persistent_workers=True)
    next(iter(loader))  # what this loop asked for must not show up in the next
    assert [batch.tolist() for batch in loader] == [[0, 1], [10, 11], [12, 13], [14]]
    del loader
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("fault", "error", "phrase"),
    [
        ("raise", KeyError, "worker process 0.*no such sample"),
        ("die", RuntimeError, "exited unexpectedly, with code 3"),
        ("stall", RuntimeError, "timed out"),
    ],
)
def test_a_failing_worker_is_reported(fault, error, phrase):
    loader = DataLoader(Noisy(fault), 2, num_workers=2, timeout=5 if fault == "stall" else 0)
    with pytest.raises(error, match=phrase):
        list(loader)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("DataLoader([1], 0)", ValueError),
        ("DataLoader([], shuffle=True)", ValueError),
        ("DataLoader([1], shuffle=True, sampler=[0])", ValueError),
        ("DataLoader([1], persistent_workers=True)", ValueError),
        ("random_split([1, 2, 3], [1, 1])", ValueError),
        ("default_collate([None])", TypeError),
        ("default_collate([[1], [1, 2]])", RuntimeError),
        ("TensorDataset(T.ones(2), T.ones(3))", AssertionError),
    ],
)
def test_bad_arguments_raise(t, text, error):
    with pytest.raises(error):
        eval(text, {**vars(t.utils.data), "T": t})


def test_iterable_datasets_are_chained_by_adding_them(t):
    class Letters(t.utils.data.IterableDataset):
        def __init__(self, text):
            self.text = text

        def __iter__(self):
            return iter(self.text)

        def __len__(self):
            return len(self.text)

    chain = Letters("ab") + Letters("c") + Letters("de")
    assert (type(chain), list(chain), len(chain)) == (t.utils.data.ChainDataset, list("abcde"), 5)


def test_a_subset_is_loaded_in_batches(t):
    subset = t.utils.data.Subset(range(0, 100, 10), [7, 2, 5])
    assert [batch.tolist() for batch in t.utils.data.DataLoader(subset, 2)] == [[70, 20], [50]]


def test_a_subset_reads_several_samples_at_once(t):
    subset = t.utils.data.Subset(range(0, 100, 10), [7, 2, 5])
    assert subset.__getitems__([2, 0]) == [50, 70]


def test_each_epoch_has_pytorchs_shuffle_for_a_rank(torch):
    def orders(t):
        sampler = t.utils.data.DistributedSampler(range(9), num_replicas=2, rank=1, seed=3)
        return [sampler.set_epoch(epoch) or list(sampler) for epoch in (0, 1, 0)]

    first, second, again = orders(wengert)
    assert [first, second, again] == orders(torch)
    assert first == again != second


def test_the_base_classes_have_no_samples(t):
    with pytest.raises(NotImplementedError):
        t.utils.data.Dataset()[0]
    with pytest.raises(NotImplementedError):
        iter(t.utils.data.Sampler())


@pytest.mark.parametrize(
    "text",
    [
        "RandomSampler(range(10), True, 100, own)",
        "RandomSampler(range(2**40), True, 2**16 + 33)",
        "RandomSampler(range(10), False, 95, own)",
        "WeightedRandomSampler([1, 0, 5, 2], 100, True, own)",
        "WeightedRandomSampler([1, 0, 5, 2], 2**16 + 1, True, own)",
        "WeightedRandomSampler([1, 0, 5, 2], 2**17 + 5)",
        "DistributedSampler(range(2), 7, 5)",
        "DistributedSampler(range(2), 7, 5, drop_last=True)",
        "DistributedSampler(range(2), 7, 5, shuffle=False)",
        "DistributedSampler(range(9), 4, 0, shuffle=False, drop_last=True)",
        "DistributedSampler([], 2, 1)",
    ],
)
def test_a_sampler_shares_its_generator_as_pytorchs_does(torch, text):
    def draws(t):
        t.manual_seed(3)
        own = t.Generator().manual_seed(1)
        indices, found = iter(eval(text, {**vars(t.utils.data), "own": own})), []
        for count in (1, 31, 1, 40, None):
            found += itertools.islice(indices, count)
            found += t.rand(1).item(), t.rand(1, generator=own).item()
        return found

    assert draws(wengert) == draws(torch)


@pytest.mark.parametrize(
    "text",
    [
        "RandomSampler(range(10), True, 10**15)",
        "RandomSampler(range(10), True, 10**15, own)",
        "RandomSampler(range(10), False, 10**15)",
        "WeightedRandomSampler([1] * 10, 10**15)",
        "DistributedSampler(range(10**15), 2, 1, shuffle=False)",
    ],
)
def test_an_endless_sampler_draws_as_it_goes(text):
    sampler = eval(text, {**vars(wengert.utils.data), "own": wengert.Generator()})
    batch = next(iter(DataLoader(range(10), 4, sampler=sampler)))
    assert len(batch) == 4


def test_batches_of_a_table_keep_its_history_and_its_errors(t):
    weights = t.ones(4, 2, requires_grad=True)
    memory = t.zeros(4, 2)
    column = memory[:, 0]
    memory += weights  # which gives the view a history too
    table = t.utils.data.TensorDataset(weights, column, t.arange(8).view(2, 4).T)
    rows, firsts, numbers = next(iter(t.utils.data.DataLoader(table, 2, sampler=[3, -3])))
    (rows.sum() + firsts.sum()).backward()
    assert weights.grad.tolist() == [[0, 0], [2, 1], [0, 0], [2, 1]]
    assert numbers.tolist() == [[3, 7], [1, 5]]
    with pytest.raises(IndexError, match="out of bounds for dimension 0"):
        list(t.utils.data.DataLoader(t.utils.data.TensorDataset(numbers), sampler=[2]))


def test_pinned_memory_is_warned_of(t):
    loader = t.utils.data.DataLoader([1, 2], batch_size=2, pin_memory=True)
    with pytest.warns(UserWarning, match="no accelerator is found"):
        batches = iter(loader)
    assert isinstance(batches, t.utils.data.dataloader._BaseDataLoaderIter)
    assert next(batches).tolist() == [1, 2]


def test_a_type_may_get_a_collate_function(monkeypatch):
    def joined(batch, *, collate_fn_map):
        return set().union(*batch)

    data = wengert.utils.data
    monkeypatch.setitem(data._collating.default_collate_fn_map, set, joined)
    assert data.default_collate([{"a": [{1}]}, {"a": [{2}]}]) == {"a": [{1, 2}]}
