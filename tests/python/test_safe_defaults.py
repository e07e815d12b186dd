"""By default no file is lost, no image leaks into validation, and no picture is spoilt."""

import json
import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT, calotype, encode, flat_png, noise, tree, write
from PIL import Image

import calotype as ct
from calotype import transforms as T


def photos(root="in", count=6, seed=0):
    for k in range(count):
        write(f"{root}/{'ab'[k % 2]}/{k}.png", encode(noise(8, 6, 3, seed=seed + k)))
    return root


def prep(source, output="out.npy", **options):
    return ct.prep(source, output, **{"size": (8, 6)} | options)


def assert_kept(*arguments, saying):
    before = tree()
    assert saying in calotype(*arguments, status=1).stderr
    assert tree() == before


def test_prep_replaces_no_array_of_the_users_and_no_other_dataset():
    np.save("mine.npy", np.arange(5))
    prep(photos("other", seed=100), "other.npy")
    prep("other", "other folder")
    prep(photos(), "saved over.npy")
    np.save("saved over.npy", np.arange(5))
    for output in ("mine.npy", "other.npy", "saved over.npy", "other folder"):
        assert_kept("prep", "in", "-o", output, saying="--overwrite")
        prep("in", output, overwrite=True, color="rgb")
    for output in ("mine.npy", "other.npy", "saved over.npy"):
        np.testing.assert_array_equal(ct.Dataset(output)[0][0], noise(8, 6, 3))
    assert_kept("prep", "in", "-o", "in", "--overwrite", saying="is a source")


def test_a_moved_or_wholly_edited_source_is_the_same_dataset():
    prep(photos())
    os.rename("in", "moved")
    assert prep("moved").summary["reused"] == 6
    assert prep(photos("moved", seed=50)).summary["decoded"] == 6
    shutil.make_archive("packed", "gztar", "moved")
    assert prep("packed.tar.gz").summary["reused"] == 6


def test_a_sheet_a_preview_and_a_kernel_spare_the_dataset_and_its_images():
    prep(photos(), color="rgb")
    assert_kept("info", "out.npy", "--sheet", "in/b/1.png", saying="is a source")
    np.save("x.npy", np.arange(5))
    for arguments in (
        ["x.npy", "-o", "out.npy"],
        ["x.npy", "-o", "out.index.json"],
        ["out.npy", "--in-place"],
    ):
        assert_kept("square", *arguments, saying="prepared dataset")
    for source in ("in", "out.npy", ct.Images("in").subset([0])):
        with pytest.raises(FileExistsError, match="is a source"):
            ct.Loader(source, None).preview("in/b/1.png")
    np.testing.assert_array_equal(Image.open("in/b/1.png"), noise(8, 6, 3, seed=1))
    for _ in range(2):
        calotype("info", "out.npy", "--sheet", "sheet.png")
        assert ct.Loader("in", None).preview("sheet.png").png == Path("sheet.png").read_bytes()


def test_a_moved_images_old_copy_goes_but_no_only_copy():
    prep(photos(), "out")
    os.rename("in/a/0.png", "in/b/0.png")
    os.remove("in/a/2.png")
    write("out/a/2.png", b"edited")
    write("in/a/4.png", b"")
    with pytest.warns(ct.CalotypeWarning):
        prep("in", "out")
    assert (sorted(os.listdir("out/a")), os.path.exists("out/b/0.png")) == (
        ["2.png", "4.png"],
        True,
    )


def test_a_copy_stays_unless_its_source_is_known_to_have_gone():
    prep(photos(), "out")
    before = sorted(tree("out"))
    with pytest.warns(ct.CalotypeWarning, match="earlier runs"):
        prep(["in/a/0.png"], "out")
    assert set(before) ^ set(tree("out")) == {"a/0.png", "0.png"}
    os.rename("in/b", "disk")
    os.symlink("../disk", "in/b")
    prep("in", "linked")
    os.rename("disk", "unmounted")
    with pytest.warns(ct.CalotypeWarning):
        prep("in", "linked")
    assert sorted(tree("linked")) == before


def test_shards_share_an_output_folder():
    photos()
    for part in (0, 1, 0):
        prep("in", "out", shard=(part, 2))
    assert len(list(Path("out").rglob("*.png"))) == 6


def held_out(images, seed=0):
    return {"/".join(Path(path).parts[-2:]) for path in images.split(0.2, seed)[1].paths}


@pytest.mark.parametrize("seed", range(5))
def test_adding_an_image_moves_at_most_two_others_across_the_split(seed):
    for k in range(200):
        write(f"in/{'abc'[k % 3]}/{k}.png", flat_png())
    before = held_out(ct.Images("in"), seed)
    assert len(before) == 40
    for new in ("a/!.png", "c/77x.png", "0 new class/1.png"):
        write(f"in/{new}", flat_png())
        after = held_out(ct.Images("in"), seed)
        assert len((before ^ after) - {new}) <= 2
        before = after
    assert len(before & held_out(ct.Images("in"), seed + 1)) < 25


def test_images_without_names_are_split_by_their_content():
    def held_out_of(encoded):
        pq.write_table(pa.table({"image": encoded, "label": [0] * len(encoded)}), "a.parquet")
        sides = []
        for images in (ct.Images(encoded), ct.Images("a.parquet"), prep("a.parquet")):
            sides.append({images.split(0.2)[1][k][0].tobytes() for k in range(20)})
        return sides

    encoded = [encode(noise(8, 6, 3, seed=k)) for k in range(101)]
    for before, after in zip(held_out_of(encoded[1:]), held_out_of(encoded), strict=True):
        assert len(before & after) >= 19


def test_a_split_is_the_same_however_the_images_are_kept():
    images = ct.Images(photos(count=60))
    archive = shutil.make_archive("pets", "zip", ".", "in")
    listed = ct.Images(images.paths[::-1], labels=[images.classes[k] for k in images.labels[::-1]])
    shutil.copytree("in", "elsewhere")
    for same in (ct.Images(archive), prep(archive, dtype="f32"), listed, ct.Images("elsewhere")):
        assert held_out(same) == held_out(images)


def glyph(mode="RGBA"):
    picture = np.zeros((6, 8, 4), np.uint8)
    picture[2:4, 1:7, 3] = 255
    return Image.fromarray(picture).convert(mode)


def on_white(image):
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


def bmp_with_alpha(image):
    pixels = np.asarray(image)[::-1, :, [2, 1, 0, 3]].tobytes()
    header = struct.pack(
        "<IiiHHI20x4I", 56, *image.size, 1, 32, 3, 0xFF0000, 0xFF00, 0xFF, 0xFF << 24
    )
    return b"BM" + struct.pack("<I4xI", 70 + len(pixels), 70) + header + pixels


@pytest.mark.parametrize(
    ("mode", "kind"),
    [(m, "PNG") for m in ("RGBA", "LA", "P")]
    + [("RGBA", k) for k in ("TIFF", "WEBP", "GIF", "BMP")],
)
def test_prep_and_load_lay_a_picture_over_white(mode, kind):
    image = Image.fromarray(noise(70, 9, 4)).convert(mode)
    data = bmp_with_alpha(image) if kind == "BMP" else encode(image, kind, lossless=True)
    stored = Image.open(write("in/a.img", data))
    size = stored.size
    np.testing.assert_array_equal(prep("in", size=size, color="rgb").images[0], on_white(stored))
    for decoder in ("fast", "library"):
        np.testing.assert_array_equal(
            ct.load(data, size, color="rgb", decoder=decoder), on_white(stored)
        )
    gray = Image.fromarray(on_white(stored)).convert("L")
    np.testing.assert_array_equal(ct.load(data, size, luma="pillow"), gray)
    dropped = stored.convert("RGBA").convert("RGB")
    np.testing.assert_array_equal(ct.load(data, size, color="rgb", alpha="drop"), dropped)
    np.testing.assert_array_equal(ct.decode(data), dropped)
    np.testing.assert_array_equal(ct.Images([data])[0][0], dropped)
    as_yolo = ct.load(data, size, preset="yolo", dtype="u8", layout="hwc")
    np.testing.assert_array_equal(as_yolo, dropped)


def test_the_fast_path_lays_every_value_over_white_as_pillow_does():
    values, alphas = np.meshgrid(np.arange(256), np.arange(256))
    image = Image.fromarray(
        np.dstack([values, 255 - values, values[:, ::-1] // 2, alphas]).astype(np.uint8)
    )
    write("in/0.png", encode(image))
    write("in/1.png", encode(image.convert("LA")))
    options = ["--size", 256, "--color", "rgb", "--json"]
    run = calotype("prep", "in", "-o", "a.npy", *options)
    assert json.loads(run.stdout)["decoders"]["png"] == 2
    np.testing.assert_array_equal(
        np.load("a.npy"), [on_white(image), on_white(image.convert("LA"))]
    )


@pytest.mark.parametrize("release", ["62fc3cb", "65e26d2"])
def test_a_released_dataset_keeps_its_numbers_its_alpha_and_its_rows(release):
    stored = ROOT / "tests/released" / release / "stored"
    for name in ("images", "dataset"):
        shutil.copytree(stored / name, name, copy_function=shutil.copyfile)
    rows = np.load("dataset/a.npy")
    write("images/ant/glyph.png", encode(glyph()))
    data = prep("images", "dataset/a.npy", allow_skips=True)
    assert (data.classes, data.targets) == (["cat", "dog", "ant"], [2, 0, 0, 0, 1, 1, 1])
    assert (data.summary["reused"], data.images[0].max()) == (6, 0)
    np.testing.assert_array_equal(data.images[1:], rows)
    assert next(iter(ct.Loader(data, None)))[0].shape == (7, 6, 8, 3)
    assert prep("images", "dataset/a.npy", allow_skips=True, alpha="white").images[0].max() == 255


def test_a_loader_refuses_pictures_that_are_wholly_in_their_alpha():
    for k in range(4):
        write(f"glyphs/a/{k}.png", encode(glyph()))
    for read in (ct.Images, lambda source: ct.Loader(source, None)):
        with pytest.raises(ValueError, match=r"glyphs/a/0.png.*alpha='white'"):
            read("glyphs")
    for alpha, expected in (("white", on_white(glyph())), ("drop", np.zeros((6, 8, 3)))):
        images = ct.Images("glyphs", alpha=alpha)
        for loader in (ct.Loader("glyphs", None, alpha=alpha), ct.Loader(images, None)):
            np.testing.assert_array_equal(next(iter(loader))[0][0], expected)
        np.testing.assert_array_equal(images[0][0], expected)
    shutil.copy("glyphs/a/0.png", photos() + "/a/00.png")
    assert len(ct.Images("in")) == 7
    with pytest.raises(ValueError, match="alpha="):
        ct.Images(["in", "glyphs"])


@pytest.mark.parametrize("ground", [0, 255])
def test_white_glyphs_are_refused_until_they_get_another_ground(ground):
    picture = np.array(glyph())
    picture[..., :3] = np.maximum(picture[..., 3:], ground)
    write("in/a/0.png", encode(picture))
    readers = [
        lambda **o: prep("in", **o).images[0],
        lambda **o: ct.load("in/a/0.png", (8, 6), **o),
    ]
    readers += [lambda **o: ct.Images("in", color="gray", **o)[0][0]] if ground else []
    for read in readers:
        with pytest.raises(ValueError, match="alpha='black'"):
            read()
        np.testing.assert_array_equal(read(alpha="black"), picture[..., 3])
    np.testing.assert_array_equal(prep("in").images[0], picture[..., 3])


def scans(brightest, root="scans"):
    pictures = [
        np.random.default_rng(k).integers(0, brightest, (6, 8), np.uint16) for k in range(4)
    ]
    for k, picture in enumerate(pictures):
        write(f"{root}/a/{k}.png", encode(picture))
    return np.array(pictures)


@pytest.mark.parametrize("bits", [12, 14])
def test_dim_sixteen_bit_files_are_refused_until_the_depth_is_given(bits):
    samples = scans(2**bits)
    readers = [
        lambda **depth: prep("scans", f"{depth}.npy", **depth).images[0],
        lambda **depth: ct.load("scans/a/0.png", (8, 6), **depth),
        lambda **depth: ct.Images("scans", color="gray", **depth)[0][0],
        lambda **depth: next(iter(ct.Loader("scans", None, color="gray", **depth)))[0][0, ..., 0],
    ]
    for read in readers:
        with pytest.raises(ValueError, match=r"scans/a/0.png.*depth=16"):
            read()
        np.testing.assert_array_equal(read(depth=16), samples[0], strict=True)
        np.testing.assert_array_equal(read(depth=8), samples[0] >> 8)


def test_one_dark_frame_stops_nothing():
    scans(2**16)
    write("scans/a/0.png", encode(np.ones((6, 8), np.uint16)))
    assert len(prep("scans")) == len(next(iter(ct.Loader("scans", None)))[0]) == 4
    assert len(ct.load_batch(ct.Images("scans").paths, 2)) == 4


def test_a_loader_transforms_sixteen_bit_samples():
    samples = scans(2**12)

    def batch(*steps, color="gray"):
        return next(iter(ct.Loader("scans", list(steps), depth=16, color=color)))[0]

    moved = batch(T.RandomHorizontalFlip(1), T.RandomCrop((10, 12), 2, padding_mode="reflect"))
    expected = np.pad(samples[:, :, ::-1], [(0, 0), (2, 2), (2, 2)], "reflect")
    np.testing.assert_array_equal(moved[..., 0], expected, strict=True)
    resized = np.array([ct.resize(each, (5, 4), "pil-bilinear") for each in samples])
    floats = batch(T.Resize((4, 5)), T.ToTensor(), T.Normalize([0.5], [0.25]), color="rgb")
    expected = (resized.astype(np.float32) / 65535 - 0.5) / 0.25
    np.testing.assert_array_equal(floats, np.stack([expected] * 3, 1), strict=True)
    with pytest.raises(ValueError, match="depth 8"):
        batch(T.ColorJitter(0.5))
    with pytest.raises(ValueError, match="depth=16"):
        batch(lambda image: image)


@pytest.mark.parametrize(
    ("options", "fitting"),
    [
        ({"dtype": "f32", "mean": 0.485, "std": 0.229}, 1 / 255),
        ({"preset": "blob", "mean": 0.485, "std": 0.229}, 1 / 255),
        ({"preset": "torchvision", "mean": 123.7, "std": 58.4}, 1),
    ],
)
def test_a_mean_for_another_range_is_refused_until_the_scale_is_given(options, fitting):
    photos()
    for read in (lambda **o: prep("in", **o).images, lambda **o: ct.load("in/a/0.png", 8, **o)):
        with pytest.raises(ValueError, match="scale="):
            read(**options)
        assert np.abs(read(**options, scale=fitting)).max() < 3
        assert np.abs(read(**options, scale=1 / 255 / fitting)).max() > 2


def test_a_source_of_palette_masks_is_refused_until_the_colour_is_given():
    labels = np.uint8([[0, 1, 2, 15] * 2] * 6)
    mask = Image.fromarray(labels, "P")
    mask.putpalette(noise(256, 1, 3).tobytes())
    for k in range(3):
        write(f"masks/{k}.png", encode(mask))
    assert "--color index" in calotype("prep", "masks", "-o", "out.npy", status=2).stderr
    with pytest.raises(ValueError, match="color='index'"):
        ct.load("masks/0.png", filter="nearest")
    with pytest.raises(ValueError, match="color='index'"):
        prep("masks", recipe=prep(photos(), "images.npy", color="rgb"))
    np.testing.assert_array_equal(prep("masks", color="index").images[0], labels)
    assert len(prep("masks", "gray.npy", color="gray")) == 3
    photo = Image.fromarray(noise(40, 30, 3))
    ordinary = [encode(photo.quantize()), encode(mask, "GIF"), encode(photo.convert("1"), "BMP")]
    for k, data in enumerate(ordinary):
        assert len(prep(write(f"ordinary/{k}", data), f"{k}.npy")) == 1
    write("masks/photo.jpg", encode(photo, "JPEG"))
    assert len(prep("masks", "mixed.npy")) == 4


def test_a_loader_refuses_a_dataset_that_is_gray_unasked():
    prep(photos())
    prep("in", "like it.npy", recipe="out.npy")
    assert prep("in").summary["up_to_date"]
    for name in ("out.npy", "like it.npy"):
        with pytest.raises(ValueError, match="color='rgb'"):
            ct.Loader(ct.Dataset(name).subset([0]), None)
    for color, channels in (("gray", 1), ("rgb", 3)):
        assert next(iter(ct.Loader("out.npy", None, color=color)))[0].shape == (6, 6, 8, channels)
    assert len(ct.Loader(prep("in", color="gray"), None)) == 1
    write("x-rays/0.jpg", encode(Image.fromarray(noise(40, 30)).convert("RGB"), "JPEG"))
    assert len(ct.Loader(prep("x-rays", "x.npy"), None)) == 1
