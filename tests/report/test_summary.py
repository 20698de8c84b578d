import itertools

import otfs_sim
from otfs_sim.report.summary import remarks, summary


def tables(points, **cells):
    """Each point is (its swept values, each detector's miss rate). Differences are known to ±0.01."""
    results, comparison = [], []
    for values, rates in points:
        results += [values | {"detector": label, "trials": 50} | cells.get(label, {}) for label in rates]
        for first, second in itertools.combinations(rates, 2):
            difference = rates[first] - rates[second]
            limits = {"difference_low": difference - 0.01, "difference_high": difference + 0.01}
            comparison.append(values | {"detector": first, "versus": second, "metric": "p_miss"} | limits)
    return {"results": results, "comparison": comparison}


def test_the_summary_says_who_is_better_where():
    limits = {10: (-1, 1), 20: (-2, -1), 30: (-2, -1), 40: (-2, -1), 50: (1, 2), 60: (None, None)}
    pair = {"detector": "a", "versus": "b", "metric": "p_miss"}
    rows = [pair | {"k": k, "difference_low": low, "difference_high": high} for k, (low, high) in limits.items()]
    assert summary(rows, ["k"]) == [
        "Misses, a against b: a is better at k = 20 to 40; b is better at k = 50; "
        "the data cannot tell them apart at k = 10, 60."
    ]


def test_each_detector_meets_the_best_other_and_never_one_that_is_told():
    rates = {"oracle": 0.0, "sgl": 0.3, "bayes": 0.1, "lasso": 0.4, "mine": 0.2}
    assert remarks(tables([({}, rates)], oracle={"told": True}), [], 1e-3) == [
        "Misses, sgl against bayes: bayes is better.",
        "Misses, bayes against lasso: bayes is better.",
        "Misses, bayes against mine: bayes is better.",
    ]


def test_a_sweep_of_one_detectors_option_counts_the_others_comparison_once():
    key = "detectors.mine.alpha"
    points = [({key: alpha}, {"bayes": 0.1, "sgl": 0.3, "mine": 0.045 * alpha}) for alpha in range(1, 6)]
    first, second = remarks(tables(points), [key], 1e-3)
    assert first == "Misses, bayes against sgl: bayes is better."
    assert f"bayes is better at {key} = 3 to 5" in second and f"mine is better at {key} = 1, 2" in second


def test_fewer_misses_bought_with_false_alarms_win_nothing():
    lax = {"p_false_alarm": 0.1, "p_false_alarm_low": 0.05}
    points = [({"k": 1}, {"classic": 0.0, "sgl": 0.2}), ({"k": 2}, {"classic": 0.5, "sgl": 0.2})]
    assert remarks(tables(points, classic=lax), ["k"], 1e-3) == [
        "Misses, classic against sgl: sgl is better at k = 2; too many false alarms allow no verdict at k = 1.",
        "classic has 100 times the false alarms of its target at every point.",
    ]
    assert "classic is better at k = 1" in remarks(tables(points, classic=lax), ["k"], 0.1)[0]
    unlucky = {"p_false_alarm": 0.004, "p_false_alarm_low": 0.0005}
    assert "classic is better at k = 1" in remarks(tables(points, classic=unlucky), ["k"], 1e-3)[0]


def test_a_swept_target_is_each_points_own():
    key, lax = "detection.false_alarm", {"p_false_alarm": 0.1, "p_false_alarm_low": 0.05}
    points = [({key: target}, {"a": 0.0, "b": 0.2}) for target in (0.001, 0.1)]
    assert f"a is better at {key} = 0.1;" in remarks(tables(points, a=lax), [key], None)[0]


def test_diverged_frames_are_told_in_words():
    rows = [{"k": k, "detector": "sgl", "trials": 50, "diverged": count} for k, count in {1: 0, 2: 3, 3: 9}.items()]
    [line] = remarks({"results": rows}, ["k"], 1e-3)
    assert line.startswith("sgl failed on 12 of 100 frames at k = 2, 3: it diverged")


def test_a_grid_that_leaks_is_named_as_the_cause():
    link = {
        "frame": {"delay_bins": 32, "doppler_bins": 8},
        "preambles": {"count": 32},
        "users": {"active": 12},
        "channel": {"model": "Veh-A", "speed_kmh": 500},
        "link": {"snr_db": [-15, 20]},
        "detectors": {"grid": {"type": "correlator"}, "fine": {"type": "correlator", "basis": "prolate"}},
    }
    results = otfs_sim.run(link, trials=20, jobs=1)
    [line] = [line for line in remarks(results.tables, results.swept, 1e-3) if "basis" in line]
    assert line.startswith("The basis of grid causes misses at link.snr_db = 20") and 'basis = "prolate"' in line
