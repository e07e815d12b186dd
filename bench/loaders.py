"""Each peer's quickest calls from a file to a square of bytes, by bilinear interpolation.

All decode at full size, only the luma where they can, and leave the orientation tag alone.
"""

import threading
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import Pixels
from folder_race import Way
from PIL import Image


@lru_cache(maxsize=256)
def reused(_thread: int, make: Any, *arguments: Any) -> Any:
    return make(*arguments)


def mine(make: Any, *arguments: Any) -> Any:
    """`make(*arguments)`, once for each thread."""
    return reused(threading.get_ident(), make, *arguments)


def resize_with_opencv(image: Pixels, side: int, gray: bool) -> Pixels:
    if gray and image.shape[2:] == (3,):
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    output = mine(np.empty, (side, side) if gray else (side, side, 3), np.uint8)
    return cv2.resize(image, (side, side), output)


def opencv(mode: int, from_memory: bool, side: int, gray: bool, file: Path) -> Pixels:
    flags = mode | cv2.IMREAD_IGNORE_ORIENTATION
    if from_memory:
        image = cv2.imdecode(np.frombuffer(file.read_bytes(), np.uint8), flags)
    else:
        image = cv2.imread(str(file), flags)
    if image is None:
        raise SystemExit(f"OpenCV cannot read {file}")
    return resize_with_opencv(image, side, gray)


def open_with_pillow(gray: bool, file: Path) -> Image.Image:
    mode = "L" if gray else "RGB"
    with Image.open(file) as image:
        image.draft(mode, None)
        image.load()
        return image if image.mode == mode else image.convert(mode)


def pillow_resize(side: int, gray: bool, file: Path) -> Pixels:
    return np.asarray(open_with_pillow(gray, file).resize((side, side), Image.Resampling.BILINEAR))


def pillow_transform(side: int, gray: bool, file: Path) -> Pixels:
    """Unlike `resize` it does not antialias, so it reads less of a large photo."""
    image = open_with_pillow(gray, file)
    scale = (image.width / side, 0, 0, 0, image.height / side, 0)
    return np.asarray(
        image.transform((side, side), Image.Transform.AFFINE, scale, Image.Resampling.BILINEAR)
    )


def interpolating_resizer() -> Any:
    import cykooz_resizer as fir

    # The binding's ResizeAlg has no constructor for this algorithm.
    options = fir.ResizeOptions()
    options.rust_options = options.rust_options.set_resize_alg(
        fir.Algorithm.interpolation.value, fir.FilterType.bilinear.value, 2
    )
    return partial(fir.Resizer().resize_pil, options=options)


def fast_image_resize(side: int, gray: bool, file: Path) -> Pixels:
    """It has no decoder, and its binding is made for Pillow's."""
    image = open_with_pillow(gray, file)
    output = mine(Image.new, image.mode, (side, side))
    mine(interpolating_resizer)(image, output)
    return np.asarray(output)


def kornia(own_resize: bool, side: int, gray: bool, file: Path) -> Pixels:
    """Its own resize takes only RGB. OpenCV's stands in, and may be the quicker anyway."""
    from kornia_rs import imgproc, io

    if file.suffix == ".png":
        image = io.read_image_png_u8(str(file), "rgb")
    else:
        decoder = mine(io.ImageDecoder)
        image = (decoder.decode_gray8 if gray else decoder.decode)(file.read_bytes())
    if own_resize:
        return np.asarray(imgproc.resize(image, (side, side), "bilinear"))
    return resize_with_opencv(image, side, gray)


def libvips(side: int, gray: bool, file: Path) -> Pixels:
    """`affine` is its plain bilinear. It cannot decode only luma, and its gray is another one."""
    import pyvips

    image = pyvips.Image.new_from_file(str(file), access="sequential")
    x, y = side / image.width, side / image.height
    centred = {"idx": 0.5 - 0.5 / x, "idy": 0.5 - 0.5 / y}
    pixels: Pixels = image.affine(
        [x, 0, 0, y], oarea=[0, 0, side, side], extend="copy", premultiplied=True, **centred
    ).numpy()
    if pixels.ndim == 2:
        return pixels if gray else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if gray else pixels


def torchvision(side: int, gray: bool, file: Path) -> Pixels:
    from torchvision import io
    from torchvision.transforms.v2 import functional

    image = io.decode_image(str(file), mode="GRAY" if gray else "RGB")
    resized = functional.resize(image, [side, side], antialias=False)
    return np.ascontiguousarray((resized[0] if gray else resized.permute(1, 2, 0)).numpy())


def ways(side: int, gray: bool, from_png: bool) -> list[Way]:
    """OpenCV's come first, and are exact. The others round differently, by up to 2."""
    job = (side, gray)
    antialiased = ("--filter", "pil-bilinear")
    like_imread = ("--luma", "opencv")
    mode = cv2.IMREAD_GRAYSCALE if gray else cv2.IMREAD_COLOR_RGB
    found = [
        Way("OpenCV", partial(opencv, mode, from_memory, *job), like=like_imread)
        for from_memory in (False, True)
    ]
    if gray and from_png:
        found.append(Way("OpenCV", partial(opencv, cv2.IMREAD_COLOR_RGB, True, *job)))
    for pillow in ("Pillow", "Pillow-SIMD"):
        found.append(Way(pillow, partial(pillow_resize, *job), 2, like=antialiased))
        found.append(Way(pillow, partial(pillow_transform, *job), 2))
    found.append(Way("fast_image_resize", partial(fast_image_resize, *job), 2))
    found.append(Way("kornia-rs", partial(kornia, False, *job)))
    if not gray:
        found.append(Way("kornia-rs", partial(kornia, True, *job), 2))
    # Gray from RGB is not the luma plane where a colour was clipped.
    found.append(Way("libvips", partial(libvips, *job), 2, outliers=0.02))
    found.append(Way("torchvision", partial(torchvision, *job), 2, like=like_imread))
    return found
