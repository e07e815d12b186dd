"""The library's errors as the exceptions that Python's users expect."""

import os
import sys
import warnings


class BadDataError(ValueError, OSError):
    """A file is damaged or not supported. NumPy raises the first kind, Pillow the other."""


class TooLargeError(ValueError, MemoryError):
    """Past a limit, such as max_pixels, or out of memory."""


class IndexTypeError(IndexError, TypeError):
    """The indices are not integers."""


class CalotypeWarning(UserWarning):
    """A skipped file, or something else that is no error but may be a surprise."""


_KINDS: dict[str, type[Exception]] = {
    "invalid_argument": ValueError,
    "not_found": FileNotFoundError,
    "io": OSError,
    "bad_data": BadDataError,
    "too_large": TooLargeError,
    "conflict": FileExistsError,
    "out_of_range": IndexError,
    "wrong_type": TypeError,
    "other": RuntimeError,
}


def exception_for(code: str, message: bytes, error_number: int) -> Exception:
    """What the extension raises for an error of the library."""
    text = message.decode(errors="backslashreplace")
    return OSError(error_number, text) if error_number else _KINDS[code](text)


def printable(name: str) -> str:
    """A file's name made safe for a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name)


def warn(message: str) -> None:
    """Warns at the first line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, CalotypeWarning, level)
