"""Writes each fuzz target's first inputs: seeds.py COMMAND FOLDER."""

import io
import itertools
import shutil
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from PIL import Image

TYPES = ["?", "u1", ">i2", "<f2", ">f8", "c16", "S3", ">U2", "M8[ns]", "O", "i2,f4"]
PICTURE = Image.fromarray(np.arange(6 * 5 * 4, dtype=np.uint8).reshape(6, 5, 4) * 2)


def npy():
    for dtype in TYPES:
        for version, shape in enumerate([(), (2, 3), (2, 0, 1)], 1):
            file = io.BytesIO()
            np.lib.format.write_array(file, np.ones(shape, dtype, order="F"), (version, 0))
            yield file.getvalue()


def exif():
    for order in "<>":
        tags = Image.Exif()
        tags.endian = order
        tags.update({0x010F: "maker", 0x0112: 6})
        yield tags.tobytes()


def saved(mode, kind, picture=PICTURE, **options):
    file = io.BytesIO()
    picture.convert(mode).save(file, kind, **options)
    return file.getvalue()


def image():
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield from (saved(mode, kind) for kind in ("BMP", "GIF", "PNG", "TIFF"))
        yield saved(mode, "TIFF", compression="tiff_lzw")
    for coding, bits in ((1, 8), (2, 4), (3, 16)):
        plain = saved("P", "BMP")
        yield plain[:28] + bytes([bits, 0, coding]) + plain[31:]
    yield saved("RGB", "JPEG")
    yield saved("RGB", "WEBP", lossless=True)
    yield saved("RGBA", "WEBP", exif=next(exif()))
    yield saved("RGB", "WEBP", save_all=True, append_images=[PICTURE.rotate(90)])


def textures():
    random = np.random.default_rng(0)
    for width, height, contrast in ((33, 9, 256), (40, 33, 24), (530, 3, 8)):
        yield Image.fromarray(random.integers(0, contrast, (height, width, 3), np.uint8))


def jpeg():
    for picture, subsampling in itertools.product(textures(), range(3)):
        yield saved("RGB", "JPEG", picture, subsampling=subsampling, restart_marker_blocks=2)
        yield saved("RGB", "JPEG", picture, subsampling=subsampling, quality=95, optimize=True)
        yield saved("L", "JPEG", picture, quality=50 * subsampling, optimize=True)


def png():
    for picture in (PICTURE, next(textures())):
        yield from (saved(mode, "PNG", picture) for mode in ("L", "LA", "P", "RGB", "RGBA"))
        yield picture.tobytes()
    yield saved("P", "PNG", transparency=1, exif=next(exif()))


def wav():
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((2, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(40)))
    plain = file.getvalue()
    yield from (plain, plain + b"LIST\3\0\0\0abc\0", b"RIFX" + plain[4:])
    sizes = b"".join(size.to_bytes(8, "little") for size in (112, 40, 10))
    unknown = b"\xff" * 4
    ds64 = b"ds64\x1c\0\0\0" + sizes + bytes(4)
    yield b"RF64" + unknown + b"WAVE" + ds64 + plain[12:40] + unknown + plain[44:]


def indexes(command):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "in/caf\udce9").mkdir(parents=True)
        (work / "in/caf\udce9/a.png").write_bytes(saved("RGB", "JPEG", exif=next(exif())))
        (work / "in/empty.png").touch()
        for output, *options in (("a.npy", "--preset", "torchvision"), ("folder",)):
            arguments = [command, "prep", "in", "-o", output, "--allow-skips", *options]
            subprocess.run(arguments, cwd=work, check=True, capture_output=True)
        return [file.read_bytes() for file in work.rglob("*index.json")]


def main(command, folder):
    index = indexes(shutil.which(command))
    items = [line.rstrip(b",]") for line in index[0].splitlines() if line.startswith(b'{"')]
    text = '# a\r\n"cat\\1.jpg" \r\n\r\n../caf\xe9.png\n/b\x1a'
    seeds = {
        "npy": npy(),
        "exif": exif(),
        "image": image(),
        "jpeg": jpeg(),
        "png": png(),
        "wav": wav(),
        "index": index,
        "journal": [b"\n".join([b'{"version":1}', *items, b""])],
        "list": [*map(text.encode, ("utf-8-sig", "utf-16", "cp1252")), b"a\nb\0c\0"],
    }
    for target, inputs in seeds.items():
        Path(folder, target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            Path(folder, target, f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
