"""What the programs here share: the same images in a Loader and in a DataLoader, and a log."""

import json
import os
import warnings
import zlib
from collections import defaultdict
from pathlib import Path

from torch.utils.data import DataLoader
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

import calotype as ct

warnings.simplefilter("error", ct.CalotypeWarning)
warnings.filterwarnings("ignore", "skipped")
AUGMENT = T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip(), T.ToTensor()])
if os.environ["STEPS"] == "python":
    AUGMENT.transforms.insert(2, T.RandomRotation(30))
LOG = defaultdict(lambda: defaultdict(list))


class WithIndices(ImageFolder):
    def __getitem__(self, index):
        return *super().__getitem__(index), index


def calotype(root="in", batch_size=4, **options):
    return ct.Loader(root, AUGMENT, batch_size, with_indices=True, **options)


def torch(root="in", batch_size=4, **options):
    return DataLoader(WithIndices(root, AUGMENT), batch_size=batch_size, **options)


MAKERS = {"calotype": calotype, "torch": torch}


def note(scenario, epoch, batch):
    """Each sample as its position and a checksum of its pixels."""
    images, _, positions = batch
    sums = [zlib.crc32(image.numpy().tobytes()) for image in images]
    LOG[scenario][epoch].append(list(zip(positions.tolist(), sums, strict=True)))


def save_log(rank):
    Path(f"log.{rank}.new").write_text(json.dumps(LOG))
    os.replace(f"log.{rank}.new", f"log.{rank}.json")
