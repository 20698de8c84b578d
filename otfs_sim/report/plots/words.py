"""What keys, columns and values are called in a plot."""

import re
from collections.abc import Sequence
from typing import Any

from otfs_sim.report.plots.style import CHOSEN
from otfs_sim.report.rows import shown

_NAMES = {
    "users.active": "Active users",
    "users.load": "Users per sample",
    "link.snr_db": "SNR (dB)",
    "link.snr_per": "SNR per",
    "link.adc_bits": "ADC bits",
    "channel.model": "Channel model",
    "channel.max_doppler_hz": "Largest Doppler shift (Hz)",
    "preambles.count": "Preambles",
    "preambles.family": "Preamble family",
    "payload.bits": "Bits in a packet",
    "prach.format": "PRACH format",
    "conformance.margin_db": "SNR below the requirement (dB)",
    "detection.false_alarm": "Target false-alarm rate",
    "p_miss": "Miss rate",
    "p_miss_matched": "Miss rate at the target's false alarms",
    "p_false_alarm": "False-alarm rate",
    "p_false_alarm_frame": "Share of frames with a false alarm",
    "p_user_failure": "User failure rate",
    "p_activity_error": "Activity error rate",
    "p_recovery": "Share of frames recovered",
    "p_packet_loss": "Packet loss rate",
    "ber": "Bit error rate",
    "false_packets": "False packets a frame",
    "eb_n0_db": "Eb/N0 (dB)",
    "nmse_db": "Channel NMSE (dB)",
    "delay_rms_us": "RMS delay error (µs)",
    "doppler_rms_hz": "RMS Doppler error (Hz)",
    "ms_per_frame": "CPU time a frame (ms)",
    "papr_db": "Peak-to-average power (dB)",
    "delta": "δ, samples per unknown",
    "rho": "ρ, nonzeros per sample",
    "users": "Users served",
    "snr_db": "SNR needed (dB)",
    "success": "Share of devices that get in",
    "collision": "Share of preambles that collide",
    "transmissions": "Preambles sent to get in",
    "delay_ms": "Delay (ms)",
    "delay_p99_ms": "99th percentile of delay (ms)",
    "share": "Share within this delay",
}
_UNITS = {"db": "dB", "kmh": "km/h", "khz": "kHz", "ghz": "GHz", "hz": "Hz", "us": "µs", "deg": "degrees"} | {
    unit: unit for unit in ("m", "ms", "ns", "s")
}
_SPELLED = {"alpha": "α", "doppler": "Doppler", "afdm": "AFDM", "snr": "SNR", "adc": "ADC"}


def own_name(key: str) -> str:
    """In words, with its unit: channel.speed_kmh is "Speed (km/h)"."""
    if key in _NAMES:
        return _NAMES[key]
    if key.startswith("predicted_"):
        return f"Predicted {_in_a_sentence(own_name(key.removeprefix('predicted_')))}"
    if ".assume." in key:
        return f"Assumed {_in_a_sentence(own_name(key.rpartition('.assume.')[2]))}"
    *words, last = (_SPELLED.get(word, word) for word in key.rpartition(".")[2].split("_"))
    name = " ".join([*words, f"({_UNITS[last]})" if words and last in _UNITS else last])
    return name[:1].upper() + name[1:] if name[:1].isascii() else name


def axis_label(key: str) -> str:
    """The user's own words for it, if any."""
    return _escaped(CHOSEN.get().labels.get(key, own_name(key)))


def text(value: Any, most: int = 48) -> str:
    """A user's words, short enough to fit unless they were chosen for the plot, and not read as mathematics."""
    words, labels = shown(value), CHOSEN.get().labels
    if words in labels:
        return _escaped(labels[words])
    words = words if isinstance(value, str) else words.replace("-", "−", words.startswith("-")).replace("inf", "∞")
    return _escaped(words if len(words) <= most else f"{words[: most // 2]}…{words[1 - most // 2 :]}")


def described(keys: Sequence[str], values: Sequence[Any]) -> str:
    """Such as "EVA, SNR = −5 dB"."""

    def one(key: str, value: Any) -> str:
        if isinstance(value, str) and len(value) > 2 and value != "none":  # it speaks for itself
            return text(value, 30)
        name = axis_label(key) if key in CHOSEN.get().labels else _in_a_sentence(axis_label(key))
        unit = re.fullmatch(r"(.*) \((.*)\)", name)
        return f"{unit[1]} = {text(value)} {unit[2]}" if unit else f"{name} = {text(value)}"

    return joined(*(one(key, value) for key, value in zip(keys, values, strict=True) if value is not None))


def joined(*parts: str) -> str:
    return ", ".join(part for part in parts if part)


def _in_a_sentence(name: str) -> str:
    return name if name[1:2].isupper() or name.startswith(("Doppler", "Eb/")) else name[:1].lower() + name[1:]


def _escaped(words: str) -> str:
    return words.replace("$", r"\$")
