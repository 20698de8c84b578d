import io

from rich.console import Console

from otfs_sim.report.study import STUDIES
from otfs_sim.report.terminal import table

ROW = {
    "detector": "sgl",
    "trials": 200,
    "stopped_by": "trials",
    "p_miss": 0.0213,
    "p_miss_low": 0.017,
    "p_miss_high": 0.026,
    "p_false_alarm": 0.0012,
    "nmse_db": -7.04,
    "predicted_p_miss": 0.0209,
    "predicted_nmse_db": -6.9,
    "diverged": 0,
    "ms_per_frame": 5.5,
}


def printed(rows, swept=(), study="curves"):
    text = io.StringIO()
    Console(file=text, width=200).print(table(rows, swept, STUDIES[study].columns(rows)))
    assert max(len(line.rstrip()) for line in text.getvalue().splitlines()) <= 80
    return text.getvalue()


def test_only_the_columns_that_matter():
    text = printed([ROW | {"users.active": 20}], ["users.active"])
    assert " ".join(text.splitlines()[-1].split()) == "20 sgl 0.0213 0.017 to 0.026 0.0209 1.2e-3 -7.0 -6.9 5.5"
    assert "diverged" not in text and "diverged" in printed([ROW | {"diverged": 3}])
    assert "failed" not in text and "failed" in printed([ROW | {"p_user_failure": 0.2}])


def test_no_misses_is_shown_as_a_bound():
    text = printed([ROW | {"p_miss": 0, "p_miss_high": 0.018}])
    assert "<0.0180" in text and "upper bound" in text


def test_the_cap_and_the_floor_are_marked():
    assert "cap" not in printed([ROW])
    text = printed(
        [
            ROW | {"k": 1, "stopped_by": "cap"},
            ROW | {"k": 2, "trials": 31, "stopped_by": "misses"},
            ROW | {"k": 3, "trials": 50, "stopped_by": "floor"},
        ],
        ["k"],
    )
    assert all(part in text for part in ("200*", "1 of 3 rows", "50‡")) and "31*" not in text


def test_a_wide_table_keeps_its_scores_and_its_labels_as_text():
    keys = {"channel.model": "NTN-TDL-D", "preambles.family": "a-long-file-name.npy", "channel.speed_kmh": 500}
    text = printed([ROW | keys | {"detector": "[red]x\x1b", "diverged": 7, "p_user_failure": 0.5}], list(keys))
    assert all(part in text for part in ("0.0213", "1.2e-3", "-7.0")) and "\x1b" not in text
    assert "[/bold]" in printed([ROW | {"detector": "[/bold]"}])


def test_a_long_sweep_is_abridged_to_whole_points():
    rows = [ROW | {"users.active": users, "detector": name} for users in range(1, 1001) for name in ("sgl", "lasso")]
    text = printed(rows, ["users.active"])
    assert text.count("sgl") == text.count("lasso") == 24 and "24 of 1,000 points" in text and "1000  lasso" in text


def test_prediction_access_and_capacity_rows():
    predicted = {"detector": "sgl", "trials": None, "predicted_p_miss": 0.25, "predicted_nmse_db": -3.0}
    assert printed([predicted]).split()[-3:] == ["sgl", "0.250", "-3.0"]
    access = {"detector": "textbook", "success": 0.3, "collision": 0.47, "transmissions": 3.2, "delay_ms": 76.0}
    assert printed([access], study="access").split()[-5:] == ["textbook", "0.300", "0.47", "3.20", "76.0"]
    assert printed([{"detector": "sgl", "users": 20, "users_low": 18, "users_high": 23}], study="capacity").split()[
        -4:
    ] == [
        "20",
        "18",
        "to",
        "23",
    ]
    unmet = {"detector": "sgl", "snr_db": None, "snr_db_low": None, "snr_db_high": None, "limited_by": "range"}
    assert "none†" in printed([unmet], study="capacity")


def test_a_small_sweep_is_shown_whole():
    rows = [ROW | {"k": k, "detector": name} for k in range(20) for name in ("sgl", "lasso", "bayes", "mine")]
    assert printed(rows, ["k"]).count("bayes") == 20


def test_a_sweep_of_one_detectors_option_repeats_no_other_row():
    key = "detectors.mine.alpha"
    rows = [ROW | {key: alpha, "detector": name} for alpha in (1.5, 2.5, 3.5) for name in ("sgl", "mine")]
    lines = [line.split() for line in printed(rows, [key]).splitlines()[-4:]]
    assert [line[:2] for line in lines] == [["sgl", "0.0213"], ["1.5", "mine"], ["2.5", "mine"], ["3.5", "mine"]]


def test_tuned_values_are_in_the_table_or_under_it():
    bare = ROW | {"predicted_p_miss": None, "predicted_nmse_db": None}
    assert printed([bare | {"tuned": "alpha", "alpha": 1.234, "fixed": 7.77}]).split()[-2:] == ["1.23", "5.5"]
    tuned = {"tuned": "alpha_element alpha_group", "alpha_element": 1.5}
    rows = [ROW | tuned | {"users.active": k, "alpha_group": k / 100} for k in (25, 75)]
    assert "Tuned alpha_group of sgl: 0.25, 0.75" in printed(rows, ["users.active"])


def test_packets_lead_the_table():
    packets = {"p_packet_loss": 0.04, "p_packet_loss_low": 0.02, "p_packet_loss_high": 0.07, "ber": 0.003}
    assert "sgl 0.0400 0.02 to 0.07 3.0e-3" in " ".join(printed([ROW | packets]).split())
