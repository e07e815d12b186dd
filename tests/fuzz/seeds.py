"""Writes each fuzz target's first inputs: seeds.py COMMAND FOLDER."""

import io
import itertools
import shutil
import subprocess
import sys
import tarfile
import tempfile
import wave
import zipfile
from pathlib import Path
from unittest import mock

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
    yield saved("RGB", "JPEG", progressive=True)[:-2] + b"a trailer"
    yield from (saved("I;16", kind) for kind in ("PNG", "TIFF"))
    yield saved("RGB", "WEBP", lossless=True)
    yield saved("RGBA", "WEBP", exif=next(exif()))
    yield saved("RGB", "WEBP", save_all=True, append_images=[PICTURE.rotate(90)])


def pnm():
    yield from (saved(mode, "PPM") for mode in ("1", "L", "RGB", "I"))
    yield from (
        b"P1 3 1 # a\n010",
        b"P2 2 1 999 5 6 ",
        b"P3 1 1 7 1 2 3\n",
        b"P6 1 1 4095\r\nabcdef",
    )


MEMBERS = {
    "w/a/1.png": b"P5 1 1 255 x",
    "w/a/1.cls": b"3",
    "w/b/" + "long" * 30: b"P5 1 1 255 y",
    "../2.jpg": b"",
}


def tarred(members, compression="", form=tarfile.GNU_FORMAT):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}", format=form) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                member.type, member.linkname = data
            else:
                member.size = len(data)
            archive.addfile(member, io.BytesIO(data) if member.size else None)
        size = archive.offset + 1024
    return file.getvalue() if compression else file.getvalue()[:size]


def tar():
    yield from (tarred(MEMBERS, compression) for compression in ("", "gz", "bz2", "xz"))
    yield tarred(MEMBERS, form=tarfile.PAX_FORMAT)
    yield tarred({"n01.tar": tarred({"a.jpg": b"x"})})
    yield tarred(
        {
            "a.jpg": b"x",
            "b/b.jpg": (tarfile.LNKTYPE, "a.jpg"),
            "c/c.jpg": (tarfile.SYMTYPE, "../a.jpg"),
        }
    )


def zipped():
    for method, is_wide in itertools.product((0, 8, 12, 14), (False, True)):
        file = io.BytesIO()
        # With a limit of 0 the directory gets Zip64's records too.
        with (
            mock.patch("zipfile.ZIP64_LIMIT", 0 if is_wide else 2**31),
            zipfile.ZipFile(file, "w", method) as archive,
        ):
            for name, data in MEMBERS.items():
                with archive.open(name, "w", force_zip64=is_wide) as member:
                    member.write(data)
        yield file.getvalue()


def config():
    yield b'{"pretrained_cfg":{"input_size":[3,8,9],"crop_pct":1.1,"crop_mode":"border"}}'
    steps = b'"size":{"shortest_edge":9},"crop_size":[9,9],"do_center_crop":true,"image_mean":[1]'
    for family in (b"CLIP", b"ConvNext", b"PoolFormer", b"Levit"):
        yield b'{"image_processor_type":"%sImageProcessor",%s}' % (family, steps)


def textures():
    random = np.random.default_rng(0)
    for width, height, contrast in ((33, 9, 256), (40, 33, 24), (530, 3, 8)):
        yield Image.fromarray(random.integers(0, contrast, (height, width, 3), np.uint8))


def jpeg():
    for picture, subsampling in itertools.product(textures(), range(3)):
        yield saved("RGB", "JPEG", picture, subsampling=subsampling, restart_marker_blocks=2)
        yield saved("RGB", "JPEG", picture, subsampling=subsampling, quality=95, optimize=True)
        yield saved(
            "RGB", "JPEG", picture.resize((130, 50)), restart_marker_blocks=16 + subsampling
        )
        yield saved("L", "JPEG", picture, quality=50 * subsampling, optimize=True)
        # Wide enough for the colour path at an eighth of its size.
        for progressive in (False, True):
            wide = picture.resize((260, 17))
            yield saved("RGB", "JPEG", wide, subsampling=subsampling, progressive=progressive)
        options = {"progressive": True, "restart_marker_blocks": subsampling}
        yield saved("RGB", "JPEG", picture, subsampling=subsampling, **options)
        yield saved("L", "JPEG", picture, quality=95, **options)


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
        "pnm": pnm(),
        "tar": tar(),
        "zip": zipped(),
        "config": config(),
        "braces": [b"a-{008..010}.{tar,zip}", b"{a,{b,c}}::{3..1}"],
        "labels": [
            b'Title\n\nfile,label\n1,cat\n"b c.jpg","a, b"\n',
            b"sep=;\n3;x/a\r\n-1;7\r\n",
            b"in\\a.png 1.0\n1.jpg\t2",
            b'{"file": "1.jpg", "x": NaN}\n{"y":null}\n{"file": "a.png", "label": [1]}',
        ],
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
