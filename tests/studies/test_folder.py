import json
import shlex

import numpy as np
import pytest
import tomli_w

import otfs_sim
from otfs_sim.cli import main
from otfs_sim.files import ledger
from otfs_sim.report.folder import Folder
from otfs_sim.studies.jobs import LinkJob
from receiver.errors import InputError

SHRINK = "import numpy as np\ndef denoise(r, tau):\n    return r * np.maximum(1 - {} * tau / (abs(r) + 1e-30), 0)\n"


@pytest.fixture
def run(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda scenario=tiny, **options: otfs_sim.run(scenario, **{"jobs": 1, "out": "out"} | options)


@pytest.fixture
def simulated(monkeypatch):
    """The detector and number of each block that is computed."""
    blocks, real = [], LinkJob.run

    def spy(job, prepared, block):
        blocks.append((job.detector.label, block))
        return real(job, prepared, block)

    monkeypatch.setattr(LinkJob, "run", spy)
    return blocks


def test_without_a_folder_nothing_is_written(run, tmp_path):
    results = run(out=None)
    assert not list(tmp_path.iterdir())
    assert "lasso" in str(results)
    assert results.to_pandas()["p_miss"].tolist() == [results.rows[0]["p_miss"]]
    assert results.to_pandas()["alpha_group"].dtype == float
    assert len(results.to_pandas("trace")) == 8


def test_a_finished_study_computes_and_draws_nothing_but_can_be_redrawn_and_overlaid(run, tmp_path, monkeypatch):
    first = run()
    files = {path.name for path in (tmp_path / "out").iterdir()}
    assert {"results.csv", "trace.csv", "roc.csv", "scenario.toml", "misses.png", "frame.png"} <= files
    with monkeypatch.context() as patch:
        patch.setattr("otfs_sim.report.folder.draw", lambda *_: pytest.fail("drawn again"))
        patch.setattr("otfs_sim.engine.workers.Pool.submit", lambda *_: pytest.fail("a worker was started"))
        assert run(jobs=2) == first
        patch.setattr("otfs_sim.report.folder.draw", lambda *_: {})
        run(out="other", seed=2)
    drawn = {path.name: path.read_text() for path in otfs_sim.plot("out", "other", format="svg")}
    assert "other" in drawn["misses.svg"]


@pytest.mark.usefixtures("no_plots")
class TestWithoutPlots:
    def test_a_rerun_adds_only_what_is_missing_and_equals_a_fresh_run(self, run, simulated, untimed):
        run(trials=50)
        simulated.clear()
        grown = run(trials=100, add_detectors="oracle")
        assert simulated == [("lasso", 1), ("oracle", 0), ("oracle", 1)]
        assert untimed(grown) == untimed(run(trials=100, add_detectors="oracle", out=None))

    def test_an_edited_plugin_or_preamble_file_is_recomputed(self, run, simulated, tmp_path, rng):
        def blocks():
            simulated.clear()
            run(detectors="mine.py:denoise", set={"preambles.family": "book.npy"}, trials=2)
            return len(simulated)

        (tmp_path / "mine.py").write_text(SHRINK.format(1.2))
        np.save("book.npy", np.exp(2j * np.pi * rng.random((32, 16, 4))))
        assert (blocks(), blocks()) == (1, 0)
        (tmp_path / "mine.py").write_text(SHRINK.format(1.4))
        assert blocks() == 1
        np.save("book.npy", np.exp(2j * np.pi * rng.random((32, 16, 4))))
        assert (blocks(), blocks()) == (1, 0)

    def test_the_recorded_command_repeats_the_run(self, run, simulated, tmp_path):
        run(set={"link.snr_db": [0, 3]}, seed=5)
        before = (tmp_path / "out/results.csv").read_bytes()
        simulated.clear()
        assert main(shlex.split(json.loads((tmp_path / "out/run.json").read_text())["command"])[1:]) == 0
        assert (tmp_path / "out/results.csv").read_bytes() == before
        assert not simulated

    def test_tables_that_no_longer_apply_are_removed(self, run, tmp_path):
        run(add_detectors="oracle")
        assert (tmp_path / "out/comparison.csv").exists()
        run()
        assert not (tmp_path / "out/comparison.csv").exists()

    def test_a_disk_that_fills_between_tables_leaves_the_old_set_whole(self, run, tmp_path, monkeypatch):
        def contents():
            return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir() if path.stem != "store"}

        def write(path, *rest, real=ledger.write_whole):
            if path.name == "roc.csv":
                raise OSError("No space left on device")
            real(path, *rest)

        run()
        before = contents()
        monkeypatch.setattr(ledger, "write_whole", write)
        with pytest.raises(OSError, match="No space"):
            run(trials=150)
        assert contents() == before

    @pytest.mark.parametrize("name", ["scenario.toml", "results.csv", "run.json", "misses.png", "codebook.csv"])
    def test_someone_elses_file_is_not_replaced(self, run, tiny, tmp_path, name):
        (tmp_path / name).write_text(tomli_w.dumps(tiny))
        with pytest.raises(InputError, match=f"{name} was not written by otfs-sim"):
            run(out=tmp_path)
        assert [path.name for path in tmp_path.iterdir()] == [name]

    def test_nor_is_it_after_another_study_there_or_by_an_access_run(self, run, tiny, tmp_path):
        otfs_sim.capacity(tiny, miss=0.2, out="out", jobs=1)
        for name, scenario in [("timeline.csv", "rach-3gpp"), ("results.csv", tiny)]:
            (tmp_path / "out" / name).write_text("mine")
            with pytest.raises(InputError, match=f"{name} was not written by otfs-sim"):
                run(scenario)
            assert (tmp_path / "out" / name).read_text() == "mine"

    @pytest.mark.parametrize("name", ["results.csv", "scenario.toml"])
    def test_an_edited_file_moves_to_earlier(self, run, tmp_path, capsys, name):
        run()
        edited = (tmp_path / "out" / name).read_bytes().replace(b"\r\n", b",mine\r\n") + b"\n"
        (tmp_path / "out" / name).write_bytes(edited)
        run()
        assert (tmp_path / "out/earlier/1" / name).read_bytes() == edited != (tmp_path / "out" / name).read_bytes()
        assert f"earlier/1, because {name} was edited" in capsys.readouterr().err

    def test_so_do_the_results_of_another_scenario_but_not_of_one_that_has_grown(self, run, tmp_path, capsys):
        run(trials=50)
        grown = run(trials=100, add_detectors="oracle")
        assert not (tmp_path / "out/earlier").exists()
        other = run(set={"link.snr_db": 3})
        said = capsys.readouterr().err
        assert "(100 frames) cannot be reused, because of a change in link.snr_db" in said
        assert "another scenario" in said
        run(seed=9)
        assert otfs_sim.read("out/earlier/1").rows == grown.rows
        assert otfs_sim.read("out/earlier/2").to_pandas("frames").equals(other.to_pandas("frames"))

    def test_an_option_that_is_a_list_reaches_the_tables(self, run, tiny, tmp_path):
        (tmp_path / "mine.py").write_text(SHRINK.format("kernel[0]").replace("tau)", "tau, kernel)", 1))
        run(tiny | {"detectors": {"mine": {"type": "mine.py:denoise", "kernel": [[1.0, 0.5, 0.25]]}}}, trials=2)
        assert json.loads(otfs_sim.read("out").rows[0]["kernel"]) == [1.0, 0.5, 0.25]

    def test_predict_and_capacity_leave_a_runs_files_alone(self, run, tiny, tmp_path):
        run()
        files = [tmp_path / "out" / name for name in ("results.csv", "scenario.toml", "run.json")]
        before = [file.read_bytes() for file in files]
        assert "predicted" in str(otfs_sim.predict(tiny, out="out", jobs=1).folder)
        found = otfs_sim.capacity(tiny, miss=0.2, out="out", jobs=1)
        assert Folder(tmp_path / "out", "capacity").read().rows == found.rows
        assert [file.read_bytes() for file in files] == before

    def test_only_runs_of_the_same_sweep_are_overlaid(self, run):
        run()
        run(out="other", set={"link.snr_db": [0, 3]})
        with pytest.raises(InputError, match=r"other sweeps link\.snr_db"):
            otfs_sim.plot("out", "other")
