import numpy as np
import pytest

from receiver import InputError, Plugin
from receiver.plugins.checks import precheck

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def check(sparse_cell):
    cell = sparse_cell(samples=256, groups=64, size=20, users=6)
    return lambda target, **options: precheck(Plugin.locate(target), options, cell)


def soft(r, tau, alpha=1.5):
    return r * np.maximum(0, 1 - alpha * tau / np.abs(r))


def slopes(r, tau):
    return (np.abs(r) > 1.5 * tau) * (1 - 0.75 * tau / np.abs(r))


def raises(r, tau):
    return np.linalg.inv(r)


class NoCell:
    def __call__(self, r, tau): ...


class FlatScore:
    def __init__(self, cell): ...

    def detect(self, operator, y):
        return operator.adjoint(y), np.zeros(64)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (lambda r, tau: r.real, {}, "real array"),
        (lambda r, tau: r.T, {}, r"\(20, 64\), not \(64, 20\)"),
        (lambda r, tau: None, {}, "returned None"),
        (lambda r, tau: r * np.sqrt(np.abs(r) - tau), {}, "NaN"),
        (lambda r, tau: (r, r), {}, "divergence"),
        (lambda r, tau: (r, None, r[:, 0]), {}, "score, which must be real"),
        (lambda r: r, {}, r"called with \(r, tau\), but its signature is \(r\)"),
        (lambda r, tau, gain: r, {}, "missing .*gain"),
        (raises, {}, r"(?s)raises: raised LinAlgError.*test_checks.py.*return np.linalg.inv\(r\)"),
        (soft, {"alpah": 1}, "did you mean alpha"),
        (soft, {"iterations": 0}, "iterations = 0"),
        (soft, {"alpha": {"tune": [2, 1]}}, "LOW below HIGH"),
        (NoCell, {}, r"called with \(cell\)"),
        (FlatScore, {}, r"score in shape \(64,\), not \(1, 64\)"),
        (FlatScore, {"gain": {"tune": [0, 1]}}, "cannot be tuned"),
    ],
)
def test_faults_are_refused_by_name(check, target, options, message):
    with pytest.raises(InputError, match=message) as caught:
        check(target, **options)
    assert str(caught.value).startswith(f"plug-in {target.__name__.strip('<>')}: ")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda r, tau: r * (np.abs(r) > 2 * tau), "discontinuous"),
        (lambda r, tau: r * (np.linalg.norm(r, axis=1, keepdims=True) > 7 * tau), "discontinuous"),
        (lambda r, tau: soft(r, tau) * np.where(np.abs(r) > 3 * tau, 1.1, 1), "discontinuous"),
        (lambda r, tau: (soft(r, tau), slopes(r, tau).sum()), "divergence"),
        (lambda r, tau: (soft(r, tau), np.mean(np.abs(r) > 1.5 * tau)), "divergence"),
        (lambda r, tau: r * np.random.default_rng().random(), "different estimates"),
    ],
)
def test_what_would_mislead_is_warned_of(check, target, message):
    with pytest.warns(UserWarning, match=message):
        check(target)


@pytest.mark.parametrize(
    "target",
    [
        lambda r, tau: (soft(r, tau), slopes(r, tau).mean()),
        lambda r, tau: r / (1 + np.exp(60 - 2 * np.sum(np.abs(r / tau) ** 2, axis=1, keepdims=True))),
        lambda r, tau: 0 * r,
    ],
)
def test_kinks_steep_slopes_and_a_right_divergence_pass(check, target):
    check(target)
