"""The photos to measure on, and the other kinds of file that are made from them."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from common import ROOT
from PIL import Image, ImageOps

SHARED = ROOT.parent / "shared/data/photos"
MOST_MADE = 16


def find_photos(folder: Path) -> list[Path]:
    photos = sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".jpg", ".jpeg", ".png") and not file.name.startswith(".")
    )
    if not photos:
        raise SystemExit(f"No JPEG or PNG files in {folder}. Name a folder: scripts/bench FOLDER")
    return photos


def make_folder(photos: Sequence[Path], folder: Path, count: int) -> list[Path]:
    """Copies of the photos, over and over."""
    folder.mkdir()
    return [
        Path(shutil.copyfile(photo, folder / f"{number:05}{photo.suffix}"))
        for number, photo in zip(range(count), itertools.cycle(photos))
    ]


def pictures(photos: Iterable[Path]) -> Iterator[Image.Image]:
    for photo in photos:
        with Image.open(photo) as image:
            picture = image.convert("RGB")
        # A profile or a transparent colour would mean other work for some peers.
        picture.info.clear()
        yield picture


def save(images: Iterable[Image.Image], folder: Path, suffix: str, **options: Any) -> list[Path]:
    folder.mkdir()
    for number, image in enumerate(images):
        image.save(folder / f"{number:02}{suffix}", **options)
    return sorted(folder.iterdir())


def jpegs(photos: Sequence[Path], folder: Path) -> list[Path]:
    """Those that are JPEGs; if none is, made from the others."""
    found = [photo for photo in photos if photo.suffix.lower() != ".png"]
    return found or save(pictures(photos[:MOST_MADE]), folder, ".jpg", quality=90)


def progressive_jpegs(photos: Sequence[Path], folder: Path) -> list[Path]:
    return save(pictures(photos[:MOST_MADE]), folder, ".jpg", quality=90, progressive=True)


def pngs(photos: Sequence[Path], folder: Path) -> list[Path]:
    return save(pictures(photos[:MOST_MADE]), folder, ".png")


def small_jpegs(photos: Sequence[Path], folder: Path, quality: int = 95) -> list[Path]:
    """Like ImageNet's: about 500x375, 4:4:4, and the standard Huffman tables."""
    sizes = [(500, 375), (500, 333), (375, 500), (500, 375), (481, 397), (500, 357), (333, 500)]
    sources = itertools.islice(itertools.cycle(photos), 2 * MOST_MADE)
    small = (
        ImageOps.fit(picture, size, Image.Resampling.LANCZOS)
        for picture, size in zip(pictures(sources), itertools.cycle(sizes))
    )
    return save(small, folder, ".jpg", quality=quality, subsampling="4:4:4", optimize=False)


def large_jpegs(photos: Sequence[Path], folder: Path) -> list[Path]:
    """4032x3024, tiled from the photos so that they have real detail throughout."""
    tiles = itertools.cycle(pictures(photos[:MOST_MADE]))

    def tiled() -> Image.Image:
        large = Image.new("RGB", (4032, 3024))
        for top, left in itertools.product(range(0, 3024, 504), range(0, 4032, 672)):
            large.paste(next(tiles), (left, top))
        return large

    return save((tiled() for _ in range(4)), folder, ".jpg", quality=90)
