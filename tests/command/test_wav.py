"""average on WAV files, which these tests write and read with code of their own."""

import os
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from helpers import SHARED, calotype, needs_shared, peak_megabytes, runnable_schedules, tree, write

PCM, FLOAT, A_LAW, MU_LAW, EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")
RANDOM = np.random.default_rng(0)


def pack(samples, width, order):
    if samples.dtype.kind == "f":
        return samples.astype(f"{order}f{width}").tobytes()
    low = samples.astype("<i8").reshape(-1, 1).view("u1")[:, :width]
    return (low if order == "<" else low[:, ::-1]).tobytes()


def wav(samples, width, container="RIFF", rate=8000, mask=None, size=None, after=b"", tag=None):
    samples = np.asarray(samples)
    order = ">" if container == "RIFX" else "<"
    channels = samples.shape[1] if samples.ndim == 2 else 1
    tag = tag or (FLOAT if samples.dtype.kind == "f" else PCM)
    frame = channels * width
    fields = (EXTENSIBLE if mask else tag, channels, rate, rate * frame, frame, 8 * width)
    layout = struct.pack(f"{order}HHIIHH", *fields)
    if mask:
        layout += struct.pack(f"{order}HHIH", 22, 8 * width, mask, tag) + GUID_TAIL
    data = pack(samples, width, order)
    size = len(data) if size is None else size

    def chunk(name, body, length=None):
        length = len(body) if length is None else length
        return name + struct.pack(f"{order}I", length) + body + bytes(len(body) % 2)

    body = chunk(b"fmt ", layout) + chunk(b"JUNK", b"odd")
    if container == "RF64":
        body += chunk(b"data", data, 2**32 - 1) + after
        sizes = chunk(b"ds64", struct.pack("<QQQI", len(body) + 40, size, len(samples), 0))
        return chunk(b"RF64", b"WAVE" + sizes + body, 2**32 - 1)
    return chunk(container.encode(), b"WAVE" + body + chunk(b"data", data, size) + after)


def read(path):
    """The format, and the samples as (frames, channels)."""
    data = Path(path).read_bytes()
    order = ">" if data.startswith(b"RIFX") else "<"
    chunks, at = {}, 12
    while b"data" not in chunks:
        name, size = struct.unpack_from(f"{order}4sI", data, at)
        if name == b"data" and b"ds64" in chunks:
            size = struct.unpack_from("<Q", chunks[b"ds64"], 8)[0]
        chunks[name] = data[at + 8 : at + 8 + size]
        at += 8 + size + size % 2
    tag, channels, rate, _, frame, _ = struct.unpack_from(f"{order}HHIIHH", chunks[b"fmt "])
    mask = None
    if tag == EXTENSIBLE:
        mask, tag = struct.unpack_from("<IH", chunks[b"fmt "], 20)
    width = frame // channels
    if tag == FLOAT:
        samples = np.frombuffer(chunks[b"data"], f"{order}f{width}").astype(f"f{width}")
    else:
        words = np.frombuffer(chunks[b"data"], f"V{width}")
        endian = "little" if order == "<" else "big"
        samples = np.array([int.from_bytes(bytes(w), endian, signed=width > 1) for w in words], int)
    layout = {"container": data[:4], "tag": tag, "rate": rate, "width": width, "mask": mask}
    return layout, samples.reshape(-1, channels)


def noise(frames, channels, width, kind):
    if kind == "f":
        return RANDOM.normal(0, 2, (frames, channels)).astype(f"f{width}")
    low = 0 if width == 1 else -(2 ** (8 * width - 1))
    samples = RANDOM.integers(low, low + 256**width, (frames, channels))
    samples[:2] = [[low], [low + 256**width - 1]]
    return samples


def averaged(a, b, width):
    frames = max(len(a), len(b))
    silence = 128 if width == 1 else 0
    a, b = (np.pad(x, ((0, frames - len(x)), (0, 0)), constant_values=silence) for x in (a, b))
    return (a + b) / 2 if a.dtype.kind == "f" else (a + b) // 2


def average(a, b, *options):
    calotype("average", write("a.wav", a), write("b.wav", b), "-o", "out.wav", *options)
    return read("out.wav")


@pytest.mark.parametrize(
    "options",
    [{}, {"container": "RIFX"}, {"container": "RF64"}, {"mask": 0x0B}, {"mask": 1}],
    ids=str,
)
@pytest.mark.parametrize(
    ("width", "kind"), [(1, "i"), (2, "i"), (3, "i"), (4, "i"), (4, "f"), (8, "f")]
)
def test_samples_are_averaged_in_the_first_file_s_format(width, kind, options):
    a, b = noise(23_001, 3, width, kind), noise(45_003, 3, width, kind)
    layout, samples = average(wav(a, width, **options), wav(b, width))
    np.testing.assert_array_equal(samples, averaged(a, b, width), strict=True)
    assert layout == read("a.wav")[0]


def test_the_shorter_clip_is_padded_with_silence():
    long, short = wav([200] * 5, 1), wav([100] * 2, 1)
    for schedule in runnable_schedules():
        for pair in ((long, short), (short, long)):
            _, samples = average(*pair, "--schedule", schedule)
            assert samples.ravel().tolist() == [150, 150, 164, 164, 164]


def test_big_endian_extensible_as_sox_writes_it():
    assert average(wav([4], 3, "RIFX", mask=4), wav([2], 3))[1].item() == 3


def test_no_samples():
    empty = wav(np.zeros(0, int), 2)
    assert average(empty, empty + b"TAG" + bytes(125))[1].size == 0
    assert average(empty, wav([-3], 2))[1].tolist() == [[-2]]


def test_mu_law_is_averaged_as_sound_and_not_as_codes():
    loudest, its_negative, silence = 0x80, 0x00, 0xFF
    layout, samples = average(wav([loudest], 1, tag=MU_LAW), wav([its_negative], 1, tag=MU_LAW))
    assert (layout["tag"], samples.item()) == (MU_LAW, silence)


@pytest.mark.parametrize(("tag", "checksum"), [(A_LAW, 0x88188432), (MU_LAW, 0xD1C7D82E)])
def test_every_pair_of_g711_codes_averages_as_with_libsndfile(tag, checksum):
    """The checksums are of the codes that libsndfile 1.2 gives."""
    a, b = np.divmod(np.arange(256 * 256), 256)
    codes = average(wav(a, 1, tag=tag), wav(b, 1, tag=tag))[1]
    assert zlib.crc32(codes.astype("u1").tobytes()) == checksum


def test_floats_give_the_same_file_every_time():
    for container in ("RIFF", "RF64"):
        average(wav([0.5], 4, container), wav([0.25], 4))
        assert b"PEAK" not in Path("out.wav").read_bytes()


@pytest.mark.parametrize(
    "file",
    [
        wav([2, 4], 2, size=2**32 - 1),
        wav([2, 4], 2, size=0x7FFFF000),
        wav([2, 4], 2, after=b"LIST\4\0\0\0INFO"),
        wav([2, 4], 2, after=b"LIST" + (3 << 30).to_bytes(4, "little") + b"INFO"),
        wav([2, 4], 2) + b"Recorded by my phone\n",
        wav([2, 4], 2) + b"TAG" + bytes(125),
        wav(np.zeros(0, int), 2) + b"\2\0\4\0",
        wav([2, 4], 2, size=0),
        wav([2, 4], 2).replace(b"odd\0", b"odd"),
    ],
    ids=[
        "piped from ffmpeg",
        "piped from sox",
        "tags",
        "tags that claim 3 GB",
        "a note",
        "appended ID3",
        "never closed",
        "no data size",
        "unpadded",
    ],
)
def test_files_as_programs_leave_them(file):
    assert average(file, wav([0], 2))[1].ravel().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (wav([1], 2, rate=44100), "sample rates differ: 8000 in a.wav, 44100 in b.wav"),
        (wav([[1, 2]], 2), "channel counts differ: 1 in a.wav, 2 in b.wav"),
        (wav([1], 3), "sample formats differ: 16-bit PCM in a.wav, 24-bit PCM in b.wav"),
        (
            wav([1, 2, 3], 2)[:-1],
            "b.wav: truncated WAV: 5 bytes of samples where its header counts 6",
        ),
        (
            wav([1, 2, 3], 2, "RF64")[:-2],
            "b.wav: truncated WAV: 4 bytes of samples where its header counts 6",
        ),
        (
            wav([1, 2, 3], 2, "RIFX")[:-2],
            "b.wav: truncated WAV: 4 bytes of samples where its header counts 6",
        ),
        (wav([1], 2)[:30], "b.wav: truncated WAV"),
        (wav([1], 2) + bytes(2**21), "b.wav: damaged WAV: 2097154 bytes of samples"),
        (wav(range(1, 99), 2, size=8), "b.wav: damaged WAV: 196 bytes of samples"),
        (wav([1], 2, tag=0x1234), "b.wav: damaged or unsupported WAV"),
        (wav([1], 2, tag=0x11), "b.wav: compressed with IMA ADPCM; convert it to PCM"),
        (wav([1.0], 2), "b.wav: 16-bit floats are not supported"),
        (wav([1], 2, rate=0), "b.wav: damaged WAV: 1 channels of 16 bits at 0 samples a second"),
        (wav([1], 2, mask=4).replace(b"\x9b\x71", b"??"), "its format's GUID is unknown"),
        (wav([1], 5), "b.wav: 40-bit PCM is not supported"),
        (wav([1], 2).replace(b"\2\0\x10\0", b"\2\0\x18\0"), "24 bits do not make frames of 2"),
        (b"RIFF", "b.wav: holds neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(other, cause):
    files = write("a.wav", wav([1], 2)), write("b.wav", other)
    write("out.wav", b"earlier")
    before = tree()
    assert cause in calotype("average", *files, "-o", "out.wav", status=1).stderr
    assert tree() == before


@pytest.mark.parametrize("limit", [10, 100_000])
def test_a_failed_write_leaves_the_output(limit):
    write("a.wav", wav(noise(100_000, 1, 2, "i"), 2))
    before = tree()

    def limit_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    result = calotype("average", "a.wav", "a.wav", "-o", "a.wav", status=1, preexec_fn=limit_size)
    assert "cannot write a.wav: File too large" in result.stderr
    assert tree() == before


def test_long_files_take_little_memory():
    size = 200_000_000
    header = wav(np.zeros(0, int), 2, size=size)
    os.truncate(write("long.wav", header), len(header) + size)
    write("short.wav", wav([1], 2))
    least = peak_megabytes("average", "short.wav", "short.wav", "-o", "out.wav")
    assert peak_megabytes("average", "long.wav", "long.wav", "-o", "out.wav") < least + 10


@needs_shared
def test_published_files():
    causes = {"early-eof": "truncated", "incomplete": "truncated", "inconsistent": "damaged"}
    causes |= {f"5S-{bits}bit": f"{bits}-bit" for bits in (36, 45, 53, 64)}
    files = sorted((SHARED / "formats/wav").iterdir())
    assert files
    for file in files:
        cause = next((cause for mark, cause in causes.items() if mark in file.name), None)
        result = calotype("average", file, file, "-o", "out.wav", status=1 if cause else 0)
        if cause:
            assert f"{file.name}: " in result.stderr
            assert cause in result.stderr.split(file.name)[1]
        else:
            np.testing.assert_array_equal(read("out.wav")[1], read(file)[1], file.name)
