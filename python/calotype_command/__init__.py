"""Starts the `calotype` command, the program in this folder, without importing NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # The `halide` extra is installed for this interpreter, whatever `python3` may be.
    if not os.environ.get("CALOTYPE_PYTHON"):
        os.environ["CALOTYPE_PYTHON"] = sys.executable
    program = os.path.join(os.path.dirname(__file__), "calotype")
    try:
        os.execv(program, ["calotype", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"calotype: cannot run {program}: {error.strerror}")
