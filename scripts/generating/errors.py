"""What ends scripts/generate with a message, and no traceback."""

from collections.abc import Collection


class Failure(Exception):
    status = 1


class WrongUsage(Failure):
    status = 2


def check_choice(given: str, valid: Collection[str], what: str) -> None:
    if given not in valid:
        raise WrongUsage(f"unknown {what} {given!r}; choose from {', '.join(valid)}")
