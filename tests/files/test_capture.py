import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.files.capture import Capture, Cut
from otfs_sim.files.layout import Hints, array_stream
from receiver.errors import InputError

FRAMES = np.arange(5 * 16 * 3).reshape(5, 16, 3) * (1 + 1j)
ONE = FRAMES[..., :1]


def capture(array, antennas=None, frames=None, **cut):
    return Capture(array_stream(array, "rx", Cut(16, **cut), Hints([antennas], [frames])), Cut(16, **cut))


@pytest.mark.parametrize(
    ("array", "antennas", "expected"),
    [
        (ONE[0, :, 0], 1, ONE[:1]),
        (ONE[0], 1, ONE[:1]),
        (ONE[0].T, 1, ONE[:1]),
        (ONE[..., 0], 1, ONE),
        (ONE[..., 0].T, 1, ONE),
        (ONE.ravel(), 1, ONE),
        (FRAMES, 1, FRAMES),
        (FRAMES[0], 3, FRAMES[:1]),
        (FRAMES.reshape(-1, 3).T, 3, FRAMES),
        (FRAMES.transpose(1, 0, 2), 3, FRAMES),
        (FRAMES.transpose(1, 2, 0), 3, FRAMES),
        (FRAMES.transpose(0, 2, 1), 3, FRAMES),
        (FRAMES.transpose(2, 0, 1), 3, FRAMES),
        (FRAMES.T, 3, FRAMES),
        (FRAMES.T, 5, FRAMES.T),
        (ONE.T, 1, ONE),
    ],
)
def test_any_layout_that_leaves_no_doubt_gives_the_same_frames(array, antennas, expected):
    assert np.array_equal(capture(array, antennas).read(0, 99), expected)


def test_the_truth_says_which_axis_counts_frames():
    assert np.array_equal(capture(FRAMES.T, frames=5).read(0, 99), FRAMES)
    assert np.array_equal(capture(FRAMES.T, antennas=3, frames=3).read(0, 99), FRAMES.T)


def test_a_square_array_is_a_row_a_frame():
    square = np.arange(256).reshape(16, 16) * 1j
    assert np.array_equal(capture(square).read(0, 16)[..., 0], square)


def test_a_prefix_on_each_row_can_be_skipped():
    rows = np.concatenate([ONE[:, -4:, 0], ONE[..., 0]], axis=1)
    assert np.array_equal(capture(rows, first=4, spacing=20).read(0, 5), ONE)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 30), st.integers(16, 40), st.integers(46, 200))
def test_a_capture_holds_every_whole_frame_and_counts_the_rest(first, spacing, length):
    starts = [start for start in range(first, length, spacing) if start + 16 <= length]
    cut = capture(np.arange(length) * 1j, first=first, spacing=spacing)
    assert np.concatenate([y for _, y in cut.blocks(2)])[:, 0, 0].imag.tolist() == starts
    assert cut.left_over == len(range(starts[-1] + spacing, length))


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (ONE.real, {}, "real, not complex"),
        (FRAMES[:, :15], {}, "5×15×3, which does not fit frames of 16"),
        (FRAMES[:3].transpose(1, 0, 2), {"antennas": 3}, "does not fit"),
        (FRAMES.T, {}, r"may be 3 frames on 5 antennas or 5 frames on 3 .*link\.antennas=5"),
        (ONE.ravel()[:20], {}, "20 samples, not a whole number of frames of 16"),
        (ONE.ravel()[:9], {}, "9 samples, too few for a frame of 16"),
        (ONE, {"first": 70}, "too few for a frame of 16 from sample 70"),
        (ONE, {"first": -1}, "counts from 0"),
        (ONE, {"spacing": 8}, "less than the 16 samples"),
    ],
)
def test_what_does_not_fit_is_refused(array, options, message):
    with pytest.raises(InputError, match=message):
        capture(array, **options)
