"""Checks the values of --input for `calotype apply`."""

import contextlib

from calotype_halide.building import builds
from calotype_halide.building.builds import Build
from calotype_halide.building.program import Program
from calotype_halide.building.workshop import FIRST_BUILD_SECONDS
from calotype_halide.errors import Failure, WrongUsage
from calotype_halide.running.inputs import Given, read_inputs, with_estimates
from calotype_halide.running.pipeline import arguments_in, load


def inputs_for(program: Program, built: Build, given: Given) -> dict[str, object]:
    # The first is the user context.
    arguments = arguments_in(load(built.library))[1:]
    if program.mentions_estimates and any(not (a.is_buffer or a.has_estimate) for a in arguments):
        with contextlib.suppress(Failure):
            found = builds.estimates_when_autoscheduled(program, built.recipe, FIRST_BUILD_SECONDS)
            arguments = with_estimates(arguments, found)
    inputs = read_inputs(arguments, given)
    names = [each.name for each in arguments if each.is_buffer and not each.is_output]
    if names and names[0] in given:
        raise WrongUsage(f"{names[0]} gets the images, so it takes no --input")
    for name in names[1:]:
        if name not in inputs.files:
            raise WrongUsage(f"{name} has no data; give --input {name}=FILE")
    numbers = {name: +value for name, value in inputs.scalars.items()}
    return {**numbers, **{name: given[name] for name in names[1:]}}
