"""The rule by which staff find a student, in the review and in the class index.

A row is found if each word of the search is somewhere in it, in any order. Case, accents and
punctuation do not count, so "garcia jose" finds "García, José". The index has no server to ask: its
script folds the typed words by the same steps, with this table.
"""

import re
import unicodedata

# What Unicode does not take apart into a plain letter and an accent.
PLAIN = {
    **dict(zip("łøđðħŧıəɛɔɓɗƙŋς", "loddhtieeobdknσ", strict=True)),  # noqa: RUF001
    **{"æ": "ae", "œ": "oe", "ß": "ss", "þ": "th"},
    **dict.fromkeys("'\u2018\u2019\u02bb\u02bc", ""),  # O'Brien is one word.
}


def search_words(text: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", text).lower()
    plain = "".join(PLAIN.get(c, c) for c in letters if unicodedata.category(c)[0] != "M")
    return re.findall(r"[^\W_]+", plain)


def search_text(*texts: str) -> str:
    """What to keep for a row. It is found if each of `search_words(search)` is in this."""
    return " ".join(search_words(" ".join(texts)))
