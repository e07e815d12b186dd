"""Trains a small network on a folder of class folders, or else on shapes that it draws.

python examples/train_small_network.py [FOLDER]
"""

import argparse
import random
import tempfile
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torch import nn

import calotype as ct


def draw_shapes(folder: Path) -> Path:
    chance = random.Random(0)
    for shape in ("ellipse", "line", "rectangle"):
        (folder / shape).mkdir(parents=True)
        for number in range(200):
            image = Image.new("RGB", (96, 96), tuple(chance.choices(range(100), k=3)))
            corners = [*chance.choices(range(4, 30), k=2), *chance.choices(range(66, 92), k=2)]
            colour = tuple(chance.choices(range(150, 256), k=3))
            getattr(ImageDraw.Draw(image), shape)(corners, fill=colour, width=6)
            image.save(folder / shape / f"{number}.jpg")
    return folder


def train(data: ct.Dataset, epochs: int) -> None:
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * 8 * 8, len(data.classes))),
    )
    optimizer = torch.optim.Adam(network.parameters())
    for epoch in range(epochs):
        right = 0
        # The dataset holds bytes; each batch comes as normalised floats.
        batches = data.batches(
            32, shuffle=True, epoch=epoch, scale=1 / 255, mean=0.5, std=0.25, layout="chw"
        )
        for images, labels in batches:
            scores, wanted = network(torch.from_numpy(images)), torch.from_numpy(labels)
            optimizer.zero_grad()
            nn.functional.cross_entropy(scores, wanted, ignore_index=-1).backward()
            optimizer.step()
            right += (scores.argmax(1) == wanted).sum().item()
        print(f"epoch {epoch}: {right / len(data):.1%} right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as work:
        source = folder or draw_shapes(Path(work, "shapes"))
        data = ct.prep(source, Path(work, "train.npy"), size=32, color="rgb", filter="area")
        print(data)
        if len(data.classes) < 2:
            raise SystemExit(f"{source} needs a folder of images for each class")
        train(data, epochs=5)


if __name__ == "__main__":
    main()
