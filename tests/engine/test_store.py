import sqlite3

import numpy as np
import pytest

from otfs_sim.engine.store import Store, encode
from receiver.errors import InputError


def block(seed, rows=50):
    records = np.zeros(rows, [("misses", int), ("trace", np.float32, (3,)), ("note", "U4")])
    records["misses"], records["trace"], records["note"] = seed, np.random.default_rng(seed).random((rows, 3)), "a\nb"
    return records


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path / "store.sqlite") as store:
        for index in range(40):
            store.add("job", index, encode(block(index)))
    return tmp_path / "store.sqlite"


def test_blocks_come_back_joined_whether_committed_or_not(path):
    with Store(path) as store:
        store.add("job", 40, encode(block(40)))
        assert np.array_equal(store.read("job", range(38, 41)), np.concatenate([block(38), block(39), block(40)]))
        assert store.blocks("job", 3) == {0, 1, 2}
        assert store.blocks("other", 3) == set()


def test_nothing_is_overwritten(path):
    with Store(path) as store:
        store.add("job", 0, encode(block(99)))
    with Store(path) as store:
        assert np.array_equal(store.read("job", range(1)), block(0))


def pragma(statement):
    def spoil(path):
        database = sqlite3.connect(path)
        database.execute(statement)
        database.close()

    return spoil


def flip_a_bit_in_a_record(path):
    data = bytearray(path.read_bytes())
    data[data.index(encode(block(20))[-200:]) + 50] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"not a database, but somebody's notes" * 10), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20000]), "damaged"),
        (flip_a_bit_in_a_record, "damaged"),
        (pragma("PRAGMA user_version = 2"), "newer format 2"),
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
        store.add("job", 40, encode(block(40, rows=5000)))
    with Store(path) as store:
        assert store.blocks("job", 99) == set(range(40))
