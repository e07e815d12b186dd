"""Images as bytes, arrays and PIL images, and pictures at their own size."""

import io
import pickle
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from archives import class_files, photo, tar_bytes, unpack, zip_bytes
from helpers import encode, exif_block, noise, with_segment, write
from PIL import Image

import calotype as ct
from calotype import transforms as T

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = T.Compose([T.Resize((8, 8)), T.ToTensor()])


def epoch(source, **options):
    images, labels = zip(*ct.Loader(source, PLAIN, 4, **options), strict=True)
    return np.concatenate(images).tobytes(), np.concatenate(labels).tolist()


def test_every_form_of_an_image_gives_the_same_row():
    data = photo(0, "PNG")
    image = Image.open(write("a.png", data))
    forms = [
        b"a.png",
        data,
        bytearray(data),
        memoryview(data),
        np.frombuffer(data, np.uint8),
        {"bytes": data, "path": None},
        image,
        np.asarray(image),
        image.convert("RGBA"),
    ]
    for options in (
        {"preset": "torchvision"},
        {"size": 9},
        {"size": 9, "color": "bgr", "fit": "pad"},
    ):
        expected = ct.load("a.png", **options)
        rows = ct.load_batch([*forms, io.BytesIO(data)], **options)
        np.testing.assert_array_equal(rows, [expected] * len(rows))
        np.testing.assert_array_equal(ct.load(data, **options), expected)


def test_bytes_are_a_path_unless_they_cannot_be_one():
    with pytest.raises(FileNotFoundError):
        ct.load(b"missing.png")
    with pytest.raises(ct.BadDataError, match=r"image 1 \(90000 bytes\): not a JPEG") as caught:
        ct.load_batch([photo(0), b"x" * 90000])
    assert len(str(caught.value)) < 200


def test_a_decoded_picture_of_another_type_or_shape_is_refused():
    with pytest.raises(TypeError, match="uint8 or uint16"):
        ct.load(np.zeros((4, 4), np.float32))
    with pytest.raises(ValueError, match=r"\(3, 40, 40\)"):
        ct.load(np.zeros((3, 40, 40), np.uint8))


def test_a_pil_mask_keeps_its_indices():
    mask = Image.fromarray(noise(9, 7) % 4).convert("P")
    mask.putpalette(noise(4, 3).tobytes())
    np.testing.assert_array_equal(ct.load(mask, (9, 7), color="index"), mask)


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_decode_takes_the_place_of_imread(orientation):
    data = with_segment(
        encode(noise(70, 40, 3), "JPEG"), 0xE1, b"Exif\0\0" + exif_block(orientation, "<")
    )
    write("a.jpg", data)
    np.testing.assert_array_equal(ct.decode("a.jpg", "bgr"), cv2.imread("a.jpg"))
    np.testing.assert_array_equal(ct.decode(data), cv2.imread("a.jpg")[..., ::-1])
    np.testing.assert_array_equal(ct.decode(data, "gray", luma="opencv"), cv2.imread("a.jpg", 0))
    assert ct.decode(data, no_exif=True, layout="chw", dtype="f32").shape == (3, 40, 70)
    with pytest.raises(TypeError, match="unknown option 'size'"):
        ct.decode(data, size=8)


def test_decode_keeps_sixteen_bits():
    wide = np.arange(0, 60000, 1000, np.uint16).reshape(6, 10)
    np.testing.assert_array_equal(ct.decode(encode(wide), "gray", depth=16), wide)
    np.testing.assert_array_equal(ct.decode(encode(wide), depth=16), np.dstack([wide] * 3))


def test_images_of_bytes_are_those_of_the_files():
    files = dict(sorted(class_files().items()))
    expected = epoch(unpack("in", files))
    images = ct.Images(list(files.values()), labels=[name.split("/")[0] for name in files])
    del files
    assert epoch(images) == expected
    assert epoch(pickle.loads(pickle.dumps(images.subset([5, 1])))) == epoch(images.subset([5, 1]))


@pytest.mark.parametrize(("name", "pack"), [("a.tar", tar_bytes), ("a.zip", zip_bytes)])
def test_an_archive_loads_as_its_folder(name, pack, monkeypatch):
    write(name, pack(class_files()))
    assert epoch(name, shuffle=True) == epoch(unpack("in", class_files()), shuffle=True)
    part = ct.Images(name).subset([8, 2, 3]).subset([2, 0])
    np.testing.assert_array_equal(ct.decode(part.paths[1]), part[1][0])
    pickled = pickle.dumps(part)
    monkeypatch.chdir("in")
    assert epoch(pickle.loads(pickled)) == epoch(part)
    write(f"../{name}", pack(class_files(10)))
    with pytest.raises(ct.BadDataError, match="changed"):
        pickle.loads(pickled)
    with pytest.raises(OSError, match="has changed since"):
        epoch(part)


def test_a_loader_says_why_it_cannot_read_a_compressed_tar():
    with pytest.raises(ValueError, match=r"compressed as a whole.*plain \.tar"):
        ct.Loader(write("a.tgz", tar_bytes(class_files(), "gz")), PLAIN)


def test_tables_patterns_and_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    for k in range(3):
        write(f"part-{k}.tar", tar_bytes({f"{k}.jpg": photo(k)}))
    write("t.csv", b"id;kind;age\n0;b;1\n1;a;2\n2;b;3\n")
    for pattern in ("~/part-{0..2}.tar", "part-*.tar"):
        assert ct.Images(pattern, labels="~/t.csv", label_column="kind").targets == [1, 0, 1]
        assert ct.prep(pattern, "~/a.npy", size=4, labels="t.csv", label_column=3).targets == [
            1,
            2,
            3,
        ]
    assert len(ct.Dataset("~/a.npy")) == 3


def test_a_failed_prep_names_the_file_and_the_cause():
    with pytest.raises(ct.BadDataError, match=re.escape("broken.jpg: empty file")):
        ct.prep(write("broken.jpg", b""), "z.npy")


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_resize_takes_wider_samples(dtype):
    image = (noise(50, 40, 3).astype(np.float32) * 200).astype(dtype)
    out = np.empty((17, 23, 3), dtype)
    assert ct.resize(image, (23, 17), "cubic", out) is out
    # Both sum floats, in different orders.
    np.testing.assert_allclose(
        out,
        cv2.resize(image, (23, 17), interpolation=cv2.INTER_CUBIC),
        0,
        1 if dtype == np.uint16 else 0.25,
    )


def test_a_batch_of_gray_images_is_not_taken_for_one_image_in_silence():
    batch = np.zeros((16, 128, 128), np.uint8)
    with pytest.raises(ValueError, match="batch of gray"):
        ct.resize(batch, 8)
    assert ct.resize(batch[..., None], 8).shape == (16, 8, 8, 1)
    assert ct.resize(batch[None], 8).shape == (1, 8, 8, 128)
    assert ct.resize(np.zeros((128, 128, 13), np.uint8), 8).shape == (8, 8, 13)
