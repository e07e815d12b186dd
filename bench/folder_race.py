"""Times `calotype prep` and its peers from the same files to the same output."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import peers
from common import COMMAND, Pixels, calotype_json, check_agreement, median_seconds
from photo_sets import make_folder

Load = Callable[[Path], Pixels]
Rows = Sequence[tuple[int, Path]]


class Way(NamedTuple):
    """One way for a peer to do the work. Its quickest counts."""

    peer: str
    load: Load
    # How far its numbers may be from ours, and the share of them that may be further.
    allowed: float = 0
    outliers: float = 0
    # Further options with which we make the same pixels. They are for the check only.
    like: tuple[str, ...] = ()


def write_rows(load: Load, output: Path, rows: Rows) -> None:
    """Each worker writes its own rows, which is faster than filling an array and saving it."""
    with output.open("r+b", buffering=0) as array:
        for row, file in rows:
            pixels = load(file)
            os.pwrite(array.fileno(), pixels.data, row * pixels.nbytes)


def write_pngs(load: Load, output: Path, rows: Rows) -> None:
    for row, file in rows:
        cv2.imwrite(str(output / f"{row:05}.png"), load(file))


@cache
def thread_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def on_threads(threads: int, write: Callable[[Rows], None], pieces: Sequence[Rows]) -> None:
    list(thread_pool(threads).map(write, pieces))


class Pools(ExitStack):
    """A process for each core, and one more for a pool of threads; both again for Pillow-SIMD."""

    def __init__(self, cores: int, names: Iterable[str]) -> None:
        super().__init__()
        self.cores = cores
        self.pools: dict[tuple[bool, bool], ProcessPoolExecutor] = {}
        present = set(filter(peers.present, names))
        for simd in {name == "Pillow-SIMD" for name in present}:
            group = [name for name in present if (name == "Pillow-SIMD") == simd]
            for threads in (False, True):
                pool = peers.start_workers(1 if threads else cores, group)
                self.pools[simd, threads] = self.enter_context(pool)

    def run(self, way: Way, threads: bool, files: Sequence[Path], output: Path) -> None:
        rows = list(enumerate(files))
        # Enough pieces that the workers finish together, and few enough to cost nothing.
        step = max(1, len(rows) // (32 * self.cores))
        pieces = [rows[first : first + step] for first in range(0, len(rows), step)]
        if output.suffix:
            output.touch()
        else:
            output.mkdir()
        write = partial(write_rows if output.suffix else write_pngs, way.load, output)
        pool = self.pools[way.peer == "Pillow-SIMD", threads]
        if threads:
            pool.submit(on_threads, self.cores, write, pieces).result()
        else:
            list(pool.map(write, pieces))


class Race:
    """`count` copies of the photos to one array, or to a folder of PNGs, all inside `folder`."""

    def __init__(
        self, pools: Pools, photos: Sequence[Path], count: int, folder: Path, to_pngs: bool = False
    ) -> None:
        self.pools = pools
        self.folder = folder
        folder.mkdir()
        self.files = make_folder(photos, folder / "all", count)
        self.sample = make_folder(photos, folder / "sample", max(count // 10, 2 * pools.cores))
        self.output = folder / "output" / ("pngs" if to_pngs else "array.npy")
        # Of the sample's output, by "Calotype" or the peer's name.
        self.bytes_a_file: dict[str, float] = {}

    def run(
        self, ours: Mapping[str, Sequence[str]], ways: Sequence[Way], rounds: int
    ) -> dict[str, float]:
        """The seconds of each named list of our options, and of each peer. Removes the folder."""
        finalists = self.finalists(ours, ways)
        candidates: dict[str, Callable[[], object]] = {
            name: partial(subprocess.check_call, [COMMAND, *self.prep(self.files), *options])
            for name, options in ours.items()
        }
        for number, (way, threads) in enumerate(finalists):
            candidates[str(number)] = partial(self.pools.run, way, threads, self.files, self.output)
        seconds = median_seconds(candidates, rounds, before=self.clear)
        shutil.rmtree(self.folder)
        best = {name: seconds[name] for name in ours}
        for number, (way, _) in enumerate(finalists):
            best[way.peer] = min(seconds[str(number)], best.get(way.peer, np.inf))
        return best

    def prep(self, files: Sequence[Path]) -> list[str | Path]:
        return ["prep", files[0].parent, "-o", self.output, "--quiet"]

    def clear(self) -> None:
        """So that we reuse nothing, and nobody waits for another's writing."""
        shutil.rmtree(self.output.parent, ignore_errors=True)
        self.output.parent.mkdir()
        os.sync()

    def read_pngs(self, writer: str) -> Pixels:
        files = sorted(self.output.glob("*.png"))
        self.bytes_a_file.setdefault(
            writer, sum(file.stat().st_size for file in files) / len(files)
        )
        return np.array([cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files])

    def our_pixels(self, name: str, options: Sequence[str]) -> Pixels:
        self.clear()
        decoded = calotype_json(*self.prep(self.sample), *options)["decoded"]
        if decoded != len(self.sample):
            raise SystemExit(f"{name} decoded {decoded} of {len(self.sample)} files")
        return np.load(self.output) if self.output.suffix else self.read_pngs(name)

    def our_samples(
        self, ours: Mapping[str, Sequence[str]], ways: Sequence[Way]
    ) -> dict[tuple[str, ...], Pixels]:
        """What each way should make, by its `like`. Our own candidates have to agree too."""
        (first, options), *others = ours.items()
        expected = {
            like: self.our_pixels(first, [*options, *like])
            for like in dict.fromkeys([(), *(way.like for way in ways)])
        }
        for name, other in others:
            check_agreement(expected[()], self.our_pixels(name, other), name)
        return expected

    def heat(self, way: Way, threads: bool, expected: Pixels) -> float:
        """The seconds for the sample, after a warm-up. Checks the pixels."""
        self.clear()
        self.pools.run(way, threads, self.sample[: self.pools.cores], self.output)
        call = partial(self.pools.run, way, threads, self.sample, self.output)
        seconds = median_seconds({way.peer: call}, 1, before=self.clear)[way.peer]
        if self.output.suffix:
            result = np.fromfile(self.output, expected.dtype).reshape(expected.shape)
        else:
            result = self.read_pngs(way.peer)
        check_agreement(expected, result, way.peer, way.allowed, way.outliers)
        return seconds

    def finalists(
        self, ours: Mapping[str, Sequence[str]], ways: Sequence[Way]
    ) -> list[tuple[Way, bool]]:
        """Each peer's quickest way on the sample, and whether that is on threads.

        A short run can mislead, so the first peer and the fastest also keep their runner-up.
        """
        expected = self.our_samples(ours, ways)
        ranked = sorted(
            ((way, threads) for way in ways for threads in (False, True)),
            key=lambda entry: self.heat(entry[0], entry[1], expected[entry[0].like]),
        )
        chosen = []
        for peer in dict.fromkeys(way.peer for way in ways):
            places = 2 if peer in (ways[0].peer, ranked[0][0].peer) else 1
            chosen += [entry for entry in ranked if entry[0].peer == peer][:places]
        return chosen
