"""Prepares a folder across a Ray cluster, and loads images inside Ray Data."""

from collections.abc import Mapping
from typing import Any

from calotype._arrays import Array
from calotype._options import LOAD_OPTIONS, Path, absolute, is_path, parse
from calotype._reading.source_paths import source_paths
from calotype.dataset import Dataset
from calotype.images import load_batch
from calotype.preparing import Sources, Summary, run_prep, warn_of_skips

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("calotype.ray needs Ray: pip install 'calotype[ray]'") from error

_COUNTS = ("rows", "decoded", "reused", "skipped")


def _with_full_paths(options: Mapping[str, Any]) -> dict[str, Any]:
    """Workers have other working folders."""
    given = {key: options.get(key) for key in ("list", "recipe", "labels")}
    firsts = {key: getattr(value, "arrays", [value])[0] for key, value in given.items()}
    return {**options, **{key: absolute(path) for key, path in firsts.items() if is_path(path)}}


def prep(
    source: Sources,
    output: Path,
    *,
    shards: int = 16,
    cpus_per_shard: int = 1,
    gpus_per_shard: float = 0,
    max_retries: int = 3,
    allow_skips: bool = False,
    **options: Any,
) -> Dataset:
    """As calotype.prep(), with a Ray task for each shard. Every node must see the same paths.

    "train.npy" becomes "train-00000-of-00016.npy" and so on. If a worker dies, another resumes its
    shard. Keep `shards` the same between runs, since each shard reuses only its own rows. With
    schedule="cuda", give gpus_per_shard too: Ray hides the GPUs from a task that asks for none.
    """
    whole = absolute(output)
    if not whole.endswith(".npy") or options.keys() & {"shard", "dry_run"}:
        raise ValueError("the output must end in .npy, and shard and dry_run do not apply")
    if shards < 1 or cpus_per_shard < 1:
        raise ValueError("shards and cpus_per_shard must be at least 1")
    if gpus_per_shard < 0:
        raise ValueError("gpus_per_shard must be 0 or more")
    sources = [absolute(path) for path in source_paths(source)]
    options = {"threads": cpus_per_shard, **_with_full_paths(options)}
    # The same refusals as on one machine, before any task starts. This machine may have no GPU.
    trial = options | {"shard": (0, shards), "dry_run": True}
    if gpus_per_shard:
        trial.pop("schedule", None)
    run_prep(sources, f"{whole[:-4]}-check.npy", False, trial)

    arrays = [f"{whole[:-4]}-{part:05}-of-{shards:05}.npy" for part in range(shards)]
    remote = ray.remote(num_cpus=cpus_per_shard, num_gpus=gpus_per_shard, max_retries=max_retries)
    task: Any = remote(run_prep)
    running = [
        task.remote(sources, array, False, options | {"shard": (part, shards)})
        for part, array in enumerate(arrays)
    ]
    try:
        summaries: list[Summary] = ray.get(running)
    except BaseException:
        for reference in running:
            ray.cancel(reference)
        raise
    summary: Summary = {key: sum(each[key] for each in summaries) for key in _COUNTS}
    summary["skipped_files"] = [file for each in summaries for file in each["skipped_files"]]
    summary["up_to_date"] = all(each["up_to_date"] for each in summaries)
    if not allow_skips:
        warn_of_skips(summary["skipped_files"])
    dataset = Dataset(arrays)
    dataset.summary = summary
    return dataset


class Loader:
    """For Ray Data's map_batches: adds a column of images, loaded from a column of paths.

    The options are those of calotype.load(). It uses one thread, as a task has one CPU, unless
    `threads` says otherwise.
    """

    def __init__(
        self, path_column: str = "path", image_column: str = "image", **options: Any
    ) -> None:
        self._columns = path_column, image_column
        self._options = {"threads": 1, **_with_full_paths(options)}
        rest = dict(self._options)
        recipe = rest.pop("recipe", None)
        parse(rest, LOAD_OPTIONS, recipe)

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Array]:
        paths, images = self._columns
        return {**batch, images: load_batch(batch[paths], **self._options)}
