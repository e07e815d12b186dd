"""Forked processes that take tasks from one queue. None of them outlives its parent."""

import contextlib
import gc
import os
import pickle
import select
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

_MOST_TASK_BYTES = 1 << 12
_CHECK_SECONDS = 0.2

Work = Callable[[Any, int], Any]
"""From a task and its file's descriptor to a result that pickles."""


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _exit_with(parent: int) -> NoReturn:
    """The queue alone would not tell, since other forks may hold its end open."""
    while os.getppid() == parent:
        time.sleep(_CHECK_SECONDS)
    os._exit(0)


def _serve(tasks: socket.socket, results: Connection, work: Work, parent: int) -> None:
    # The parent's garbage is not this process's to finalise.
    gc.freeze()
    signal.set_wakeup_fd(-1)
    # The parent answers Ctrl-C and a scheduler's signals, and may want more batches meanwhile.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    while (received := socket.recv_fds(tasks, _MOST_TASK_BYTES, 1))[0]:
        message, (descriptor,), *_ = received
        result = work(pickle.loads(message), descriptor)
        os.close(descriptor)
        _flush()
        results.send_bytes(pickle.dumps(result, pickle.HIGHEST_PROTOCOL))


def _end(parent: int, children: dict[int, tuple[int, Connection]], *ends: socket.socket) -> None:
    ours = [child for child, _ in children.values()] if os.getpid() == parent else []
    for child in ours:
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)
    for child in ours:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
    for end in ends:
        end.close()
    for _, results in children.values():
        results.close()


class Workers:
    """`prepare` runs first in each worker. Workers are forked as tasks come, up to `count`."""

    def __init__(self, count: int, prepare: Callable[[], Work]) -> None:
        self._count, self._prepare = count, prepare
        self._tasks, self._queue = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # A full queue must not block: the workers may be waiting for their results to be read.
        self._tasks.setblocking(False)
        self._queue.setblocking(True)
        self._unsent: deque[tuple[bytes, int]] = deque()
        self._unanswered = 0
        self._children: dict[int, tuple[int, Connection]] = {}
        """Each worker's id and results, by the descriptor of those."""
        self._poll = select.poll()
        ends = (self._tasks, self._queue)
        self.close = weakref.finalize(self, _end, os.getpid(), self._children, *ends)

    def add(self, task: Any, descriptor: int) -> None:
        self._unsent.append((pickle.dumps(task), descriptor))
        self._unanswered += 1
        self._send()
        if len(self._children) < min(self._count, self._unanswered):
            self._fork()

    def _send(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._unsent:
                message, descriptor = self._unsent[0]
                socket.send_fds(self._tasks, [message], [descriptor])
                self._unsent.popleft()

    def _fork(self) -> None:
        _flush()
        reading, writing = os.pipe()
        results, answers = Connection(reading, writable=False), Connection(writing, readable=False)
        parent = os.getpid()
        try:
            with warnings.catch_warnings():
                # Since 3.12, Python warns in any process with threads, such as NumPy's own.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                child = os.fork()
            if child == 0:
                self._tasks.close()
                _serve(self._queue, answers, self._prepare(), parent)
        except BaseException:
            if os.getpid() == parent:
                raise
            if os.getppid() == parent:
                traceback.print_exc()
                _flush()
        finally:
            if os.getpid() != parent:
                os._exit(1)
            answers.close()
        self._children[reading] = child, results
        self._poll.register(reading, select.POLLIN)

    def results(self) -> list[Any]:
        """Waits for one or more, in any order."""
        while not (ready := self._poll.poll(1000 * _CHECK_SECONDS)):
            for descriptor in list(self._children):
                self._check_alive(descriptor, os.WNOHANG)
        messages = []
        for descriptor, _ in ready:
            try:
                messages.append(self._children[descriptor][1].recv_bytes())
            except (EOFError, OSError):
                self._check_alive(descriptor, 0)
        self._unanswered -= len(messages)
        self._send()
        return list(map(pickle.loads, messages))

    def _check_alive(self, descriptor: int, options: int) -> None:
        child, results = self._children[descriptor]
        try:
            ended, status = os.waitpid(child, options)
        except ChildProcessError:
            ended, status = child, 0
        if not ended:
            return
        results.close()
        del self._children[descriptor]
        code = os.waitstatus_to_exitcode(status)
        how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else "exited"
        raise RuntimeError(
            f"the loader's worker process {child} {how}. If memory ran out, pass a lower "
            "num_workers; to debug a step, pass num_workers=0"
        ) from None
