"""ct.open's pictures, against Pillow's images."""

import copy
import ctypes
import io
import pickle
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import chunk, encode, exif_block, noise, write
from PIL import Image, ImageDraw, ImageEnhance, ImageFile, ImageFilter, ImageOps

import calotype as ct
from calotype import _core
from calotype._recording.picture import SWAPPED_METHODS

EXIF = b"Exif\0\0" + exif_block(6, "<")
PNG = encode(noise(40, 30, 3))
FILES = {
    "420.jpg": encode(noise(70, 50, 3), "JPEG", exif=EXIF),
    "progressive.jpg": encode(noise(33, 61, 3), "JPEG", progressive=True),
    "gray.jpg": encode(noise(50, 40), "JPEG"),
    "cmyk.jpg": encode(Image.fromarray(noise(30, 20, 3)).convert("CMYK"), "JPEG"),
    "rgb.png": PNG,
    "alpha.png": encode(noise(20, 45, 4)),
    "palette.png": encode(Image.fromarray(noise(30, 20, 3)).convert("P")),
    "bits.png": encode(Image.fromarray(noise(30, 20)).convert("1")),
    "tall.png": encode(noise(2, 260, 3)),
}
LEFT_TO_PILLOW = {
    "wide.png": encode(noise(9, 8).astype(np.uint16) * 200),
    "late.png": PNG[:-12] + chunk(b"eXIf", exif_block(6, "<")) + PNG[-12:],
    "keyed.png": PNG[:33] + chunk(b"tRNS", struct.pack(">3H", *noise(40, 30, 3)[0, 0])) + PNG[33:],
    "a.webp": encode(noise(9, 8, 3), "WEBP"),
}


def pillows(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def assert_same(ours, theirs, where=""):
    assert (ours.size, ours.mode, ours.info) == (theirs.size, theirs.mode, theirs.info), where
    np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), where, strict=True)


@pytest.mark.parametrize("name", FILES | LEFT_TO_PILLOW)
def test_it_gives_what_pillow_converts(name):
    data = (FILES | LEFT_TO_PILLOW)[name]
    path = write(name, data)
    with open(path, "rb") as file:
        for given in (str(path), Path(path), data, bytearray(data), io.BytesIO(data), file, file):
            picture = ct.open(given)
            assert isinstance(picture, Image.Image)
            assert getattr(picture, "is_recording", False) == (name in FILES)
            assert_same(picture, pillows(data))
    assert_same(ImageOps.exif_transpose(ct.open(data)), ImageOps.exif_transpose(pillows(data)))


def recorded_call(chance, image):
    """A call that a picture records, as its name and arguments."""
    width, height = image.size
    left, top = chance.uniform(-4, width - 1), chance.uniform(-4, height - 1)
    slope, shift = chance.uniform(0.01, 0.5), chance.randint(-9, 9)
    matrix = chance.choice(
        [
            [chance.uniform(-1.5, 1.5) for _ in range(6)],
            (1, slope, 0, 0, 1, shift),
            (1, 0, shift, slope, 1, 0),
            (1, 0, shift, 0, 1, 3),
        ]
    )
    fill = chance.choice([None, 77, "red"])
    level = chance.randrange(256)
    table = chance.choice(
        [
            [min(k + 40, 255) if k < level else k for k in range(256)],
            [k if k < level else 255 - k for k in range(256)],
            [k & 0xE0 for k in range(256)],
        ]
    )
    return chance.choice(
        [
            ("crop", (left, top, left + chance.uniform(2, 60), top + chance.uniform(2, 60))),
            ("resize", (chance.randint(1, 70), chance.randint(1, 70)), chance.randrange(6)),
            ("transpose", chance.choice([0, 1, 3])),
            ("transform", image.size, 0, matrix, chance.choice([0, 2, 3]), 1, fill),
            ("rotate", chance.uniform(1, 80), chance.choice([0, 2, 3])),
            ("filter", ImageFilter.GaussianBlur(chance.choice([0, 1, 2, 40]) * chance.random())),
            ("point", table * len(image.mode)),
            ("point", lambda value: value * 1.4 - level),
            ("convert", chance.choice(["L", "RGB"])),
            ("copy",),
        ]
    )


def in_place(change):
    return lambda image: (change(image), image)[1]


def set_corner(image):
    image.load()[0, 0] = 5


OTHER_CALLS = [
    lambda image: image.transpose(Image.Transpose.ROTATE_90),
    lambda image: image.resize((9, 7), box=(0, 0, 1, 1)),
    lambda image: image.resize((9, 7), reducing_gap=2),
    lambda image: image.rotate(30, expand=True),
    lambda image: image.transform(image.size, 0, (0.7, 0, 0.3, 0, 1.2, 0)),
    lambda image: image.transform(image.size, 0, (1, 0, 2.3, 0, 1, 0), Image.BICUBIC),
    lambda image: image.filter(ImageFilter.GaussianBlur((1, 2))),
    lambda image: image.filter(ImageFilter.SHARPEN),
    lambda image: image.point([k // 3 * 1.0 for k in range(256 * len(image.mode))]),
    lambda image: image.convert("HSV" if image.mode == "RGB" else "1").convert("RGB"),
    lambda image: Image.fromarray(np.array(image)),
    lambda image: ImageEnhance.Contrast(image).enhance(1.3),
    lambda image: ImageOps.expand(image, 2),
    lambda image: ImageOps.fit(image, (20, 30)),
    lambda image: pickle.loads(pickle.dumps(image)),
    copy.copy,
    copy.deepcopy,
    in_place(np.asarray),
    in_place(set_corner),
    in_place(lambda image: image.thumbnail((15, 15))),
    in_place(lambda image: image.paste(image.crop((0, 0, 3, 3)), (1, 1))),
    in_place(lambda image: ImageDraw.Draw(image).line((0, 0, 9, 9), fill="white")),
    in_place(lambda image: image.info.update(note=image.size)),
]


@pytest.mark.parametrize("name", FILES)
def test_any_calls_give_pillows_results_and_change_no_other_picture(name):
    for seed in range(60):
        chance = random.Random(f"{name} {seed}")
        pairs, calls = [(ct.open(FILES[name]), pillows(FILES[name]))], []
        for _ in range(7):
            ours, theirs = pairs[-1] if chance.random() < 0.7 else chance.choice(pairs)
            if chance.random() < 0.75:
                calls.append(recorded_call(chance, theirs))
                method, *args = calls[-1]
                pairs.append((getattr(ours, method)(*args), getattr(theirs, method)(*args)))
            else:
                calls.append(chance.randrange(len(OTHER_CALLS)))
                pairs.append((OTHER_CALLS[calls[-1]](ours), OTHER_CALLS[calls[-1]](theirs)))
        for ours, theirs in pairs:
            assert_same(ours, theirs, f"{seed} {calls}")


def test_those_calls_are_recorded_and_run_without_pillow(monkeypatch):
    assert all(swap.is_exact for swap in SWAPPED_METHODS.values())
    chance, picture = random.Random(0), ct.open(FILES["420.jpg"])
    monkeypatch.setattr(Image, "frombytes", None)
    monkeypatch.setattr(Image, "open", None)
    for _ in range(200):
        method, *args = recorded_call(chance, picture)
        picture = getattr(picture, method)(*args)
    assert np.asarray(picture).shape[:2] == picture.size[::-1]
    assert picture.is_recording


def test_a_recipe_with_many_views_decodes_each_file_once(monkeypatch):
    decoded, run = [], _core.Plan.run
    ct.open(FILES["420.jpg"]).load()
    monkeypatch.setattr(
        _core.Plan, "run", lambda plan, given: decoded.append(type(given)) or run(plan, given)
    )
    for _ in range(3):
        decoded.clear()
        picture = ct.open(FILES["420.jpg"])
        views = [picture.crop((k, k, 30, 30)) for k in range(5)]
        assert bytes not in decoded
        for view in views:
            view.load()
    assert decoded.count(bytes) == 1


def test_it_equals_an_image_and_is_looked_up_as_one():
    assert ct.open(PNG) == pillows(PNG) == ct.open(PNG) != pillows(FILES["alpha.png"])
    assert {Image.Image: 1}[type(ct.open(PNG))] == 1
    assert type(pickle.loads(pickle.dumps(ct.open(PNG)))) is Image.Image


def test_its_arrays_and_its_info_are_as_pillows():
    picture = ct.open(PNG)
    array = np.asarray(picture)
    ctypes.memset(array.ctypes.data, 0, array.nbytes)
    assert_same(picture, pillows(PNG))
    ours, theirs = ct.open(PNG), pillows(PNG)
    ours.info["transparency"] = theirs.info["transparency"] = (9, 9, 200)
    assert_same(ours.convert("L"), theirs.convert("L"))
    for junk in (b"", b"<html>"):
        with pytest.raises(ct.BadDataError):
            ct.open(junk)


def test_threads_may_share_a_picture():
    data = FILES["420.jpg"]
    expected = np.asarray(pillows(data).resize((9, 9)))
    uses = [np.asarray, lambda image: np.asarray(image.copy()), Image.Image.tobytes] * 2
    with ThreadPoolExecutor(6) as pool:
        for _ in range(50):
            picture = ct.open(data).resize((9, 9))
            results = [pool.submit(use, picture) for use in uses]
            assert {bytes(each.result()) for each in results} == {expected.tobytes()}


def test_pillows_errors_stay():
    with pytest.raises(ValueError, match="right"):
        ct.open(PNG).crop((5, 0, 2, 2))
    with pytest.raises(ValueError, match="height and width"):
        ct.open(PNG).resize((0, 3))
    (picture := ct.open(PNG)).close()
    with pytest.raises(ValueError, match="closed"):
        picture.resize((2, 2))


def test_a_damaged_file_is_named_unless_pillow_is_told_to_read_it(monkeypatch):
    cut = write("cut.jpg", FILES["420.jpg"][:-900])
    with pytest.raises(ct.BadDataError, match=r"cut\.jpg.*truncated"):
        ct.open(cut).crop((0, 0, 4, 4)).load()
    with pytest.raises(ct.BadDataError, match=r"text\.jpg"):
        ct.open(write("text.jpg", b"<html>"))
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        ct.open("gone.jpg")
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(ct.open(cut), pillows(Path(cut).read_bytes()))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(Image.DecompressionBombError):
        ct.open(PNG)
