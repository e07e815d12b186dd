"""Answers the requests of runtime/execute/own_generator/service.h, each a line of JSON."""

import ctypes
import json
import os
import signal
from collections.abc import Callable

from calotype_halide.errors import Failure, Refused

SOCKET = 3
PR_SET_PDEATHSIG = 1


def end_with_parent(number: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, number)


def send(**message: object) -> None:
    with open(SOCKET, "w", closefd=False) as socket:
        socket.write(json.dumps(message) + "\n")


def report_progress(done: int, total: int) -> None:
    send(progress=[done, total])


def serve(start: Callable[..., object]) -> None:
    """The first request makes an object. Each later one names a method of it, under "call"."""
    # This process leads a group, which holds every compiler and pipeline that it starts.
    signal.signal(signal.SIGTERM, lambda *_: os.killpg(0, signal.SIGKILL))
    end_with_parent(signal.SIGTERM)
    served = None
    with open(SOCKET, closefd=False) as socket:
        for line in socket:
            request = json.loads(line)
            try:
                if served is None:
                    served = start(**request)
                    send(answer=None)
                else:
                    send(answer=getattr(served, request.pop("call"))(**request))
            except Failure as error:
                send(error=str(error), status=error.status, refused=isinstance(error, Refused))
            except OSError as error:
                send(error=f"{error.filename or 'the system'}: {error.strerror}", status=1)
            except MemoryError:
                send(error="out of memory", status=1)
