"""Tests each of Calotype's GPU variants against the CPU, and times the kernels beside PyTorch.

scripts/gpu-check packs this file with all that it needs but PyTorch and NumPy.
"""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from recorder import NOT_RUN, STARTED, read_outcomes

HERE = Path(__file__).resolve().parent
#: Each file, its heading, and the seconds from the start by which it must end.
PARTS = (
    ("test_gpu_variants.py", "Variants against the CPU", 270),
    ("timings.py", "Timings", 400),
    ("test_cuda_with_torch.py", "PyTorch's streams and memory", 460),
)
MOST_LINES_A_FAILURE = 60
FINE = ("passed", "skipped")
LEAST_PYTHON = (3, 12)


def run(
    command: Sequence[str | Path], seconds: float, variables: Mapping[str, str]
) -> tuple[int, str]:
    """Returns the command's exit status, and what it printed."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        environment = {**os.environ, **variables}
        try:
            status = subprocess.call(
                command, stdout=log, stderr=log, timeout=seconds, env=environment, cwd=HERE
            )
        except subprocess.TimeoutExpired:
            status = -signal.SIGKILL
            print("\nThe time for this part ran out.", file=log)
        log.seek(0)
        return status, log.read()


def run_part(file: str, device: str, deadline: float, work: Path) -> list[Any]:
    """A fault can spoil a GPU's context, so a new process carries on after each failure."""
    record = work / f"{file}.jsonl"
    variables = {
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(HERE), str(HERE / "site"), os.environ.get("PYTHONPATH")])
        ),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "CALOTYPE_OUTCOMES": str(record),
        "CALOTYPE_REQUIRE": device,
    }
    command = [sys.executable, "-m", "pytest", "-p", "recorder", "-x", file]
    command += ["-k", f"[{device}-"] if file == "test_gpu_variants.py" else []
    outcomes: dict[str, Any] = {}
    printed_at_crash: dict[str, str] = {}
    while True:
        status, printed = run(command, max(deadline - time.monotonic(), 1), variables)
        earlier, outcomes = outcomes, read_outcomes(record)
        if not outcomes:
            return [{"test": file, "outcome": "failed", "words": printed}]
        for test, each in outcomes.items():
            if each["outcome"] == STARTED:
                each["words"] = printed_at_crash.setdefault(test, printed)
        is_done = all(each["outcome"] != NOT_RUN for each in outcomes.values())
        if is_done or outcomes == earlier or time.monotonic() > deadline:
            results = list(outcomes.values())
            if status != 0 and all(each["outcome"] in FINE for each in results):
                words = f"{printed}\nPython ended with the status {status}."
                results.append({"test": f"the end of {file}", "outcome": "failed", "words": words})
            return results


def quoted(words: str) -> str:
    lines = words.strip().splitlines()[-MOST_LINES_A_FAILURE:]
    return "".join(f"    {line}\n" for line in lines)


def section(heading: str, outcomes: Sequence[Any]) -> str:
    counts = Counter(each["outcome"] for each in outcomes)
    text = f"\n## {heading}\n\n{', '.join(f'{n} {outcome}' for outcome, n in counts.items())}.\n"
    if rows := [each["row"] for each in outcomes if "row" in each]:
        header = ["Work", "Calotype, us", "PyTorch, us", "Ratio", "Target"]
        text += "\n" + "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * 5, *rows))
    for each in outcomes:
        if each["outcome"] != "passed":
            text += f"\n`{each['test']}`: {each['outcome']}\n\n{quoted(each.get('words', ''))}"
    return text


def describe_machine(device: str) -> tuple[str, list[str]]:
    """The report's first lines, and what keeps the check from starting."""
    lines = [f"Python {platform.python_version()} on {platform.platform()}"]
    lacks = [] if sys.version_info >= LEAST_PYTHON else ["Python 3.12 or later"]
    for package in ("numpy", "torch"):
        try:
            lines.append(f"{package} {metadata.version(package)}")
        except metadata.PackageNotFoundError:
            # Without PyTorch, the variants can still be tested.
            lacks += [package] if package == "numpy" else []
    _, listing = run([HERE / "site/calotype_command/calotype", "list", "--json"], 30, {})
    try:
        machine = json.loads(listing)
    except ValueError:
        lacks.append(f"a system on which `calotype list` runs; it printed: {listing[-300:]}")
    else:
        lines += [f"{each['device']}: {each['name']}" for each in machine["devices"]]
        if device in machine["missing"]:
            lacks.append(f"a {device} device: {machine['missing'][device]}")
    title = f"# Calotype {(HERE / 'version').read_text().strip()} on {device}\n\n"
    return title + "".join(f"- {line}\n" for line in lines), lacks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=("cuda", "opencl"), default="cuda")
    parser.add_argument("--report", type=Path, default="gpu-report.md", help="[gpu-report.md]")
    arguments = parser.parse_args()
    start = time.monotonic()
    try:
        report = arguments.report.open("w", encoding="utf-8")
    except OSError as error:
        parser.error(f"cannot write {arguments.report}: {error.strerror}")

    def say(text: str) -> None:
        for file in (report, sys.stdout):
            print(text, end="", file=file, flush=True)

    machine, lacks = describe_machine(arguments.device)
    say(machine)
    if lacks:
        say(f"\n**FAILED**, with nothing run. The check needs {'; '.join(lacks)}.\n")
        return 1
    if arguments.device != "cuda":
        say("- PyTorch works on the CPU here, so the ratios say nothing about a GPU\n")
    failures = 0
    with tempfile.TemporaryDirectory() as work:
        for file, heading, seconds in PARTS:
            outcomes = run_part(file, arguments.device, start + seconds, Path(work))
            failures += sum(each["outcome"] not in FINE for each in outcomes)
            say(section(heading, outcomes))
    verdict = f"**FAILED**: {failures} did not pass" if failures else "**Passed**"
    say(f"\n{verdict}, in {time.monotonic() - start:.0f} s.\n")
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
