"""`auto` beside the fixed schedules, and the promises of `check`, `compare` and `tune`."""

import json
import os
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from common import COMMAND, ROOT, cpu_variants, print_table, verdict

# The arguments of `compare`, and the largest size of the sweep.
KERNELS = {
    **dict.fromkeys(("gather", "square", "average"), "2^26"),
    **dict.fromkeys(("resize", "resize --dtype u16", "resize --dtype f32"), "2^22"),
}
AUTOSCHEDULERS = ("adams2019", "mullapudi2016")
GATE_RUNS = 20
# Its time grows with the turns, and its output does not change.
TURNS = """
import halide as hl

@hl.generator()
class turns:
    source = hl.InputBuffer(hl.Float(32), 2)
    result = hl.OutputBuffer(hl.Float(32), 2)

    def generate(g):
        x, y = hl.vars("x y")
        r = hl.RDom([(1, {})])
        g.result[x, y] = hl.minimum(hl.sqrt(hl.abs(g.source[x, y]) + hl.f32(r.x)))
        g.result.vectorize(x, 16).parallel(y)
"""
Cases = dict[tuple[str, int], list[Any]]


class Calotype:
    """The command, with a cache folder of its own: the user's profile is left alone."""

    def __init__(self, cache: Path) -> None:
        self.environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}

    def timed(self, *arguments: str | Path) -> tuple[bytes, float]:
        start = time.perf_counter()
        output = subprocess.check_output(arguments, env=self.environment)
        return output, time.perf_counter() - start

    def compare(self, *arguments: str) -> tuple[Cases, float]:
        output, seconds = self.timed(COMMAND, "compare", *arguments, "--json", "-")
        cases: Cases = defaultdict(list)
        for result in json.loads(output)["results"]:
            cases[result["kernel"], result["size"]].append(result)
        return cases, seconds


def name_of(result: Any) -> str:
    return f"{result['schedule']}.{result['isa']}"


def worst_of_auto(calotype: Calotype, kernel: str) -> tuple[float, int]:
    """Its time over the best fixed schedule's, and the size, where that is the highest."""
    fixed = {name_of(v) for v in cpu_variants()}
    schedules = ",".join([*sorted(fixed), "auto"])
    cases, _ = calotype.compare(
        *kernel.split(), "--sweep", f"2^10:{KERNELS[kernel]}:x2", "--schedule", schedules
    )
    return max(
        (results[-1]["seconds"] / min(result["seconds"] for result in results[:-1]), size)
        for (_, size), results in cases.items()
    )


def check_auto(calotype: Calotype) -> list[list[str]]:
    verdicts, rows = [], []
    for state, most in (("untuned", 1.3), ("tuned", 1.05)):
        if state == "tuned":
            _, seconds = calotype.timed(COMMAND, "tune", "--quiet")
            verdicts.append(verdict("`tune`: under 30 s", f"{seconds:.0f} s", seconds < 30))
        worst = [worst_of_auto(calotype, kernel) for kernel in KERNELS]
        cells = [f"{ratio:.2f}x at 2^{size.bit_length() - 1}" for ratio, size in worst]
        pick = float(calotype.timed(COMMAND.with_name("calotype_pick_time"))[0]) * 1e9
        rows.append([state, *cells, f"{pick:.0f} ns"])
        ratio = max(worst)[0]
        verdicts += [
            verdict(f"`auto`, {state}: within {most}x of the best", f"{ratio:.2f}x", ratio <= most),
            verdict(f"A pick, {state}: under 100 ns", f"{pick:.0f} ns", pick < 100),
        ]
    print_table("`auto` at its worst, over the best fixed schedule", ["", *KERNELS, "A pick"], rows)
    return verdicts


def check_compare(calotype: Calotype, rounds: int) -> list[list[str]]:
    runs = [calotype.compare() for _ in range(max(rounds, 2))]
    winners: dict[tuple[str, int], set[str]] = defaultdict(set)
    lost_to_autoschedulers = 0
    for cases, _ in runs:
        for case, results in cases.items():
            leaders = [result for result in results if result["winner"] or result["tie"]]
            winners[case] |= {name_of(result) for result in leaders if result["winner"]}
            lost_to_autoschedulers += all(each["schedule"] in AUTOSCHEDULERS for each in leaders)
    disputed = sum(len(names) > 1 for names in winners.values())
    slowest = max(seconds for _, seconds in runs)
    _, sweep = calotype.compare("average", "--sweep", "2^14:2^22:8192")
    verdicts = [
        verdict("`compare`: under 30 s", f"{slowest:.0f} s", slowest < 30),
        verdict(f"{len(runs)} runs name the same winners", f"{disputed} differ", disputed == 0),
        verdict("A sweep of 511 sizes: under 2 minutes", f"{sweep:.0f} s", sweep < 120),
    ]
    target = "Ours win or tie against the autoschedulers"
    if not any(each["schedule"] in AUTOSCHEDULERS for each in runs[0][0]["average", 2**22]):
        return [*verdicts, [target, "needs CALOTYPE_AUTOSCHEDULERS", "skipped"]]
    lost = f"{lost_to_autoschedulers} of {len(runs) * len(winners)} lost"
    return [*verdicts, verdict(target, lost, lost_to_autoschedulers == 0)]


def check_gate(calotype: Calotype, work: Path) -> list[list[str]]:
    _, seconds = calotype.timed(COMMAND, "check", ROOT / "examples/blur.cpp")
    for turns in (10, 13):
        (work / f"turns{turns}.py").write_text(TURNS.format(turns))

    def failures(new: Path, old: Path, *more: str) -> int:
        gate: list[str | Path] = [
            COMMAND,
            "compare",
            new,
            "--against",
            old,
            "--max-slowdown",
            "10",
            "--quiet",
            *more,
        ]
        runs = [
            subprocess.run(gate, env=calotype.environment, capture_output=True, text=True)
            for _ in range(GATE_RUNS)
        ]
        assert all(("% slower" in each.stderr) == bool(each.returncode) for each in runs)
        return sum(each.returncode for each in runs)

    blur = ROOT / "examples/blur.cpp"
    passed = GATE_RUNS - failures(blur, blur, "--param", "rows=8")
    caught = failures(work / "turns13.py", work / "turns10.py", "--schedule", "hand")
    return [
        verdict("`check`, with an empty cache: under 30 s", f"{seconds:.0f} s", seconds < 30),
        verdict("A file passes against itself", f"{passed} of {GATE_RUNS}", passed == GATE_RUNS),
        verdict("30% more work fails the gate", f"{caught} of {GATE_RUNS}", caught == GATE_RUNS),
    ]


def run(work: Path, rounds: int) -> list[list[str]]:
    calotype = Calotype(work / "cache")
    return check_gate(calotype, work) + check_compare(calotype, rounds) + check_auto(calotype)
