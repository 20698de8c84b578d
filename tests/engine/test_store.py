import sqlite3

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otfs_sim.engine.blocks import Block
from otfs_sim.engine.store import Store
from receiver.errors import InputError

KEY = "a" * 32


def block(seed, rows=50):
    records = np.zeros(rows, [("misses", int), ("trace", np.float32, (3,)), ("note", "U4")])
    records["misses"], records["trace"], records["note"] = seed, np.random.default_rng(seed).random((rows, 3)), "a\nb"
    return records


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path / "store.sqlite") as store:
        for index in range(40):
            store.add(KEY, index, Block.of(block(index)))
    return tmp_path / "store.sqlite"


def test_blocks_come_back_joined_whether_committed_or_not(path):
    with Store(path) as store:
        store.add(KEY, 40, Block.of(block(40)))
        assert np.array_equal(store.read(KEY, range(38, 41)), np.concatenate([block(38), block(39), block(40)]))
        assert store.blocks(KEY, 3) == {0, 1, 2}
        assert store.blocks("other", 3) == set()


def test_nothing_is_overwritten(path):
    with Store(path) as store:
        store.add(KEY, 0, Block.of(block(99)))
    with Store(path) as store:
        assert np.array_equal(store.read(KEY, range(1)), block(0))


def pragma(statement):
    def spoil(path):
        database = sqlite3.connect(path)
        database.execute(statement)
        database.close()

    return spoil


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(st.floats(0, 1) | st.floats(0, 0.003), st.binary(min_size=20, max_size=20))
def test_twenty_damaged_bytes_cost_only_the_blocks_that_they_touch(path, place, noise):
    data, copy = bytearray(path.read_bytes()), path.with_name("copy.sqlite")
    start = int(place * (len(data) - 20))
    data[start : start + 20] = noise
    copy.write_bytes(data)
    with Store(copy) as store:
        kept = store.blocks(KEY)
        assert len(kept) >= 38
        assert all(np.array_equal(store.read(KEY, range(index, index + 1)), block(index)) for index in kept)


def test_a_store_cut_short_keeps_its_beginning_and_the_damaged_file(path, capsys):
    path.write_bytes(cut := path.read_bytes()[: path.stat().st_size * 3 // 4])
    with Store(path, writable=False) as store:
        assert set(range(20)) < store.blocks(KEY) < set(range(40))
    assert path.read_bytes() == cut
    with Store(path) as store:
        assert set(range(20)) < store.blocks(KEY)
    assert path.with_name("store.damaged-1.sqlite").read_bytes() == cut
    assert "sound blocks are kept" in capsys.readouterr().err


def test_details_of_any_length_go_with_their_block(path):
    with Store(path) as store:
        for index, rows in enumerate([3, 0, 7]):
            store.add("b" * 32, index, Block.of(block(index), block(rows, rows)))
    with Store(path) as store:
        assert store.read("b" * 32, range(3), "details")["misses"].tolist() == [3] * 3 + [7] * 7


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"not a database, but somebody's notes" * 10), "damaged"),
        (pragma("PRAGMA user_version = 3"), "newer format 3"),
        (pragma("PRAGMA application_id = 0"), "not an otfs-sim store"),
    ],
)
def test_a_store_that_cannot_be_trusted_is_refused_and_left_alone(path, spoil, message):
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        Store(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_full_disk_loses_nothing_that_was_stored(path):
    with pytest.raises(OSError, match="full"), Store(path) as store:
        store._database.execute("PRAGMA max_page_count = 1")  # SQLite keeps what there is, and cannot grow
        store.add(KEY, 40, Block.of(block(40, rows=5000)))
    with Store(path) as store:
        assert store.blocks(KEY, 99) == set(range(40))
