import numpy as np
import pytest
from scipy.sparse.linalg import LinearOperator

from receiver import InputError
from receiver.arrays import complex_normal
from receiver.matrix.normalise import normalise

ROWS = np.random.default_rng(0).permutation(64)[:24]
SIGNS = np.random.default_rng(1).choice([-1, 1], 64)
DENSE = np.exp(-2j * np.pi * np.outer(ROWS, np.arange(64)) / 64)


def adjoint(z):
    spectrum = np.zeros(64, complex)
    spectrum[ROWS] = z.ravel()
    return np.fft.ifft(spectrum) * 64


@pytest.mark.parametrize(
    ("matvec", "rmatvec", "dense"),
    [
        (lambda x: np.fft.fft(x)[ROWS], adjoint, DENSE),  # on a column, this transforms the axis of length 1
        (lambda x: DENSE @ (SIGNS * x), lambda z: SIGNS * adjoint(z), DENSE * SIGNS),  # and this broadcasts
    ],
)
def test_products_written_for_vectors_give_what_the_dense_twin_gives(rng, matvec, rmatvec, dense):
    ours, twin = (normalise(each, 4).operator for each in (LinearOperator((24, 64), matvec, rmatvec), dense))
    x, z = complex_normal(rng, 2, 16, 4, 3), complex_normal(rng, 2, 24, 3)
    assert ours.forward(x) == pytest.approx(twin.forward(x), abs=1e-4)
    assert ours.adjoint(z) == pytest.approx(twin.adjoint(z), abs=1e-4)


def test_a_transpose_in_place_of_the_adjoint_is_refused():
    with pytest.raises(InputError, match="rmatvec is not the adjoint"):
        normalise(LinearOperator((24, 64), lambda x: DENSE @ x, lambda z: DENSE.T @ z), 4)
