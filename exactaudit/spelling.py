"""When two texts count as the same name or value.

There are three levels of normalisation, each coarser than the last. `plain` removes differences of Unicode form. `key`
also removes case and spacing, and texts with equal keys are treated as equal. `loose_key` also removes some
punctuation, and is used to detect likely misspellings and to match a model's column names.
"""

import re
import unicodedata

_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011", "''--", _INVISIBLE)
_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
# Full stops and quotes that no digit follows, and trailing commas and semicolons.
_STOPS = re.compile(r"""[.'"`](?!\d)|[,;]+$""")
# Hyphens, underscores and spaces between letters, and any other space that is not between two digits.
_JOINERS = re.compile(r"(?<=[^\W\d_])[-_ ]+(?=[^\W\d_])|(?<!\d) | (?!\d)")


def plain(text: str) -> str:
    """Normalise width, combining accents, curly apostrophes and hyphens, and remove invisible characters.

    All of NFKC would go too far, and read 10² as 102.
    """
    if text.isascii():
        return text
    narrow = _OTHER_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text.translate(_PLAIN))
    return unicodedata.normalize("NFC", narrow)


def key(text: str) -> str:
    """Texts with one key are the same, whatever their letter case, spacing and Unicode form."""
    return " ".join(plain(plain(text).casefold()).split())


def loose_key(keyed: str) -> str:
    """A coarser key. Texts that share it, like `>50k` and `>50k.`, may be one value, but only the user can say."""
    return _JOINERS.sub("", _STOPS.sub("", keyed.replace("–", "-")))
