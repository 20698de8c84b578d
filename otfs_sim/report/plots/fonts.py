"""Installed fonts, for the characters that the default one lacks."""

import functools
from collections.abc import Iterator
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def cover(figure: Figure) -> Figure:
    for text in figure.findobj(Text):
        if not (words := text.get_text()).isascii():
            own = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
            others = (
                _family(letter) for letter in words if not letter.isspace() and not own.get_char_index(ord(letter))
            )
            text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, others))])
    return figure


@functools.cache
def _family(letter: str) -> str | None:
    for name in _families():
        with suppress(OSError, RuntimeError, ValueError):  # a file that is gone, or that FreeType cannot read
            path = font_manager.findfont(font_manager.FontProperties(family=[name]), fallback_to_default=False)
            if font_manager.get_font(path).get_char_index(ord(letter)):
                return name
    return None


def _families() -> Iterator[str]:
    """Matplotlib's list lacks the fonts that were installed after its first use."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    upright = {font.name for font in manager.ttflist if font.style == "normal" and font.weight == 400}
    # Last Resort has a box for every character.
    return iter(sorted((name for name in upright if "Last Resort" not in name), key=lambda n: ("Sans" not in n, n)))
