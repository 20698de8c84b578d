import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import receiver
from receiver.arrays import complex_normal
from receiver.matrix.normalise import normalise

ROWS, GROUPS, SIZE = 128, 64, 4
COLUMNS, USED = GROUPS * SIZE, [3, 20, 41]


def observe(rng, matrix, real=False, taps=SIZE):
    x = np.zeros((matrix.shape[1] // SIZE, SIZE), float if real else complex)
    x[USED, :taps] = np.sign(rng.normal(size=(3, taps)) if real else complex_normal(rng, 3, taps))
    y = matrix @ x.ravel()
    noise = rng.normal(size=len(y)) if real else complex_normal(rng, len(y))
    return x.ravel(), y + 0.03 * np.abs(y).mean() * noise


def assert_recovers(found, x, error=0.1):
    assert found.detected.tolist() == USED
    assert np.linalg.norm(found.estimate - x) < error * np.linalg.norm(x)


@pytest.fixture
def matrix(rng):
    return complex_normal(rng, ROWS, COLUMNS).astype(complex)


@pytest.mark.parametrize(("kind", "scale"), [(np.asarray, 1e-200), (csr_array, 1), (aslinearoperator, 1e200)])
def test_any_kind_scale_and_column_norms_answer_in_the_users_units(rng, matrix, kind, scale):
    matrix = matrix * scale * rng.uniform(0.5, 2, COLUMNS) * np.repeat(10 ** rng.uniform(-0.3, 0.3, GROUPS), SIZE)
    matrix[:, :5] = 0
    x, y = observe(rng, matrix)
    found = receiver.detect(kind(matrix), 1e30 * y, group_size=SIZE)
    assert_recovers(found, 1e30 * x)
    assert not found.estimate[:5].any()
    np.testing.assert_allclose(found.power[USED], 1e60 * SIZE, rtol=0.3)


def test_a_real_operator_keeps_the_imaginary_part(rng):
    real = rng.normal(size=(ROWS, COLUMNS))
    operator = LinearOperator(real.shape, lambda v: real @ v.astype(float), lambda v: real.T @ v.astype(float))
    x, y = observe(rng, real)
    assert_recovers(receiver.detect(operator, y, SIZE), x)


def test_a_real_problem_has_a_real_answer_and_its_own_threshold(rng):
    real = rng.normal(size=(ROWS, COLUMNS))
    problem = receiver.Problem(real, SIZE, detector="group-lasso", false_alarm=0.01)
    x, y = observe(rng, real, real=True)
    found = problem.detect(y)
    assert found.estimate.dtype == float
    assert np.linalg.norm(found.estimate - x) < 0.1 * np.linalg.norm(x)
    # The law of complex noise would give 5%.
    assert 0.003 < np.mean([problem.detect(rng.normal(size=ROWS)).active for _ in range(50)]) < 0.02


def test_the_data_choose_between_sparse_and_full_groups(rng, matrix):
    problems = [receiver.Problem(matrix, SIZE, detector=kind) for kind in ("sgl", "lasso", "group-lasso")]
    for taps in (1, SIZE):
        x, y = observe(rng, matrix, taps=taps)
        default, *special = (np.linalg.norm(problem.detect(y).estimate - x) for problem in problems)
        assert default < 1.2 * min(special)


@pytest.mark.parametrize(
    "options",
    [{"detector": lambda r, tau: r * np.maximum(0, 1 - tau / np.abs(r))}, {"detector": "bayes"}, {"refit": True}],
)
def test_other_detectors_and_several_antennas(rng, matrix, options):
    x = np.stack([observe(rng, matrix)[0] for _ in range(2)], axis=1)
    y = matrix @ x + 0.1 * complex_normal(rng, ROWS, 2)
    assert_recovers(receiver.detect(matrix, y, SIZE, false_alarm=3e-4, **options), x)


@pytest.mark.parametrize("name", ["uniform", "identity", "partial DFT", "near duplicates"])
def test_odd_matrices_find_the_users_and_few_others(rng, matrix, name):
    matrix = {
        "uniform": rng.random(matrix.shape),
        "identity": np.eye(COLUMNS),
        "partial DFT": np.fft.fft(np.eye(2 * COLUMNS))[rng.permutation(2 * COLUMNS)[:ROWS]],
        "near duplicates": np.repeat(matrix[:, ::2], 2, axis=1) + 1e-3 * matrix,
    }[name]
    found = receiver.detect(matrix, observe(rng, matrix)[1], SIZE)
    assert found.active[USED].all()
    assert found.active.sum() <= len(USED) + 1


@pytest.mark.parametrize("zero", ["A", "y"])
def test_zeros_are_finite_and_detect_nothing(matrix, zero):
    found = receiver.detect(matrix * (zero != "A"), np.ones(ROWS) * (zero != "y"))
    assert not found.estimate.any()
    assert not found.active.any()


def test_a_tall_operators_column_norms_are_estimated(rng):
    tall = rng.normal(size=(1500, 8)) * np.arange(1, 9)
    np.testing.assert_allclose(normalise(aslinearoperator(tall), 1).gains, 1 / np.linalg.norm(tall, axis=0), rtol=0.08)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"group_size": 5}, "12 columns, which the group size 5"),
        ({"group_size": 0}, "group size"),
        ({"y": np.ones(7)}, r"6 rows.*\(7,\)"),
        ({"y": np.full(6, np.nan)}, "y holds 6 values that are NaN"),
        ({"A": np.ones(6)}, "must be a matrix"),
        ({"A": "A.npy"}, "must hold numbers"),
        ({"A": LinearOperator((6, 12), lambda v: v[:6])}, "rmatvec"),
        ({"detector": "laso"}, "did you mean lasso"),
        ({"detector": "oracle"}, "no detector oracle"),
        ({"alpha_elemnt": 1}, "did you mean alpha_element"),
        ({"iterations": -1}, "iterations = -1"),
        ({"false_alarm": 0.0}, "false_alarm"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(receiver.InputError, match=message):
        receiver.detect(**{"A": np.ones((6, 12)), "y": np.ones(6)} | change)
