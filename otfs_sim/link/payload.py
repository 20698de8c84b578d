"""Data in the preamble's own frame: a user sends √share · its preamble + √(1 − share) · its spread symbols."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from pydantic import Field, InstanceOf
from scipy.fft import fft, ifft

from otfs_sim.link.paths import Paths
from otfs_sim.link.section import Conflict, Section
from otfs_sim.link.users import Senders
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array
from receiver.decoding.check import CHECK_BITS
from receiver.decoding.packet import PacketFormat
from receiver.errors import InputError
from receiver.plugins.handle import Plugin

PATTERN_SEED = 0xDA7A


class Payload(Section):
    """This table adds a packet to every user's frame. See [Packets](packets.md)."""

    bits: int = Field(default=100, ge=1, le=1_000_000)
    """Information bits, without the 16-bit check."""
    code: str | InstanceOf[Plugin] = "convolutional"
    """`convolutional` (rate ½), `convolutional-2/3`, `convolutional-3/4`, `none`, or your own as `FILE.py:NAME`."""
    preamble_share: float = Field(default=0.5, gt=0, lt=1)
    """Of a user's energy. The rest carries the data."""

    @property
    def format(self) -> PacketFormat:
        return _format(self.bits, self.code)

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        if not frame.physical:
            text = '[payload] needs link.sensing = "otfs"; Gaussian sensing has no waveform to carry data'
            yield Conflict(("payload", "link.sensing"), text)
            return
        try:
            symbols, room = self.format.symbols, len(data_bins(frame))
        except InputError as error:
            yield Conflict(("payload.code",), f"payload.code: {error}")
            return
        if symbols > room:
            yield Conflict(
                ("payload.bits", "payload.code", "frame"),
                f"payload.bits = {self.bits} and the {CHECK_BITS}-bit check make {symbols} coded QPSK symbols, but the "
                f"frame holds {room}; send fewer bits, use a code of a higher rate, or enlarge the frame",
            )

    def draw(self, rng: np.random.Generator, users: int) -> Array:
        """(users, bits) zeros and ones."""
        return rng.integers(2, size=(users, self.bits), dtype=np.uint8)

    def receive(self, frame: Frame, spectra: Array, senders: Senders, paths: Paths, bits: Array, count: int) -> Array:
        """(count, L, p): what the senders add up to, without noise. `spectra` are those of all G preambles."""
        sent = self.sent(frame, spectra, senders.preamble, self.format.modulate(bits))
        return np.stack([frame.propagate(sent[senders.frame == n], paths[senders.frame == n]) for n in range(count)])

    def sent(self, frame: Frame, spectra: Array, preambles: Array, symbols: Array) -> Array:
        """(users, L): the unitary DFT of what users send on these preambles, given their (users, symbols) data."""
        data = spreading(frame, self.format.symbols, preambles).spectra(symbols)
        return math.sqrt(self.preamble_share) * spectra[preambles] + math.sqrt(1 - self.preamble_share) * data


_format = lru_cache(maxsize=8)(PacketFormat)


@dataclass(frozen=True)
class Spreading:
    """For some users, each symbol's bins and what multiplies it there. Symbols of unit modulus give unit energy."""

    frame: Frame
    bins: Array
    """(users, repeats, symbols): places in the flattened grid. A symbol with a repeat fewer points past its end."""
    chips: Array
    """The same shape."""

    def spectra(self, symbols: Array) -> Array:
        """(users, symbols) -> (users, L): the unitary DFT of each user's waveform."""
        shape = self.frame.delay_bins, self.frame.doppler_bins
        grids = np.zeros((len(symbols), math.prod(shape) + 1), np.complex64)
        grids[np.arange(len(grids))[:, None, None], self.bins] = self.chips * symbols[:, None]
        if not len(grids):
            return np.zeros((0, self.frame.samples), np.complex64)
        return fft(self.frame.modulate(grids[:, :-1].reshape(-1, *shape)).astype(np.complex64), norm="ortho")

    def despread(self, spectra: Array) -> Array:
        """The adjoint of `spectra`."""
        grids = self.frame.correlate(ifft(spectra, norm="ortho")).reshape(len(spectra), -1).astype(np.complex64)
        values = grids[np.arange(len(grids))[:, None, None], np.minimum(self.bins, grids.shape[1] - 1)]
        return np.sum(self.chips.conj() * values, axis=1)


def spreading(frame: Frame, symbols: int, preambles: Array) -> Spreading:
    """Each preamble has its own pattern: the bins in a random order, dealt to the symbols in turn, with QPSK chips."""
    shape = len(preambles), -(-len(data_bins(frame)) // symbols), symbols
    bins, chips = np.empty(shape, int), np.empty(shape, np.complex64)
    for row, preamble in enumerate(preambles):
        bins[row], chips[row] = _pattern(frame, symbols, int(preamble))
    return Spreading(frame, bins, chips)


@lru_cache(maxsize=512)
def _pattern(frame: Frame, symbols: int, preamble: int) -> tuple[Array, Array]:
    usable = data_bins(frame)
    # Raw words are the same in every version of NumPy, so a recording stays decodable.
    words, spare = np.random.PCG64([PATTERN_SEED, preamble]).random_raw(len(usable)), (0, -len(usable) % symbols)
    bins = np.pad(usable[np.argsort(words)], spare, constant_values=frame.cells).reshape(-1, symbols)
    chips = np.pad(np.array([1, 1j, -1, -1j])[words & 3], spare).reshape(-1, symbols)
    energies = np.count_nonzero(chips, axis=0) * symbols * frame.energy / len(usable)
    return bins.astype(np.int32), (chips / np.sqrt(energies)).astype(np.complex64)


def data_bins(frame: Frame) -> Array:
    """The places in the flattened grid that are sent."""
    return np.flatnonzero(frame.usable)
