"""What the loader's tests share."""

import hashlib

import calotype as ct
from calotype import transforms as T

AUGMENT = T.Compose(
    [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize([0.5], [0.25])]
)


def loader_of(source, transform=AUGMENT, size=4, **options):
    return ct.Loader(source, transform, size, with_indices=True, **options)


def digest(batches):
    return [(hashlib.sha256(x).hexdigest(), y.tolist(), k.tolist()) for x, y, k in batches]


def by_index(batches):
    return {int(k): image.tobytes() for x, _, ks in batches for image, k in zip(x, ks, strict=True)}


def positions(batches):
    return [batch[-1].tolist() for batch in batches]
