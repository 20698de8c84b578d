import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from otfs_sim.link.channels.channel import OwnProfile
from otfs_sim.link.settings import LinkSettings
from otfs_sim.scenario import names
from otfs_sim.scenario.load import load
from receiver.errors import InputError

PLUGIN = "raise SystemExit('loading a scenario must not run this')\ndef denoise(r, tau, table=None): return r\n"


def labels(scenario):
    return [detector.label for detector in scenario.points[0].detectors]


def fingerprints(scenario):
    return [point.fingerprint() for point in scenario.points]


@pytest.mark.parametrize("name", names.names())
def test_a_named_scenario_loads_and_its_resolved_file_gives_it_again(name, tmp_path):
    scenario = load(name.upper())
    (tmp_path / "again.toml").write_text(scenario.toml, encoding="utf-8")
    again = load(tmp_path / "again.toml")
    assert scenario.name == name and scenario.description
    assert (fingerprints(again), again.swept, again.run) == (fingerprints(scenario), scenario.swept, scenario.run)


def test_an_empty_scenario_is_the_defaults_with_sgl():
    scenario = load({})
    [point] = scenario.points
    assert (point.link, labels(scenario), scenario.run.trials) == (LinkSettings(), ["sgl"], 200)
    assert (point.link.frame.samples, point.link.preambles.count, point.link.link.sensing) == (1024, 256, "gaussian")


def test_defaults_that_follow_other_keys():
    for change in ("channel.model=eva", "preambles.family=QPSK"):
        assert load("massive-access", set=[change]).points[0].link.link.sensing == "otfs"
    assert load({"run": {"misses": 10}}).run.trials == 100_000
    assert load({"run": {"misses": 10}}, trials=7).run.trials == 7
    assert load({"users": {"load": 0.05}}).points[0].link.users.active == 51
    point = load({"channel": {"model": "EVA"}}, detectors=["lasso", "correlator", "mixture", "oracle"]).points[0]
    assert [detector.basis for detector in point.detectors] == ["grid", "grid", "prolate", "prolate"]


def test_spelling_does_not_change_a_scenario(tmp_path):
    tidy = {"channel": {"model": "Veh-A"}, "users": {"active": 20, "choice": "random"}, "run": {"trials": 100000}}
    typed = (
        '[channel]\nmodel = "VEH-a"\n[users]\nactive = 20.0\nchoice = "Random"\n[run]\ntrials = 1e5\n[detectors.SGL]'
    )
    (tmp_path / "typed.toml").write_text(typed, encoding="utf-8-sig", newline="\r\n")
    scenario = load(tmp_path / "typed.toml")
    assert (fingerprints(scenario), scenario.run) == (fingerprints(load(tidy)), load(tidy).run)


def test_lists_give_every_combination_once():
    scenario = load({"users": {"active": np.array([1, 2, 2])}, "link.snr_db": "0:5:5"})
    assert scenario.swept == ("users.active", "link.snr_db")
    assert [tuple(point.values.values()) for point in scenario.points] == [(1, 0), (1, 5), (2, 0), (2, 5)]
    assert [(p.link.users.active, p.link.link.snr_db) for p in scenario.points] == [(1, 0), (1, 5), (2, 0), (2, 5)]


def test_lists_advance_together_until_one_is_pinned():
    sweep = {
        "frame": {"delay_bins": [16, 32], "doppler_bins": [8, 16]},
        "run": {"together": [["frame.delay_bins", "frame.doppler_bins"]]},
    }
    assert [point.link.frame.samples for point in load(sweep).points] == [128, 512]
    assert [point.link.frame.samples for point in load(sweep, set="frame.delay_bins=10").points] == [80, 160]


def test_a_detectors_sweep_leaves_the_others_alone():
    first, second = load({}, detectors=["sgl", "lasso"], set=["detectors.sgl.alpha_element=1,2"]).points
    assert [point.detectors[0].options.alpha_element for point in (first, second)] == [1, 2]
    assert first.detectors[0].identity != second.detectors[0].identity
    assert first.detectors[1].identity == second.detectors[1].identity


def test_what_is_nested_deeper_is_literal():
    kernel = {"type": abs, "kernel": [[0.25, 0.5]], "gain": {"tune": [0, 2]}, "note": "1:3"}
    scenario = load({"channel": {"model": {"delays_ns": [0, 300], "powers_db": [0, -3]}}, "detectors": {"a": kernel}})
    [point] = scenario.points
    assert scenario.swept == () and point.link.channel.model == OwnProfile(delays_ns=(0, 300), powers_db=(0, -3))
    assert point.detectors[0].options.model_extra == {"kernel": [0.25, 0.5], "gain": {"tune": [0, 2]}, "note": "1:3"}


def test_choosing_and_adding_detectors(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    assert labels(load("massive-access", detectors=["Bayes", "LASSO"])) == ["bayes", "lasso"]
    assert load("paper-fig2", detectors="lasso").points[0].detectors[0].options.alpha_element == 1
    assert labels(load({}, add_detectors=[lambda r, tau: r, lambda r, tau: -r])) == ["sgl", "lambda", "lambda-2"]
    assert labels(load({}, detectors={"slow": {"type": "sgl", "solver": "ista"}, "b": "bayes"})) == ["slow", "b"]
    assert labels(load({}, detectors="new", set=["detectors.new.type=lasso"])) == ["new"]
    added = load({}, add_detectors=f"{tmp_path}/mine.py:denoise", set=["detectors.denoise.gain=2"])
    assert labels(added) == ["sgl", "mine.py:denoise"] and added.points[0].detectors[1].options.model_extra == {
        "gain": 2
    }


def test_assume_changes_only_what_a_detector_is_prepared_for():
    slow = {"type": "mixture", "assume": {"channel": {"speed_kmh": 0}, "users.active": 5}}
    point = load({"channel": {"model": "EVA", "speed_kmh": 300}, "detectors": {"slow": slow, "sgl": {}}}).points[0]
    assert point.detectors[0].assumed == point.link.replace({"channel.speed_kmh": 0, "users.active": 5}) != point.link
    assert point.detectors[1].assumed == point.link
    # The true link's keys need not suit the assumed one.
    point = load({"channel": {"model": "EVA", "speed_kmh": 3}, "detectors.sgl.assume.channel.model": "grid"}).points[0]
    assert point.detectors[0].assumed.channel.on_grid and point.detectors[0].assumed.link.sensing == "otfs"


def test_with_values_pins_keys_and_checks_again():
    scenario = load({"users": {"load": [0.01, 0.02]}, "link": {"snr_db": [0, 5]}})
    pinned = scenario.with_values({"users.active": 37})
    assert pinned.swept == ("link.snr_db",) and {point.link.users.active for point in pinned.points} == {37}
    with pytest.raises(InputError, match="300 users"):
        scenario.with_values({"users.active": 300})


def test_files_count_by_their_contents_and_are_found_from_any_folder(tmp_path, monkeypatch, rng):
    codebook = rng.normal(size=(30, 8, 8)) + 1j * rng.normal(size=(30, 8, 8))
    text = """
        frame = {delay_bins = 8, doppler_bins = 8}
        preambles.family = "codebook.npy"
        detectors.mine = {type = "mine.py:denoise", table = "table.txt"}
    """
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        np.save(folder / "codebook.npy", codebook)
        for name, contents in {"s.toml": text, "mine.py": PLUGIN, "table.txt": "1"}.items():
            (folder / name).write_text(contents)
    monkeypatch.chdir(tmp_path)
    first = load("a/s.toml")
    assert first.points[0].link.preambles.count == 30
    assert first.points[0].detectors[0].options.model_extra == {"table": str(tmp_path / "a" / "table.txt")}
    Path("resolved.toml").write_text(first.toml)
    scipy.io.savemat("codebook.mat", {"P": codebook})
    for same in (load("b/s.toml"), load("resolved.toml"), load("b/s.toml", set=["preambles.family=codebook.mat"])):
        assert fingerprints(same) == fingerprints(first)

    seen = set(fingerprints(first))
    for edit in (
        lambda: np.save("a/codebook.npy", codebook.conj()),
        lambda: Path("a/mine.py").write_text(PLUGIN + "x = 1"),
        lambda: Path("a/table.txt").write_text("2"),
    ):
        edit()
        seen |= set(fingerprints(load("a/s.toml")))
    assert len(seen) == 4
    assert fingerprints(first.with_values({"run.seed": 2})) == fingerprints(first)  # nothing is read again


def test_a_points_values_pin_that_point(tmp_path):
    np.save(tmp_path / "ones.npy", np.ones((256, 64, 16)))
    own = {"delays_ns": [0], "powers_db": [0]}
    scenario = load({"preambles.family": ["QPSK", tmp_path / "ones.npy"], "channel.model": ["eva", own]})
    assert [point.values["preambles.family"] for point in scenario.points[::2]] == ["qpsk", "ones.npy"]
    for point in scenario.points:
        assert fingerprints(scenario.with_values(point.values)) == [point.fingerprint()]


def test_the_documented_keys_are_the_schemas():
    reference = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "reference.py"))
    page = reference["PAGE"].read_text(encoding="utf-8")
    assert page == reference["page"](), "run python scripts/reference.py"
    example = page.split("```toml")[1].split("```")[0]
    assert labels(load(tomllib.loads(example))) == ["sgl", "no-doppler"]
