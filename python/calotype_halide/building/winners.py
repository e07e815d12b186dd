"""Finds the winner in the results of `compare`, and the recipe that builds it again."""

import json
from collections.abc import Mapping
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from calotype_halide.building import builds, cache
from calotype_halide.building.builds import BuildSpec
from calotype_halide.building.facts import Edit, Facts, Split
from calotype_halide.building.program import Program
from calotype_halide.errors import Failure, WrongUsage
from calotype_halide.targets import GPU_FEATURES, GPU_SCHEDULES, ISAS, isa_target

Row = Mapping[str, Any]
RESULTS_VERSION = 1
BY_HAND = ("hand", *GPU_SCHEDULES)
SECONDS = 600.0


def stored_form(recipe: BuildSpec) -> dict[str, object]:
    """What a row needs beyond its schedule, instruction set and parameters."""
    if recipe.autoscheduler:
        return {
            "autoscheduler": recipe.autoscheduler,
            "settings": dict(recipe.autoscheduler_params),
            "estimates": recipe.estimates,
            "guards_tails": recipe.has_step("guarded"),
        }
    gpus = [name for name in GPU_SCHEDULES if name in recipe.target]
    return {"splits": list(map(astuple, recipe.edits)), "gpus": gpus} if recipe.edits else {}


def recipe_of(row: Row) -> BuildSpec:
    stored = row.get("recipe", {})
    gpus = [
        GPU_FEATURES[name] for name in stored.get("gpus", [row["schedule"]]) if name in GPU_FEATURES
    ]
    params = tuple((str(name), str(value)) for name, value in row["params"].items())
    recipe = BuildSpec("-".join([isa_target(row["isa"]), *gpus]), params)
    if "autoscheduler" in stored:
        return replace(
            recipe,
            steps=("guarded",) if stored["guards_tails"] else (),
            autoscheduler=stored["autoscheduler"],
            autoscheduler_params=tuple((name, str(n)) for name, n in stored["settings"].items()),
            estimates=stored["estimates"],
        )
    edits = tuple(Edit(Split(*split), *rest) for split, *rest in stored.get("splits", []))
    return replace(recipe, steps=(), edits=edits) if edits else recipe


def read_winner(path: str) -> dict[str, Any]:
    """That of the last case. Of rows that tie, a hand schedule goes first, as in the report."""
    try:
        results = json.loads(Path(path).read_bytes())
        if results["version"] != RESULTS_VERSION:
            raise Failure(f"{path}: has version {results['version']}, and this release reads 1")
        if "generator" not in results:
            raise Failure(f"{path}: is about Calotype's kernels, and not about a generator")
        leaders = [each for each in results["results"] if each.get("winner") or each.get("tie")]
        if not leaders:
            raise Failure(f"{path}: has no winner, since no schedule was both right and timed")
        last = [each for each in leaders if each["shape"] == leaders[-1]["shape"]]
        row = min(last, key=lambda each: (each["schedule"] not in BY_HAND, each["seconds"]))
        if row["schedule"] not in BY_HAND and not row.get("recipe"):
            raise Failure(
                f"{path}: is too old to say how {row['schedule']} was built; compare again"
            )
        if row["isa"] not in ISAS:
            raise ValueError(row["isa"])
        recipe_of(row)
        return {key: row.get(key, {}) for key in ("kernel", "schedule", "isa", "params", "recipe")}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"{path}: is not the JSON that `compare` writes") from None


def generator_for(row: Row, named: str) -> str:
    if row and named and named != row["kernel"]:
        raise WrongUsage(f"the winner is a schedule of {row['kernel']}, and not of {named}")
    return str(row["kernel"]) if row else named


def check_edits(program: Program, recipe: BuildSpec) -> None:
    """An edit of a split that the source no longer has would be lost without a word."""

    def lost_edits() -> list[str]:
        with cache.work_folder() as work:
            builds.run_generator(program, recipe, "c_header", work, lambda: SECONDS)
            factors = {(each.stage, each.inner, each.factor) for each in Facts(work).splits}
        return [
            str(each)
            for each in recipe.edits
            if (each.split.stage, each.split.inner, each.factor) not in factors
        ]

    if recipe.edits and (lost := builds.remembered(program, recipe, lost_edits)):
        raise Failure(
            f"{program.files[0].name} has changed, and the winner's edit does not fit ({lost[0]})"
        )
