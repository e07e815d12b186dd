"""A pytest plugin that writes each test's outcome at once, so that a crash loses none.

It leaves out the tests that the file already has, so run.py can carry on in a new process.
"""

import faulthandler
import json
import os
from pathlib import Path
from typing import Any

#: A first launch includes the driver's compiling, and a first import reads PyTorch from disk.
MOST_SECONDS_A_TEST = 90
NOT_RUN, STARTED = "not run", "crashed or hung"


def read_outcomes(file: Path) -> dict[str, Any]:
    """The last word on each test."""
    lines = file.read_text().splitlines() if file.exists() else []
    return {each["test"]: each for each in map(json.loads, lines)}


def note(test: str, outcome: str, **more: object) -> None:
    with open(os.environ["CALOTYPE_OUTCOMES"], "a") as file:
        print(json.dumps({"test": test, "outcome": outcome, **more}), file=file)


def pytest_collection_finish(session: Any) -> None:
    known = read_outcomes(Path(os.environ["CALOTYPE_OUTCOMES"]))
    for item in session.items:
        if item.nodeid not in known:
            note(item.nodeid, NOT_RUN)
    done = {test for test, each in known.items() if each["outcome"] != NOT_RUN}
    session.items = [item for item in session.items if item.nodeid not in done]


def pytest_runtest_logstart(nodeid: str) -> None:
    note(nodeid, STARTED)
    faulthandler.dump_traceback_later(MOST_SECONDS_A_TEST, exit=True)


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        words = report.longrepr[2] if report.skipped else report.longreprtext
        note(report.nodeid, report.outcome, words=words, **dict(report.user_properties))
