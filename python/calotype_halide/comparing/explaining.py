"""Says why a schedule is as fast as it is, from what Halide lowered it to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from calotype_halide.building import builds, cache
from calotype_halide.building.builds import FUNCTION, Build
from calotype_halide.building.facts import Facts
from calotype_halide.building.workshop import Workshop
from calotype_halide.errors import Failure

#: What --emit takes, and Halide's name for it.
LISTINGS = {
    "loops": "conceptual_stmt",
    "stmt": "stmt",
    "stmt_html": "stmt_html",
    "assembly": "assembly",
    "ptx": "device_code",
}
LANE_CAUSES = {
    "indexed": "at places that depend on data",
    "strided": "with a stride",
    "scattered": "at places that are not evenly spaced, as under a clamp",
}
FOLDING_CAUSES = {
    "extent not bounded": "the part that one step needs has no small constant size",
    "no explicit storage folding": "it is computed in several places, which needs fold_storage()",
    "not monotonic": "the part that is needed does not move steadily with a serial loop",
}


def plain_name(func: str) -> str:
    """As the loop nest and the profile have it."""
    return func.partition("$")[0]


def unfolded(facts: Facts, log: str) -> Iterator[tuple[str, str]]:
    """`log` is what Halide's storage folding printed."""
    attempts: defaultdict[str, str] = defaultdict(str)
    for part in log.split("Attempting to fold ")[1:]:
        attempts[part.split()[0]] += part
    for (func,) in facts.of("slides"):
        if func in attempts and "Proceeding with factor" not in attempts[func]:
            causes = (words for mark, words in FOLDING_CAUSES.items() if mark in attempts[func])
            yield func, ": ".join(["its storage did not fold", *list(causes)[:1]])


def hindrances(folder: Path) -> list[tuple[str, str]]:
    """Each is a Func, and what slows it."""
    facts, log = Facts(folder), folder / "folding.txt"
    found = [(func, "its vector loop became a scalar loop") for (func,) in facts.of("scalar")]
    for func, kind, buffer, cause in facts.of("lanes"):
        verb = "gathers" if kind == "load" else "scatters"
        found.append(
            (func, f"{verb} {plain_name(buffer)} one lane at a time, {LANE_CAUSES[cause]}")
        )
    found += unfolded(facts, log.read_text() if log.exists() else "")
    return list(dict.fromkeys((plain_name(func), words) for func, words in found))


def explanation_of(workshop: Workshop, built: Build) -> dict[str, object]:
    try:
        folder = builds.explanation_of(
            workshop.program, built, lambda: 3 * workshop.limit(built.recipe)
        )
    except Failure as error:
        return {"loop_nest": f"Halide could not print the loops: {error}"}
    return {
        "loop_nest": (folder / "loops.txt").read_text(errors="replace"),
        "statement": (folder / "lowered.stmt").read_text(errors="replace"),
        "hindrances": hindrances(folder),
    }


def emit(workshop: Workshop, built: Build, listings: Sequence[str], label: str, to: Path) -> None:
    """Each file is named after the label."""
    wanted = [LISTINGS[each] for each in listings if each != "ptx" or "cuda" in built.recipe.target]
    name = re.sub(r"[^\w.=+-]+", "_", label)
    # Other labels may come to the same name.
    name = name if name == label.replace(" ", "_") and len(name) < 200 else cache.digest(label)[:8]
    with cache.work_folder() as work:
        if wanted:
            arguments = (workshop.program, built.recipe, ",".join(wanted), work)
            builds.run_generator(*arguments, lambda: 3 * workshop.limit(built.recipe))
        for file in work.glob(f"{FUNCTION}.*"):
            (to / file.name.replace(FUNCTION, name)).write_bytes(file.read_bytes())
