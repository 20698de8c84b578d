import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.reception import memory
from otfs_sim.scenario.keys import KNOWN, dotted
from otfs_sim.scenario.load import load
from receiver.errors import InputError


def refusal(scenario=None, **options):
    with pytest.raises(InputError) as caught:
        load(scenario or {}, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("link.snr_bd=10", ["link.snr_bd", "did you mean link.snr_db"]),
        ("users.snr_db=10", ["did you mean link.snr_db"]),
        ("snr=10", ["did you mean link.snr_db"]),
        ("chanel.paths=2", ["did you mean channel.paths"]),
        ("link=3", ["[link]"]),
        ("users.active=true", ["users.active", "whole number"]),
        ("users.active=2.5", ["2.5", "whole number"]),
        ("users.active=[]", ["empty list"]),
        ("link.snr_db=nan", ["link.snr_db = nan"]),
        ("link.snr_db=-inf", ["link.snr_db"]),
        ("link.snr_db=true", ["link.snr_db"]),
        ("users.power_spread_db=inf", ["finite"]),
        ("detection.false_alarm=1e-7", ["0.000001"]),
        ("run.seed=1,2", ["never sweep"]),
        ("users.active=10,300,400", ["300", "256"]),
        ("users.active=1 users.load=0.1", ["keep one"]),
        ("channel.paths=41", ["41", "40 bins"]),
        ("channel.delay_taps=1025", ["channel.delay_taps", "1025 delay bins", "1024"]),
        ("channel.doppler_taps=1025", ["channel.doppler_taps", "1025 Doppler bins", "1024"]),
        ("channel.model=EVB channel.speed_kmh=3", ["did you mean EVA"]),
        ("channel.model={delays_ns=[0,1],powers_db=[0]}", ["2 delays_ns", "1 powers_db"]),
        ("channel.model=EVA channel.paths=3", ["channel.paths", "EVA"]),
        ("channel.speed_kmh=3", ["channel.speed_kmh", "profile"]),
        ("detection.window_delay_us=3", ["window_delay_us", "profile"]),
        ("channel.model=EVA link.sensing=gaussian", ["EVA", "otfs"]),
        ("preambles.family=qpsk link.sensing=otfs,gaussian", ["preambles.family", "otfs"]),
        ("channel.model=EVA link.snr_per=coefficient", ["coefficient"]),
        ("channel.model=EVA,ETU channel.delay_spread_ns=30", ["delay_spread_ns"]),
        ("link.antenna_correlation=0.5", ["link.antennas"]),
        # 2·300 km/c + 2.51 µs against 16/15 kHz, and 4 GHz · 300,000 km/h / c against half of 960 kHz.
        ("channel.model=EVA channel.cell_radius_m=3e5", ["2004 µs", "frame.doppler_bins"]),
        ("channel.model=EVA channel.speed_kmh=3e5", ["1111880 Hz", "frame.delay_bins"]),
        ("channel.model=EVA detection.window_delay_us=2000", ["detection.window_delay_us"]),
        ("detectors.slg.iterations=3", ["did you mean sgl"]),
        ("detectors.sgl.alpha_elemnt=3", ["did you mean alpha_element"]),
        ("detectors.lasso.alpha_group=1", ["not a key of lasso"]),
        ("detectors.sgl.alpha_group=big", ["number or 'auto'"]),
        ("detectors.sgl.basis=prolate", ["prolate", "profile"]),
        ("detectors.sgl.assume.frame.delay_bins=32", ["assume", "frame.delay_bins"]),
        ("detectors.sgl.assume.link.antennas=2", ["assume", "link.antennas"]),
        ("detectors.sgl.assume.users.active=-1", ["detectors.sgl.assume.users.active"]),
        ("detectors.a.type=absent.py:f", ["absent.py"]),
        ("users.active=1,2 link.snr_db=1:3 run.together=[['users.active','link.snr_db']]", ["has 2", "has 3"]),
        ("users.active=1,2 run.together=[['users.activ']]", ["did you mean users.active"]),
        ("users.active=1:200 link.snr_db=0:0.01:10", ["200,200 points", "100,000"]),
        ("frame.delay_bins=65536 frame.doppler_bins=65536 link.antennas=1000", ["GB of memory"]),
    ],
)
def test_one_mistake_gets_one_line_with_its_cause(changes, words):
    message = refusal(set=changes.split())
    assert "\n" not in message and all(word in message for word in words), message


@pytest.mark.parametrize(
    "changes",
    [
        "users.active=300 users.choice=random",
        "users.active=0 link.snr_db=inf",
        "channel.model=EVA,TDL-C channel.delay_spread_ns=30",
        "link.antennas=1,2 link.antenna_correlation=0.5",
        "frame.delay_bins=8 frame.doppler_bins=5 channel.paths=40 users.active=256",
    ],
)
def test_what_is_just_within_the_rules_is_accepted(changes):
    assert load({}, set=changes.split()).points


def test_all_mistakes_come_at_once_and_each_once():
    message = refusal(
        {
            "link": {"snr_bd": 1, "antennas": [0, -1], "snr_db": list(range(20))},
            "users": {"active": [300, 400]},
            "channel": {"paths": 50},
            "detectors": {"slg": {}, "lasso": {"iterations": "many"}},
        }
    )
    assert "6 mistakes" in message
    assert all(message.count(word) == 1 for word in ("snr_bd", "antennas", "users.active", "paths", "many", '"slg"'))


def test_a_refused_value_causes_no_second_complaint():
    assert "users" not in refusal({"preambles": {"cuont": 500}, "users": {"active": 300}})
    assert "users" not in refusal({"preambles": {"count": "500"}, "users": {"active": 300}})


def test_unknown_names_get_the_nearest():
    assert "did you mean massive-access" in refusal("masive-access")
    assert "did you mean group-lasso" in refusal(detectors=["group_lasso"])
    assert "not among those chosen" in refusal(detectors=["sgl"], set=["detectors.bayes.iterations=3"])


@pytest.mark.parametrize(
    ("contents", "words"),
    [(b"[link\n", "line 1"), ("a =\xa01".encode(), r"a =\xa01"), ("a = 1".encode("utf-16"), "UTF-8")],
)
def test_a_file_that_is_not_toml(tmp_path, contents, words):
    (tmp_path / "s.toml").write_bytes(contents)
    assert words in refusal(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("key", "array", "words"),
    [
        ("preambles.family", np.ones((256, 16, 64)), "256×16×64 does not fit .*count, 64, 16"),
        ("preambles.family", np.ones(7), "7 does not fit"),
        ("preambles.family", np.arange(3)[:, None, None] * np.ones((64, 16)), "preamble 0 .* all zeros"),
        ("preambles.family", np.full((2, 2, 2), np.nan), "NaN"),
        ("preambles.family", np.array([{}]), "array.npy"),
        ("channel.samples", np.ones((100, 3)), "100×3"),
    ],
)
def test_a_file_of_the_wrong_numbers(tmp_path, key, array, words):
    np.save(tmp_path / "array.npy", array)
    with pytest.raises(InputError, match=words):
        load({key: tmp_path / "array.npy"})


def test_memory_is_judged_for_each_detector(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * 10**9)
    million = {"frame": {"delay_bins": 1024, "doppler_bins": 100}, "preambles": {"count": 25_600}}
    assert load(million, set=["detectors.sgl.iterations=20"]).points
    assert "detector sbl needs" in refusal(million, detectors=["sbl"])  # its matrix alone is 839 GB


KEYS = [*map(dotted, KNOWN), "link", "detectors", "detectors.sgl", "description", "channel.model.delays_ns"]
KEYS += [f"detectors.sgl.{key}" for key in ("type", "basis", "iterations", "assume", "assume.channel.model")]
WORDS = st.sampled_from(
    ["", "EVA", "otfs", "random", "sgl", "a.py:f", "1:3", "users.active", "x.npy", "~x/a.b", "\0.npy"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 70) | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4))
def test_any_document_loads_or_is_refused(document):
    try:
        scenario = load(document)
    except InputError as error:
        assert str(error).startswith("the scenario")
    else:
        assert scenario.points and scenario.toml


@pytest.mark.parametrize("depth", [100, 400, 5000])
@pytest.mark.parametrize("key", ["link.snr_db", "detectors.mine.kernel"])
@pytest.mark.parametrize("nest", [" = " + "[@1]@", " = {a=@1}@", ".a@ = 1"], ids=["list", "table", "key"])
def test_deep_nesting_is_one_mistake(tmp_path, depth, key, nest):
    line = key + re.sub(r"(\[|\]|\{a=|\}|\.a)@", lambda part: part[1] * depth, nest)
    (tmp_path / "deep.toml").write_text(line)
    for scenario, changes in ((tmp_path / "deep.toml", []), ({}, [line])):
        with pytest.raises(InputError, match="nested more than 32 deep"):
            load(scenario, set=changes)
