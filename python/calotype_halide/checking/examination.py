"""Tries one schedule on the probes, and judges its outputs against the algorithm's."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from calotype_halide.building.builds import BuildSpec
from calotype_halide.checking.algorithm import Algorithm, Answer, digest_of
from calotype_halide.checking.differences import Difference, Yardstick
from calotype_halide.checking.probes import SHIFTS, Probe
from calotype_halide.errors import Failure, Refused, Strayed, Unmet, Wrong
from calotype_halide.running.guards import PADDINGS
from calotype_halide.running.runner import Host, Outputs, Timed

#: For each kind of probe. A slow algorithm or schedule leaves out the last ones.
SECONDS_FOR_A_KIND = 6.0
SIDES = ("a width", "a height", "a third extent", "a fourth extent")


@dataclass
class Findings:
    """Of a schedule that was right wherever it ran."""

    #: Each size by its name.
    checked: dict[str, Probe] = field(default_factory=dict)
    refused: dict[str, Probe] = field(default_factory=dict)
    #: Such as "padded rows".
    variations: list[str] = field(default_factory=list)
    #: What it needs and the algorithm does not, such as "a width of at least 16".
    needs: list[str] = field(default_factory=list)
    #: The sizes that it takes, and that a schedule with greater needs is likeliest to refuse.
    corners: list[Probe] = field(default_factory=list)
    #: How many probes there was no time for.
    left_out: int = 0
    rounding: tuple[float, str] = (0, "")


class Examination:
    """Its methods raise Wrong, or another Failure if the schedule does not run."""

    def __init__(
        self, algorithm: Algorithm, host: Host, timed: Timed, limit: float, tolerance: float | None
    ) -> None:
        self._algorithm, self._probes = algorithm, algorithm.probes
        self._host, self._timed, self._limit = host, timed, limit
        self._yardstick = Yardstick(algorithm.bench.outputs, tolerance, algorithm.usual.outputs)
        self._strict_host: Host | None = None
        self._outcomes: dict[Probe, bool | None] = {}
        self._seconds = 0.0
        self._enlarges = False
        self._cases = [(name, float(number)) for name, number in host.built.facts.of("case")]
        self.findings = Findings()
        #: Halide's words for the latest refusal.
        self.refusal = ""

    def _agrees_strictly(self, answer: Answer, probe: Probe | None) -> bool:
        workshop, built = self._algorithm.workshop, self._host.built
        if not built.facts.of("floats") and not self._algorithm.facts.of("floats"):
            return False
        recipe = built.recipe.with_feature("strict_float")
        reference = (answer.schedule or self._algorithm.recipe).with_feature("strict_float")
        workshop.build_all([recipe, reference])
        wanted = self._algorithm.opinion(answer, reference)
        request = (
            ("solve", answer.problem, probe.layout, False, self._enlarges)
            if probe
            else ("solve_timed",)
        )
        try:
            bench = self._algorithm.bench
            self._strict_host = self._strict_host or Host(
                workshop.built(recipe), bench, self._timed
            )
            got = self._strict_host.call(10 * self._limit, *request).outputs
        except Failure:
            return False
        regions = answer.problem.regions
        return not isinstance(wanted, Failure) and not self._yardstick.difference(
            regions, got, wanted
        )

    def _is_as_precise(self, answer: Answer, got: Outputs) -> bool:
        algorithm, built, yardstick = self._algorithm, self._host.built, self._yardstick
        if not algorithm.facts.of("accumulates"):
            return False

        def in_doubles(recipe: BuildSpec) -> Outputs | Failure:
            return algorithm.opinion(
                answer, recipe.with_feature("strict_float").with_step("precise")
            )

        precise = in_doubles(algorithm.recipe)
        if isinstance(precise, Failure):
            return False
        levels = int(algorithm.facts.reorders_sums or built.facts.reorders_sums)
        if yardstick.is_as_precise(got, answer.outputs, precise, levels):
            return True
        # Other parameters may give a worse order than the reference's, for the same sum.
        own = replace(algorithm.recipe, params=built.recipe.params, is_old=built.recipe.is_old)
        if own == algorithm.recipe:
            return False
        exact, plain = in_doubles(own), algorithm.opinion(answer, own)
        return (
            not isinstance(exact, Failure)
            and not isinstance(plain, Failure)
            and yardstick.is_as_precise(exact, precise, precise, levels)
            and yardstick.is_as_precise(got, plain, precise, levels)
        )

    def difference(self, answer: Answer, got: Outputs, probe: Probe | None) -> Difference | None:
        """One that rounding does not explain. Without a probe, it is at the timed size."""
        found = self._yardstick.difference(answer.problem.regions, got, answer.outputs)
        if not found:
            return None
        digest = digest_of(got.values())
        if digest not in answer.excused:
            if self._agrees_strictly(answer, probe):
                answer.excused[digest] = "but not with strict_float"
            elif self._is_as_precise(answer, got):
                answer.excused[digest] = "as sums of floats in another order do"
            else:
                return found
        # The size of a difference means most for ordinary values.
        if not (probe and probe.variation and self.findings.rounding[1]):
            words = f"differs by up to {found.size:.3g}, {answer.excused[digest]}"
            self.findings.rounding = max(self.findings.rounding, (found.size, words))
        return None

    def _try(self, probe: Probe, answer: Answer) -> bool | None:
        problem, algorithm = answer.problem, self._algorithm
        is_refused = isinstance(answer.failure, Refused | Unmet) and not probe.variation
        must_not_stray = isinstance(answer.failure, Strayed) and not algorithm.may_stray(probe)
        if answer.failure and not is_refused and not must_not_stray:
            return None
        where = " with ".join(filter(None, (f"at {problem.name}", probe.variation)))
        try:
            limit = self._limit + 10 * answer.seconds
            got = self._host.call(
                limit, "solve", problem, probe.layout, True, self._enlarges
            ).outputs
            if answer.failure:
                return None
            if found := self.difference(answer, got, probe):
                raise Wrong(found.words)
            if probe.scalar and self._host.built.facts.of("memoizes") and not self._enlarges:
                later = self._host.call(2 * limit, "solve_after_another", problem)
                if found := self._yardstick.difference(problem.regions, later, got):
                    raise Wrong(f"memoize() keeps an earlier call's values: {found.words}")
        except (Refused, Unmet) as error:
            self.refusal = str(error)
            if not probe.variation:
                self.findings.refused[problem.name] = probe
            return None if answer.failure else False
        except Failure as error:
            if is_refused or (not answer.failure and algorithm.leaves_undefined(answer)):
                return None
            raise type(error)(f"{where}, {error}") from None
        if probe.variation:
            self.findings.variations.append(probe.variation)
        else:
            self.findings.checked[problem.name] = probe
        return True

    def takes(self, probe: Probe, is_needed: bool = False) -> bool | None:
        """False if it refuses what the algorithm takes. None if the algorithm has no answer."""
        if probe not in self._outcomes or (is_needed and self._outcomes[probe] is None):
            answer = self._algorithm.answer(probe, is_needed)
            start = time.monotonic()
            self._outcomes[probe] = self._try(probe, answer)
            # A first difference waits for builds, which says nothing about the probes to come.
            spent = min(time.monotonic() - start, 0.1 + 2 * answer.seconds)
            self._seconds += answer.seconds + spent
        return self._outcomes[probe]

    def _try_all(self, probes: Iterable[Probe]) -> None:
        self._seconds = 0
        for probe in probes:
            if self._seconds < SECONDS_FOR_A_KIND or probe in self._outcomes:
                self.takes(probe)
            else:
                self.findings.left_out += 1

    def _find_need(self, working: Probe, d: int) -> int:
        """Returns the least extent that it takes in this dimension."""
        base = working.extents[d]
        side = SIDES[d] if d < len(SIDES) else f"in dimension {d}, an extent"
        step, refuses_more = 0, False
        for divisor in (each for each in range(1, min(base, 4096) + 1) if base % each == 0):
            if self._seconds > SECONDS_FOR_A_KIND:
                return base
            outcome = self.takes(working.with_extent(d, base + divisor))
            refuses_more |= outcome is False
            if outcome:
                step = divisor
                self.findings.corners.append(working.with_extent(d, base + step))
                break
        if not step:
            if refuses_more:
                is_exact = base == 1 or self.takes(working.with_extent(d, base - 1)) is False
                self.findings.needs.append(f"{side} of {'' if is_exact else 'at most '}{base}")
            return base
        # Most schedules take any extent, so the least is tried first.
        too_few, enough, count = 0, base // step, 1
        while enough - too_few > 1:
            if self.takes(working.with_extent(d, count * step)):
                enough = count
            else:
                too_few = count
            count = (too_few + enough) // 2
        words = [f"that is a multiple of {step}"] if refuses_more else []
        if too_few and self.takes(working.with_extent(d, too_few * step)) is False:
            words.insert(0, f"of at least {enough * step}")
        if words:
            self.findings.needs.append(" ".join([side, *words]))
        self.findings.corners.append(working.with_extent(d, enough * step))
        return enough * step

    def _try_variations(self, working: Probe) -> None:
        needs = self.findings.needs
        paddings = [replace(working, layout=each) for each in PADDINGS if self._probes.has_rows]
        if paddings and not any(map(self.takes, paddings[:2])):
            kinds = zip(("input", "output"), paddings[2:], strict=True)
            dense = [kind for kind, probe in kinds if self.takes(probe) is False]
            needs += [f"{' and '.join(dense)} rows without padding"] if dense else []
        variations = self._probes.variations(working, self._cases)
        self._try_all(variations)
        refused = [each for each in variations if self._outcomes.get(each) is False]
        if any(each.placing in SHIFTS for each in refused):
            needs.append("fixed or aligned minimums")
        if others := [
            each.variation for each in refused if each.values or each.scalar or each.alone
        ]:
            needs.append(f"other inputs than {', '.join(others)}")

    def _working_size(self) -> Probe | None:
        timed = self._probes.as_timed
        working = next(filter(self.takes, self._probes.working_sizes()), None)
        return working or (timed if self.takes(timed, is_needed=True) else None)

    def run(self, must_run: Sequence[Sequence[int]]) -> None:
        """All the probes. The variations are tried at the first size that the schedule takes."""
        probes = self._probes
        for probe in map(probes.named, must_run):
            outcome = self.takes(probe, is_needed=True)
            answer = self._algorithm.answer(probe)
            if answer.problem.name in self.findings.refused:
                raise Failure(f"refuses {answer.problem.name} of --must-run: {self.refusal}")
            if outcome is None:
                raise Failure(f"cannot be checked at {answer.problem.name}: {answer.failure}")
        working = self._working_size()
        if not working and self.findings.refused:
            self._enlarges, self._outcomes = True, {}
            self.findings = Findings(needs=["larger inputs than the algorithm reads"])
            working = self._working_size()
        if not working:
            raise Failure(f"cannot be checked at any size: {self.refusal or 'the reference fails'}")
        self.findings.corners.append(working)
        self._try_variations(working)
        self._seconds, least = 0, working
        for d in probes.free:
            least = least.with_extent(d, self._find_need(working, d))
        if self.takes(least):
            self.findings.corners.append(least)
        self._try_all([*probes.shapes(working), *probes.long_and_special(working, self._cases)])
        self._try_all(probes.tails(working))

    def first_refused(self, probes: Iterable[Probe]) -> str:
        """Its name, or nothing."""
        for probe in sorted(probes, key=lambda each: math.prod(each.extents)):
            if self.takes(probe) is False:
                return self._algorithm.answer(probe).problem.name
        return ""

    def close(self) -> None:
        if self._strict_host:
            self._strict_host.close()
