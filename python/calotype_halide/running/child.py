"""Holds an object in a forked process, so that a crash or a hang costs only that process."""

import multiprocessing
import os
import resource
import signal
import tempfile
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from calotype_halide.building.toolchain import ending_of, tidy_message
from calotype_halide.errors import Failure, Strayed, TimedOut
from calotype_halide.service import SOCKET, end_with_parent

LAST_WORDS = 2000
#: The exit status after a fault beside a buffer; see building/harness.cpp.
STRAYED = 77


class Child:
    """The child sees the parent's memory as it is now. No other thread may be running."""

    def __init__(self, make: Callable[[], object]) -> None:
        self._pipe, other_end = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (close() closes it)
        self._pid = os.fork()
        if self._pid == 0:
            self._pipe = other_end
            self._serve(make)
        other_end.close()

    def _serve(self, make: Callable[[], object]) -> NoReturn:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            end_with_parent(signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.close(SOCKET)
            for descriptor in (1, 2):
                os.dup2(self._log.fileno(), descriptor)
            served = None
            while True:
                method, arguments = self._pipe.recv()
                # A pipeline that prints must not fill the disk.
                self._log.truncate(self._log.seek(0))
                try:
                    served = served or make()
                    self._pipe.send(getattr(served, method)(*arguments))
                except Failure as error:
                    self._pipe.send(error)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def call(self, seconds: float, method: str, *arguments: object) -> Any:
        try:
            self._pipe.send((method, arguments))
            if not self._pipe.poll(seconds):
                self.close()
                raise TimedOut(f"timed out after {seconds:.3g} s")
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._log.seek(max(os.fstat(self._log.fileno()).st_size - LAST_WORDS, 0))
            words = tidy_message(self._log.read())
            if (status := self.close()) == STRAYED:
                raise Strayed(words.rpartition("\n")[2]) from None
            raise Failure(ending_of(status) + (f": {words}" if words else "")) from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    @property
    def has_ended(self) -> bool:
        return self._pipe.closed

    def close(self) -> int:
        """Returns how the process ended, as subprocess would."""
        if self.has_ended:
            return 0
        os.kill(self._pid, signal.SIGKILL)
        self._pipe.close()
        self._log.close()
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
