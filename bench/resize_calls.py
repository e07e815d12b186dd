"""One resize on one thread, by Calotype or by a peer, with all that can be made beforehand."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from common import LIBRARY, OPENCV_FILTERS, PILLOW_FILTERS, Pixels, Size
from PIL import Image

# fast_image_resize's names for Pillow's filters. Its binding lacks Hamming's.
FIR_FILTERS = {
    "pil-nearest": None,
    "pil-box": "box",
    "pil-bilinear": "bilinear",
    "pil-bicubic": "catmull_rom",
    "pil-lanczos": "lanczos3",
}


class Job(NamedTuple):
    source: Pixels
    size: Size
    filter: str
    gray: bool

    def new_output(self) -> Pixels:
        return np.empty(self.size[::-1] if self.gray else (*self.size[::-1], 3), np.uint8)


class Resize(NamedTuple):
    """Only `call` is timed. `pixels` takes what it returned."""

    call: Callable[[], object]
    pixels: Callable[[object], Pixels] = np.asarray


def calotype(schedule: str, job: Job) -> Resize:
    source, output = job.source, job.new_output()
    function = LIBRARY.calotype_bench_resize if job.gray else LIBRARY.calotype_bench_resize_channels
    arguments = (
        *(
            source.ctypes.data_as(ctypes.c_void_p),
            *source.shape[1::-1],
            3 if source.ndim == 3 else 1,
        ),
        *(output.ctypes.data_as(ctypes.c_void_p), *job.size),
        *(job.filter.encode(), schedule.encode()),
    )

    def pixels(status: object) -> Pixels:
        if status != 0:
            raise SystemExit(1)
        return output

    return Resize(partial(function, *arguments), pixels)


def opencv(job: Job) -> Resize:
    resize = partial(
        cv2.resize, dsize=job.size, dst=job.new_output(), interpolation=OPENCV_FILTERS[job.filter]
    )
    if job.gray and job.source.ndim == 3:
        gray = np.empty(job.source.shape[:2], np.uint8)
        return Resize(lambda: resize(cv2.cvtColor(job.source, cv2.COLOR_RGB2GRAY, gray)))
    return Resize(partial(resize, job.source))


def pillow(job: Job) -> Resize:
    return Resize(partial(Image.fromarray(job.source).resize, job.size, PILLOW_FILTERS[job.filter]))


def fast_image_resize(job: Job) -> Resize:
    import cykooz_resizer as fir

    kind = fir.PixelType.U8 if job.gray else fir.PixelType.U8x3
    source = fir.ImageData(*job.source.shape[1::-1], kind, job.source.tobytes())
    output = fir.ImageData(*job.size, kind)
    name = FIR_FILTERS[job.filter]
    method = fir.ResizeAlg.convolution(fir.FilterType[name]) if name else fir.ResizeAlg.nearest()
    return Resize(
        partial(fir.Resizer().resize, source, output, fir.ResizeOptions(method)),
        lambda _: np.frombuffer(output.get_buffer(), np.uint8).reshape(job.new_output().shape),
    )
