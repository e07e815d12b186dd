"""One resize on one thread, by Calotype or by a peer, with all that can be made beforehand."""

import ctypes
import weakref
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np
from common import OPENCV_FILTERS, PILLOW_FILTERS, Pixels, Size
from PIL import Image

import calotype as ct

# fast_image_resize's names for Pillow's filters. Its binding lacks Hamming's.
FIR_FILTERS = {
    "pil-nearest": None,
    "pil-box": "box",
    "pil-bilinear": "bilinear",
    "pil-bicubic": "catmull_rom",
    "pil-lanczos": "lanczos3",
}
# Its box and Hamming filters are not Pillow's.
PIC_SCALE_FILTERS = ("pil-nearest", "pil-bilinear", "pil-bicubic", "pil-lanczos")


class Job(NamedTuple):
    #: (H, W) or (H, W, C).
    source: Pixels
    size: Size
    filter: str

    @property
    def channels(self) -> int:
        return self.source.shape[2] if self.source.ndim == 3 else 1

    def new_output(self) -> Pixels:
        return np.empty((*self.size[::-1], *self.source.shape[2:]), self.source.dtype)

    def picture(self) -> Image.Image:
        """Four channels are CMYK, which Pillow resizes one by one, as it does not RGBA."""
        if self.channels == 4:
            return Image.frombytes("CMYK", self.source.shape[1::-1], self.source.tobytes())
        return Image.fromarray(self.source).copy()


class Resize(NamedTuple):
    """Only `call` is timed. `pixels` takes what it returned."""

    call: Callable[[], object]
    pixels: Callable[[object], Pixels] = np.asarray


def calotype(schedule: str, job: Job, out: Pixels | None = None) -> Resize:
    out = job.new_output() if out is None else out
    return Resize(partial(ct.resize, *job, out, schedule=schedule))


def c_kit(kit: ctypes.CDLL, job: Job, out: Pixels) -> Resize:
    """By what `calotype generate` wrote."""
    kit.calotype_resizer_new.restype = ctypes.c_void_p
    sides = (*job.source.shape[1::-1], *job.size)
    resizer = ctypes.c_void_p(kit.calotype_resizer_new(job.filter.encode(), *sides))
    source, output = (
        (ctypes.c_void_p(each.ctypes.data), ctypes.c_ssize_t(each.strides[0]))
        for each in (job.source, out)
    )
    arguments = (resizer, source[0], ctypes.c_int(job.channels), source[1], *output, b"simd")
    call = partial(kit.calotype_resize_channels, *arguments)
    weakref.finalize(call, kit.calotype_resizer_free, resizer)
    return Resize(call, lambda _: out)


def opencv(job: Job) -> Resize:
    code = OPENCV_FILTERS[job.filter]
    return Resize(partial(cv2.resize, job.source, job.size, job.new_output(), 0, 0, code))


def pillow(job: Job) -> Resize:
    return Resize(partial(job.picture().resize, job.size, PILLOW_FILTERS[job.filter]))


def fast_image_resize(job: Job) -> Resize:
    import cykooz_resizer as fir

    kind = fir.PixelType["U8" if job.channels == 1 else f"U8x{job.channels}"]
    source = fir.ImageData(*job.source.shape[1::-1], kind, job.source.tobytes())
    output = fir.ImageData(*job.size, kind)
    name = FIR_FILTERS[job.filter]
    method = fir.ResizeAlg.convolution(fir.FilterType[name]) if name else fir.ResizeAlg.nearest()
    options = fir.ResizeOptions(method, use_alpha=False)
    return Resize(
        partial(fir.Resizer().resize, source, output, options),
        lambda _: np.frombuffer(output.get_buffer(), np.uint8).reshape(job.new_output().shape),
    )


def pic_scale(job: Job) -> Resize:
    """Its Python package takes only Pillow's pictures."""
    import pic_scale

    picture = Image.fromarray(job.source).copy()
    method = getattr(pic_scale.Resampling, job.filter.removeprefix("pil-").upper())
    plan = pic_scale.Plan(picture.size, job.size, method, picture.mode, False, 1)
    return Resize(partial(plan.resize, picture))
