"""Draws the demo's sample pictures: two classes of JPEGs at photo sizes."""

import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIZES = [(1024, 768), (1024, 683), (768, 1024), (1024, 576)]
PICTURES_PER_CLASS = 50


def draw_picture(shape: str, generator: random.Random) -> Image.Image:
    """A gradient with coloured circles or squares on it."""
    width, height = generator.choice(SIZES)
    picture = Image.linear_gradient("L").resize((width, height)).convert("RGB")
    canvas = ImageDraw.Draw(picture)
    draw = canvas.ellipse if shape == "circles" else canvas.rectangle
    for _ in range(40):
        left, top = generator.randrange(width), generator.randrange(height)
        side = generator.randrange(20, 200)
        draw((left, top, left + side, top + side), tuple(generator.randbytes(3)), "white", 3)
    return picture


def main(folder: Path) -> None:
    generator = random.Random(0)
    for shape in ("circles", "squares"):
        (folder / shape).mkdir(parents=True, exist_ok=True)
        for number in range(PICTURES_PER_CLASS):
            draw_picture(shape, generator).save(folder / shape / f"{number:02}.jpg", quality=90)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
