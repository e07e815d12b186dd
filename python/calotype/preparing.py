"""Keeps a prepared array in step with a folder."""

import json
from collections.abc import Iterable
from typing import Any

from calotype import _core
from calotype._options import PREP_OPTIONS, Path, list_options_in_help, parse, path_text
from calotype._reading.source_paths import index_parquet_files, source_paths
from calotype._watching import ProgressBar, watched
from calotype.dataset import Dataset
from calotype.errors import warn

Sources = Path | Iterable[Path] | None
Summary = dict[str, Any]


def run_prep(
    sources: list[str], output: str, progress: bool | None, options: dict[str, Any]
) -> Summary:
    options = dict(options)
    listing = options.pop("list", None)
    listing = None if listing is None else path_text(listing)
    recipe = options.pop("recipe", None)
    parsed = parse(options, PREP_OPTIONS | {"list", "recipe"}, recipe)
    index_parquet_files(sources, options, parsed)
    bar = ProgressBar("images", progress)
    summary: Summary = json.loads(
        watched(lambda watch: _core.prep(sources, listing, output, parsed, watch), bar)
    )
    return summary


def warn_of_skips(files: list[list[str]]) -> None:
    if files:
        named = "".join(f"\n  {path!r}: {reason}" for path, reason in files[:10])
        warn(f"skipped {len(files)} unreadable; allow_skips=True silences this:{named}")


def prep(
    source: Sources,
    output: Path,
    *,
    allow_skips: bool = False,
    quiet: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Decodes and resizes the images of some sources into `output`, and opens that.

        dataset = ct.prep("photos", "train.npy", size=224, color="rgb", fit="crop")

    A source is a folder, an image, a tar, a zip, a Parquet file, or a pattern of such names. A
    second call does only what is new, and an interrupted call resumes. `recipe` starts from another
    dataset's options and class numbers, or from a model's config. `list` names a text file of
    further paths.

    It returns a Dataset, whose `summary` has the counts. For a dry run, or an output that does not
    end in .npy and so is a folder of images, it returns just that summary.

    Unreadable images are skipped with a warning. The progress bar shows in terminals and notebooks,
    unless `progress` or `quiet` says otherwise.
    """
    path = path_text(output)
    summary = run_prep(source_paths(source), path, False if quiet else progress, options)
    if not allow_skips:
        warn_of_skips(summary["skipped_files"])
    if summary["dry_run"] or not path.endswith(".npy"):
        return summary
    dataset = Dataset([path], partial=True)
    dataset.summary = summary
    return dataset


list_options_in_help(prep, PREP_OPTIONS)
