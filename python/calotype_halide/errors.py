"""What ends a command with a message, and no traceback."""

from collections.abc import Collection


class Failure(Exception):
    status = 1


class WrongUsage(Failure):
    status = 2


class Refused(Failure):
    """A pipeline's own constraints do not allow these sizes."""


class Unmet(Failure):
    """A require() or add_requirement() failed. Halide does not say whether a size is the cause."""


class Misaligned(Failure):
    """A buffer does not start where set_host_alignment() says."""


class Wrong(Failure):
    """A pipeline ran, and did what it must not."""


class Strayed(Wrong):
    """It touched memory beside a buffer."""


class TimedOut(Failure):
    pass


def check_choice(given: str, valid: Collection[str], what: str) -> None:
    if given not in valid:
        raise WrongUsage(f"unknown {what} {given!r}; choose from {', '.join(valid)}")
