"""Finding installed fonts for the letters that matplotlib's own font lacks."""

from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager


def fallback_fonts(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the extra font families that these texts need, and the letters that no font has."""
    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    letters = {letter for text in texts for letter in text if letter.isprintable()}
    lacking = letters - _letters_in(default, letters)
    if not lacking:
        return [], lacking
    # matplotlib's own list of fonts is cached, and misses those installed since it was made.
    offered = {}
    for path in sorted(font_manager.findSystemFonts()):
        try:
            font = font_manager.get_font(path)
        except OSError, RuntimeError:  # A kind of font that matplotlib cannot read.
            continue
        if font.scalable:
            offered[path] = font.family_name, _letters_in(font, lacking)
    families = []
    while best := max(offered, key=lambda path: len(offered[path][1] & lacking), default=None):
        family, found = offered[best]
        if not found & lacking:
            break
        for path in (path for path, (name, _) in offered.items() if name == family):
            font_manager.fontManager.addfont(path)
        families.append(family)
        lacking = lacking - found
    return families, lacking


def _letters_in(font: Any, letters: set[str]) -> set[str]:
    return {letter for letter in letters if font.get_char_index(ord(letter))}
