"""Tars, zips and WebDataset shards as sources."""

import io
import json
import lzma
import os
import pickle
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from archives import class_files, photo, shard_files, tar_bytes, unpack, zip_bytes
from helpers import calotype, load, noise, peak_megabytes, prep, tree, write

SMALL = ("--size", 8, "--color", "rgb")
PACKERS = {
    "ustar.tar": lambda files: tar_bytes(files, form=tarfile.USTAR_FORMAT),
    "gnu.tar": lambda files: tar_bytes(files, form=tarfile.GNU_FORMAT),
    "pax.tar": tar_bytes,
    "a.tar.gz": lambda files: tar_bytes(files, "gz"),
    "a.tar.bz2": lambda files: tar_bytes(files, "bz2"),
    "a.txz": lambda files: tar_bytes(files, "xz"),
    "stored.zip": lambda files: zip_bytes(files, zipfile.ZIP_STORED),
    "deflated.ZIP": zip_bytes,
    "64.zip": lambda files: zip_bytes(files, zip64=True),
    "bzip2.zip": lambda files: zip_bytes(files, zipfile.ZIP_BZIP2),
}
EACH_KIND = ["pax.tar", "a.tar.gz", "stored.zip", "deflated.ZIP"]


def contents(*arguments, **options):
    array, index = prep(*arguments, *SMALL, **options)
    return array.tobytes(), index["classes"], [(row["path"], row["label"]) for row in index["rows"]]


def summary(*arguments, **options):
    return json.loads(calotype("prep", *arguments, *SMALL, "--json", **options).stdout)


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_gives_the_rows_and_labels_of_its_folder(name):
    files = class_files() | {f"cat/{'long/' * 25}a.jpg": photo(50), "cat/no extension": photo(51)}
    files |= {"README.txt": b"text", "cat/._000.jpg": b"junk", "__MACOSX/cat/._1.jpg": b"junk"}
    write(name, PACKERS[name](files))
    assert contents(name) == contents(unpack("in", files))
    described = json.loads(calotype("info", name, "in", "--json").stdout)
    for key in ("images", "bytes", "sizes", "classes", "class_counts"):
        assert described[0][key] == described[1][key]


@pytest.mark.parametrize("name", EACH_KIND)
def test_an_archive_becomes_the_same_folder_of_images(name):
    write(name, PACKERS[name](class_files()))
    calotype("prep", name, "-o", "a", "--format", "jpeg", *SMALL)
    calotype("prep", unpack("in", class_files()), "-o", "b", "--format", "jpeg", *SMALL)
    a, b = ({k: v for k, v in tree(each).items() if "index" not in k} for each in "ab")
    assert a == b


@pytest.mark.parametrize("name", EACH_KIND)
def test_reruns_and_shards_work_as_for_folders(name):
    files = class_files(10)
    write(name, PACKERS[name](files))
    assert summary(name, "-o", "a.npy")["decoded"] == 10
    assert summary(name, "-o", "a.npy")["up_to_date"]
    files = {"cat/zz.jpg": photo(70), "cat/bad.jpg": b"", **files, "cat/!.jpg": photo(71)}
    write(name, PACKERS[name](files))
    counts = summary(name, "-o", "a.npy", status=3)
    assert (counts["decoded"], counts["reused"], counts["skipped"]) == (2, 10, 1)
    whole = prep(unpack("in", files), *SMALL, status=3)[0]
    np.testing.assert_array_equal(np.load("a.npy"), whole)
    for part in range(3):
        summary(name, "-o", f"{part}.npy", "--shard", f"{part}/3", "--allow-skips")
    np.testing.assert_array_equal(np.concatenate([np.load(f"{k}.npy") for k in range(3)]), whole)
    assert not list(Path().glob("*.partial"))


def test_damaged_rows_are_made_again_from_a_compressed_tar():
    summary(write("a.tgz", tar_bytes(class_files(), "gz")), "-o", "a.npy")
    rows = np.load("a.npy")
    np.save("a.npy", rows[::-1])
    assert summary("a.tgz", "-o", "a.npy")["decoded"] == 8
    np.testing.assert_array_equal(np.load("a.npy"), rows)


def test_a_wrapping_folder_is_no_class_and_a_folder_inside_can_be_named():
    files = class_files()
    expected = contents(unpack("in", files))
    write("one.zip", zip_bytes({f"pets/{name}": data for name, data in files.items()}))
    assert contents("one.zip")[:2] == expected[:2]
    write(
        "two.zip",
        zip_bytes({f"{part}/{k}": v for part in ("train", "val") for k, v in files.items()}),
    )
    assert contents("two.zip/val") == expected


def test_a_zip_from_windows_has_backslashes_and_an_old_code_page():
    data = zip_bytes({"cafX\\a.jpg": photo(0), "dog\\b.jpg": photo(1)}).replace(b"cafX", b"caf\x82")
    data = data.replace(b"PK\1\2\x14\3", b"PK\1\2\x14\0")
    assert contents(write("a.zip", data), "--encoding", "cp437")[1:] == (
        ["café", "dog"],
        [("café/a.jpg", 0), ("dog/b.jpg", 1)],
    )


def test_an_archive_in_a_folder_stays_ignored():
    write("in/a.tar", tar_bytes(class_files()))
    write("in/b.jpg", photo(0))
    assert prep("in", *SMALL)[1]["ignored"] == 1
    os.remove("in/b.jpg")
    assert "named as sources" in calotype("prep", "in", "-o", "a.npy", status=1).stderr


def test_imagenets_tar_of_tars():
    inner = {f"n0{k}": {f"n0{k}_{j}.JPEG": photo(3 * k + j) for j in (2, 1)} for k in (3, 1, 2)}
    write(
        "train.tar", tar_bytes({f"{name}.tar": tar_bytes(files) for name, files in inner.items()})
    )
    unpack("in", {f"{name}/{k}": v for name, files in inner.items() for k, v in files.items()})
    assert contents("train.tar") == contents("in")
    write(
        "wrapped.tar",
        tar_bytes({f"train/{name}.tar": tar_bytes(files) for name, files in inner.items()}),
    )
    assert contents("wrapped.tar")[:2] == contents("in")[:2]


@pytest.mark.parametrize("compression", ["", "gz"])
def test_shards_keep_their_order_and_take_their_labels(compression):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    for k in range(3):
        files = shard_files(4 * k, 4) | {"x.pkl": pickle.dumps(Trap())}
        write(f"train-{k + 8:03}.tar", tar_bytes(files, compression))
    array, index = prep("train-{008..010}.tar", *SMALL)
    assert [row["label"] for row in index["rows"]] == [k % 3 for k in range(12)]
    assert index["classes"] == ["0", "1", "2"]
    np.testing.assert_array_equal(array[5], load(photo(5), 8, "--color", "rgb"))
    assert not Path("unpickled").exists()
    missing = calotype("prep", "train-{008..011}.tar", "-o", "b.npy", status=1)
    assert "train-011.tar" in missing.stderr


@pytest.mark.parametrize("name", EACH_KIND)
def test_a_cut_off_archive_never_replaces_a_whole_dataset(name):
    files = class_files()
    data = PACKERS[name](files)
    summary(write(name, data), "-o", "out/a.npy")
    before = tree("out")
    cuts = {len(data) // 7 * k for k in range(1, 5)} | {100}
    if name == "pax.tar":
        # Between two members, where only the missing end shows it.
        cuts |= {member.offset for member in tarfile.open(fileobj=io.BytesIO(data))} - {0}  # noqa: SIM115
    for cut in cuts:
        result = calotype("prep", write(name, data[:cut]), "-o", "out/a.npy", *SMALL, status=1)
        assert name in result.stderr
        assert "byte" in result.stderr or "before its first member" in result.stderr
        assert tree("out") == before


@pytest.mark.parametrize("name", ["stored.zip", "deflated.ZIP", "a.tar.gz"])
def test_a_changed_byte_is_caught_by_the_archives_checksum(name):
    data = bytearray(PACKERS[name](class_files()))
    data[len(data) // 3] ^= 1
    assert name in calotype("prep", write(name, data), "-o", "a.npy", status=1).stderr
    assert not Path("a.npy").exists()


@pytest.mark.parametrize("name", EACH_KIND)
def test_no_members_name_writes_outside_the_output(name):
    names = ["../up.jpg", "cat/../../up2.jpg", f"{Path.cwd()}/absolute.jpg", "cat/good.jpg"]
    write(name, PACKERS[name]({each: photo(0) for each in names}))
    result = calotype("prep", name, "-o", "deep/out", *SMALL, status=3)
    assert "../up.jpg" in result.stderr
    assert Path("deep/out/cat/good.png").exists()
    assert all(path.is_relative_to("deep/out") for path in Path().rglob("*.png"))


def test_a_member_that_unpacks_to_gigabytes_is_refused_unread():
    data = bytearray(zip_bytes({"a/good.jpg": photo(0), "a/bomb.jpg": bytes(1000)}))
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 3 << 30)
    write("a.zip", data)
    assert "256 MiB" in prep("a.zip", status=3)[1]["skipped"][0]["reason"]


def test_tars_nested_past_the_limit_are_refused():
    data = tar_bytes({"a.jpg": photo(0)})
    for _ in range(8):
        data = tar_bytes({"inner.tar": data})
    assert (
        "unpack the outer archive"
        in calotype("prep", write("a.tar", data), "-o", "a.npy", status=1).stderr
    )


def test_a_compressed_tar_is_never_in_memory_whole():
    packer = zlib.compressobj(1, wbits=31)
    head = tarfile.TarInfo("a/filler.bin")
    head.size = 400 << 20
    with open("a.tar.gz", "wb") as file:
        file.write(packer.compress(head.tobuf()))
        for _ in range(400):
            file.write(packer.compress(bytes(1 << 20)))
        file.write(packer.compress(tar_bytes(class_files())) + packer.flush())
    assert peak_megabytes("prep", "a.tar.gz", "-o", "a.npy", *SMALL) < 150
    assert len(np.load("a.npy")) == 9


def test_an_lzma_member_may_not_reserve_gigabytes():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("1.png", photo(1, "PNG"))
        archive.writestr("2.png", photo(2, "PNG"))
    assert summary("a.zip", "-o", "a.npy")["rows"] == 2
    data = bytearray(Path("a.zip").read_bytes())
    struct.pack_into("<I", data, 30 + len("1.png") + 5, 1 << 31)
    run = calotype("prep", write("b.zip", data), "-o", "b.npy", status=1)
    assert "LZMA dictionary is far larger than the member" in run.stderr


def zip_of_packed(method, name, data, packed):
    """Of one member, with a method that zipfile lacks."""
    whole = bytearray(zip_bytes({name: packed}, zipfile.ZIP_STORED))
    for at in (8, whole.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", whole, at, method)
        struct.pack_into("<III", whole, at + 6, zlib.crc32(data), len(packed), len(data))
    return whole


def deflate64_sample():
    """A PGM and its stream, with the length and the two distance codes that Deflate lacks."""
    start = b"P5 400 300 255\n" + noise(250, 240).tobytes()
    stored = b"\0" + struct.pack("<HH", len(start), len(start) ^ 0xFFFF) + start
    # The last block, with the fixed codes. A number's lowest bit comes first, a code's highest.
    bits, data = "110", bytearray(start)
    for length, code, first, distance in (
        (20_000, 30, 32_769, 40_000),
        (40_000, 31, 49_153, 65_536),
    ):
        bits += "11000101" + f"{length - 3:016b}"[::-1]
        bits += f"{code:05b}" + f"{distance - first:014b}"[::-1]
        data += data[-distance:][:length]
    bits += "0" * 7
    return bytes(data), stored + int(bits[::-1], 2).to_bytes(-(-len(bits) // 8), "little")


def test_a_deflate64_zip_is_read():
    data, packed = deflate64_sample()
    # Without a match of 258 bytes, Deflate is also Deflate64.
    skewed = b"P5 400 300 255\n" + (noise(400, 300) % (noise(400, 300, seed=1) | 1)).tobytes()
    for plain, stream in ((data, packed), (skewed, zlib.compress(skewed, 9)[2:-4])):
        for name in ("a.pgm", "no extension"):
            array, _ = prep(
                write("a.zip", zip_of_packed(9, name, plain, stream)), "--size", "400x300"
            )
            assert array.tobytes() == plain[15:]


def test_a_damaged_deflate64_member_fails_the_run():
    data, packed = deflate64_sample()
    for bad in (
        packed[:-4],
        packed[:99],
        packed[-13:],
        b"\7",
        b"\5" + b"\xff" * 99,
        b"\5" + bytes(99),
    ):
        write("a.zip", zip_of_packed(9, "a.pgm", data, bad))
        assert "cannot be unpacked" in calotype("prep", "a.zip", "-o", "a.npy", status=1).stderr


PROGRAM = b"MZ" + bytes(range(256)) * 300


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("adjusted", [False, True])
def test_a_zip_may_follow_other_bytes(adjusted, zip64, monkeypatch):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    expected = contents(unpack("in", class_files()))
    for name, start in (("a.zip", PROGRAM), ("a.exe", PROGRAM), ("cover.zip", photo(0))):
        whole = io.BytesIO(start if adjusted else b"")
        with zipfile.ZipFile(whole, "a", zipfile.ZIP_DEFLATED) as archive:
            for member, data in class_files().items():
                archive.writestr(member, data)
        assert (b"PK\6\6" in whole.getvalue()) == zip64
        assert contents(write(name, (b"" if adjusted else start) + whole.getvalue())) == expected


@pytest.mark.parametrize("start", [b"", PROGRAM], ids=["plain", "program"])
def test_a_file_cut_off_inside_a_stored_zip_is_not_taken_for_that_zip(start):
    inner = zip_bytes(class_files())
    outer = zip_bytes(
        {"a.jpg": photo(0), "inner.zip": inner, "b.jpg": photo(1)}, zipfile.ZIP_STORED
    )
    write("a.zip", start + outer[: outer.index(inner) + len(inner) + 50])
    assert "cut off" in calotype("prep", "a.zip", "-o", "a.npy", status=1).stderr


def xz_bytes(data, dictionary_code):
    """32 asks for 256 MiB, and 40 for 4 GiB."""
    packed = bytearray(lzma.compress(data, preset=0))
    packed[16] = dictionary_code
    struct.pack_into("<I", packed, 20, zlib.crc32(packed[12:20]))
    return bytes(packed)


@pytest.mark.parametrize("code", [32, 33, 40])
def test_an_xz_dictionary_has_a_limit(code):
    tar = tar_bytes({"a.jpg": photo(0)})
    for name, data in {
        "a.tar.xz": xz_bytes(tar, code),
        "later.tar.xz": lzma.compress(tar[:600]) + xz_bytes(tar[600:], code),
        "a.zip": zip_of_packed(95, "a.jpg", photo(0), xz_bytes(photo(0), code)),
    }.items():
        if code == 32:
            assert contents(write(name, data))[0] == load(photo(0), 8, "--color", "rgb").tobytes()
        else:
            result = calotype("prep", write(name, data), "-o", "a.npy", status=1)
            assert name in result.stderr
            assert "xz dictionary is over the limit of 256 MiB" in result.stderr


def test_a_cut_off_or_changed_xz_fails_the_run():
    data = tar_bytes(class_files(), "xz")
    for bad, cause in (
        (data[:900], "cut off"),
        (data[:-9], "cut off"),
        (data[:900] + data[901:], "damaged"),
    ):
        assert cause in calotype("prep", write("a.txz", bad), "-o", "a.npy", status=1).stderr
