"""Python's values as the words of a command line."""

import io
import numbers
import os
from collections.abc import Iterable, Mapping

from ._errors import Error


def _plain(value: object) -> object:
    """Python's own form of a NumPy or PyTorch value."""
    return value.tolist() if hasattr(value, "tolist") else value


def _words_of(keyword: str, value: object) -> list[bytes]:
    value = _plain(value)
    if isinstance(value, str | bytes | os.PathLike):
        word = os.fsencode(value)
        if b"\0" in word:
            raise Error(f"{keyword}: {value!r} has a null character")
        return [word]
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return [str(value).removesuffix(".0").encode()]
    if isinstance(value, Mapping) and keyword == "tune":
        return [
            os.fsencode(f"{key}=") + b",".join(_words_of(keyword, item))
            for key, item in value.items()
        ]
    if isinstance(value, Iterable) and not isinstance(value, Mapping | io.IOBase):
        return [word for item in value for word in _words_of(keyword, item)]
    raise Error(f"{keyword}: expected text, a path, a number or a list, not {type(value).__name__}")


def words_by_keyword(keywords: Mapping[str, object]) -> dict[str, list[bytes]]:
    """None and False leave an option out. True gives it without a value."""
    words = {}
    for keyword, given in keywords.items():
        value = _plain(given)
        if value is True:
            words[keyword] = list[bytes]()
        elif value is not None and value is not False:
            words[keyword] = _words_of(keyword, value)
            if not words[keyword]:
                raise Error(f"{keyword.lower()}: the list is empty")
    return words
