import itertools
from pathlib import Path

import komm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from receiver import InputError
from receiver.arrays import complex_normal
from receiver.decoding.check import passes, with_check
from receiver.decoding.codes import CODES, code_of, locate_code
from receiver.decoding.denoiser import CodeDenoiser
from receiver.decoding.packet import PacketFormat

PUNCTURING = {
    "convolutional": [[1], [1]],
    "convolutional-2/3": [[1, 1], [1, 0]],
    "convolutional-3/4": [[1, 1, 0], [1, 0, 1]],
}


def test_the_check_is_the_catalogues():
    word = with_check(np.unpackbits(np.frombuffer(b"123456789", np.uint8))[None])
    assert np.packbits(word[0, -16:]).tobytes().hex() == "29b1"  # the check value of CRC-16/CCITT-FALSE
    assert not passes(np.zeros((1, 116), np.uint8))[0]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(0, 1), min_size=1, max_size=200), st.sets(st.integers(0, 215), min_size=1, max_size=3))
def test_the_check_sees_any_three_errors(bits, places):
    word = with_check(np.array([bits], np.uint8))
    wrong = word.copy()
    wrong[0, list({place % word.size for place in places})] ^= 1
    assert passes(word)[0] and not passes(wrong)[0]


@pytest.mark.parametrize("name", CODES)
@pytest.mark.parametrize("length", [5, 6, 7])
def test_the_decoder_gives_the_posterior_over_all_words(rng, name, length):
    code, words = CODES[name], np.array(list(itertools.product([0, 1], repeat=length)), np.uint8)
    coded = code.encode(words)
    llrs = rng.normal(size=(1, coded.shape[1])).astype(np.float32)
    weights = -(coded @ llrs[0])
    for decoded, bits in zip(code.decode(llrs), (words, coded), strict=True):
        exact = [logsumexp(weights[column == 0]) - logsumexp(weights[column == 1]) for column in bits.T]
        np.testing.assert_allclose(np.tanh(decoded[0] / 2), np.tanh(np.array(exact) / 2), atol=1e-4)


@pytest.mark.parametrize("name", PUNCTURING)
def test_a_long_word_is_encoded_and_decoded_as_komm_does(rng, name):
    # komm writes the newest input as a generator's lowest bit.
    theirs = komm.TerminatedConvolutionalCode(
        komm.ConvolutionalCode([[0o155, 0o117]]), 114, puncturing_matrix=PUNCTURING[name]
    )
    bits = rng.integers(2, size=(2, 114), dtype=np.uint8)
    coded = CODES[name].encode(bits)
    np.testing.assert_array_equal(coded, theirs.encode(bits))
    llrs = 2.5 * (1 - 2.0 * coded) + 5**0.5 * rng.normal(size=coded.shape)
    np.testing.assert_allclose(CODES[name].decode(llrs)[0], komm.BCJRDecoder(theirs).decode(llrs), atol=1e-3)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(list(CODES)), st.integers(1, 400), st.floats(-3, 30), st.integers(0, 99))
def test_any_llrs_decode_to_finite_ones_and_clean_ones_to_the_word(name, length, exponent, seed):
    rng, code = np.random.default_rng(seed), CODES[name]
    bits = rng.integers(2, size=(1, length), dtype=np.uint8)
    signs = 1 - np.float32(2) * code.encode(bits)
    assert np.array_equal(code.decode(signs * (5 + 10**exponent))[0] < 0, bits)
    assert all(np.isfinite(part).all() for part in code.decode(rng.permuted(signs) * 10**exponent))


def test_the_denoisers_jacobian_is_its_mean_derivative(rng):
    format, amplitudes = PacketFormat(4, "convolutional-2/3"), np.float32([[0.8], [1.3]])
    symbols = format.modulate(rng.integers(2, size=(2, 4), dtype=np.uint8))
    denoiser, covariance = CodeDenoiser(format, amplitudes * np.ones(symbols.shape, np.float32)), np.full((1, 1, 1), 2)
    r = (amplitudes * symbols + complex_normal(rng, *symbols.shape, scale=2**0.5))[None, :, :, None]

    def slope(place, step):
        nudge = np.zeros_like(r)
        nudge.flat[place] = step
        ahead, behind = (denoiser(r + sign * nudge, covariance).estimate.flat[place] for sign in (1, -1))
        return (ahead - behind) / (2 * step)

    wirtinger = np.mean([slope(place, step) for place in range(r.size) for step in (0.01, 0.01j)])
    assert denoiser(r, covariance).jacobian.item() == pytest.approx(wirtinger, rel=0.01)


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ((lambda bits: bits, lambda llrs: -llrs), "positive for a 0"),
        ((lambda bits: 1 - 2.0 * bits, lambda llrs: llrs), "zeros and ones"),
        ((lambda bits: bits.ravel(), lambda llrs: llrs), "3 rows"),
        ((lambda bits: bits, lambda llrs: llrs < 0), "real numbers of shape"),
        ((lambda bits: bits, lambda llrs: llrs * np.nan), "NaN"),
        ((lambda bits: np.tile(bits, 2), lambda llrs: llrs), r"of shape \(3, 20\)"),
        ((lambda bits: bits, lambda llrs: 1 / 0), "ZeroDivisionError"),
        ((lambda bits: bits,), "pair of functions"),
        ("turbo", "no code"),
    ],
)
def test_a_faulty_code_is_refused_by_name(pair, message):
    with pytest.raises(InputError, match=message):
        code_of(locate_code(pair, Path()), 20)
