"""When two texts are one name or value."""

import re
import unicodedata

_INVISIBLE = "\u00ad\u200b\u200e\u200f\u2060\ufeff"
_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011", "''--", _INVISIBLE)
_OTHER_WIDTH = re.compile("[\uff01-\uffee]+")
_STOPS = re.compile(r"""[.'"`](?!\d)|[,;]+$""")
_JOINERS = re.compile(r"(?<=[^\W\d_])[-_ ]+(?=[^\W\d_])|(?<!\d) | (?!\d)")


def plain(text: str) -> str:
    """Without what only the keyboard chose: full-width forms, accents as marks of their own, invisible characters.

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
    """Keys that share this may be meant as one, like `>50k` and `>50k.`, but only the user can say."""
    return _JOINERS.sub("", _STOPS.sub("", keyed.replace("–", "-")))
