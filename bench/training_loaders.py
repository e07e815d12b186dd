"""Each library's loader for RandomResizedCrop(224), a flip, and normalised planar floats."""

import math
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

BATCH = 64
SIDE = 224
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Epoch = Callable[[], Iterator[Any]]
"""Gives the images of each batch of one epoch."""


def transform(extra: str) -> Any:
    from torchvision import transforms as T

    extras = {"ColorJitter": T.ColorJitter(0.4, 0.4, 0.4, 0.1)}
    extras["TrivialAugmentWide"] = T.TrivialAugmentWide()
    steps = [
        T.RandomResizedCrop(SIDE),
        T.RandomHorizontalFlip(),
        *([extras[extra]] if extra else []),
    ]
    return T.Compose([*steps, T.ToTensor(), T.Normalize(MEAN, STD)])


def calotype(source: Path, extra: str, _cores: int) -> Epoch:
    import calotype as ct

    images = ct.Dataset(source) if source.suffix == ".npy" else ct.Images(source)
    loader = ct.Loader(images, transform(extra), BATCH, shuffle=True)
    return lambda: (batch[0] for batch in loader)


def data_loader(folder: Path, extra: str, cores: int) -> Any:
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    return DataLoader(
        ImageFolder(folder, transform(extra)),
        BATCH,
        shuffle=True,
        num_workers=cores,
        persistent_workers=True,
        multiprocessing_context="fork",
    )


def torchvision(folder: Path, extra: str, cores: int) -> Epoch:
    loader = data_loader(folder, extra, cores)
    return lambda: (batch[0] for batch in loader)


def dali(folder: Path, _extra: str, cores: int) -> Epoch:
    """It decodes only the crop."""
    from nvidia.dali import Pipeline, fn, types

    pipeline = Pipeline(batch_size=BATCH, num_threads=cores, device_id=None, seed=0)
    with pipeline:
        files, labels = fn.readers.file(file_root=str(folder), random_shuffle=True, name="files")
        crops = fn.decoders.image_random_crop(
            files, device="cpu", random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3]
        )
        resized = fn.resize(crops, size=[SIDE, SIDE], interp_type=types.INTERP_LINEAR)
        mean, std = ([255 * value for value in values] for values in (MEAN, STD))
        images = fn.crop_mirror_normalize(resized, mean=mean, std=std, mirror=fn.random.coin_flip())
        pipeline.set_outputs(images, labels)
    pipeline.build()
    return lambda: (pipeline.run()[0] for _ in range(pipeline.epoch_size("files") // BATCH))


def ffmpeg_filters() -> str:
    """A box of about torchvision's distribution, which FFmpeg fits into the picture."""
    area, ratio = random.uniform(0.08, 0.85), math.exp(random.uniform(-0.288, 0.288))
    width = f"min(iw\\,sqrt(iw*ih*{area * ratio}))"
    height = f"min(ih\\,sqrt(iw*ih*{area / ratio}))"
    crop = f"crop={width}:{height}:(iw-ow)*{random.random()}:(ih-oh)*{random.random()}"
    flip = ",hflip" if random.random() < 0.5 else ""
    return f"{crop},scale={SIDE}:{SIDE}:flags=bilinear{flip},format=pix_fmts=rgb24"


def spdl(folder: Path, _extra: str, cores: int) -> Epoch:
    """FFmpeg crops, resizes and flips as it decodes, and torch normalises each batch."""
    import torch
    from spdl import io
    from spdl.pipeline import PipelineBuilder

    files = [str(file) for file in folder.rglob("*.jpg")]
    mean, std = (255 * torch.tensor(values).view(3, 1, 1) for values in (MEAN, STD))

    def decode(file: str) -> Any:
        return io.decode_packets(io.demux_image(file), filter_desc=ffmpeg_filters())

    def finish(frames: list[Any]) -> Any:
        planes = io.to_torch(io.convert_frames(frames)).permute(0, 3, 1, 2).contiguous()
        return planes.float().sub_(mean).div_(std)

    def epoch() -> Iterator[Any]:
        builder = PipelineBuilder().add_source(random.sample(files, len(files)))
        builder = builder.pipe(decode, concurrency=cores).aggregate(BATCH).pipe(finish)
        pipeline = builder.add_sink(3).build(num_threads=cores + 1)
        with pipeline.auto_stop():
            yield from pipeline

    return epoch


def turboloader(archive: Path, _extra: str, cores: int) -> Epoch:
    """It reads a tar of the files, and decodes only the crop."""
    import turboloader as turbo

    loader = turbo.DataLoader(
        str(archive),
        batch_size=BATCH,
        num_workers=cores,
        shuffle=True,
        transform=turbo.ImageNetNormalize(),
        image_size=SIDE,
        output_format="pytorch",
        antialias=True,
        train_aug=True,
    )
    return lambda: (batch[0] for batch in loader)


def webdataset(pattern: Path, extra: str, cores: int) -> Epoch:
    """It batches in the workers, as its manual advises."""
    import webdataset as wds
    from torch.utils.data import DataLoader

    samples = wds.WebDataset(str(pattern), shardshuffle=100).shuffle(200).decode("pil")
    batches = samples.to_tuple("jpg", "cls").map_tuple(transform(extra), None).batched(BATCH)
    loader = DataLoader(
        batches, None, num_workers=cores, persistent_workers=True, multiprocessing_context="fork"
    )
    return lambda: (batch[0] for batch in loader)


def datasets(file: Path, extra: str, cores: int) -> Epoch:
    """It reads its own mapped copy of the file, which later rounds find in its cache."""
    from datasets import Dataset
    from torch.utils.data import DataLoader

    steps = transform(extra)
    rows = Dataset.from_parquet(str(file), cache_dir=str(file.parent / "cache")).with_transform(
        lambda batch: batch | {"image": [steps(image.convert("RGB")) for image in batch["image"]]}
    )
    loader = DataLoader(
        rows,
        BATCH,
        shuffle=True,
        num_workers=cores,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    return lambda: (batch["image"] for batch in loader)


def time_two_epochs(make: Callable[..., Epoch], *arguments: Any) -> tuple[float, float, float]:
    """The images a second of a new loader's first and second epoch, and the mean of some output."""
    rates = []
    start = time.perf_counter()
    epoch = make(*arguments)
    for _ in range(2):
        count = 0
        for batch in epoch():
            count += len(batch)
        rates.append(count / (time.perf_counter() - start))
        start = time.perf_counter()
    values = np.asarray(batch.as_array() if hasattr(batch, "as_array") else batch)
    if values.shape != (BATCH, 3, SIDE, SIDE) or values.dtype != np.float32:
        raise SystemExit(f"{make.__name__} gave {values.dtype} {values.shape}")
    return rates[0], rates[1], float(values.mean())
