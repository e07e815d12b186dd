"""Has this checkout's build write a file in every stored format. See README.md."""

import hashlib
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "build/bin/calotype"
sys.path.insert(0, str(ROOT / "build/python"))

import calotype as ct  # noqa: E402

FILTERS = ["linear", "nearest", "cubic", "area", "lanczos4"]
FILTERS += [f"pil-{n}" for n in ("nearest", "box", "bilinear", "hamming", "bicubic", "lanczos")]
RECIPES = [
    *(
        f"--filter {name} {rest}"
        for name in FILTERS
        for rest in ("--size 13x11", "--size 20x15", "--size 75x52", "--size 17x45 --color rgb")
    ),
    *(
        f"--preset {name}{rest}"
        for name in ("torchvision", "blob", "yolo")
        for rest in ("", " --size 19x14 --fit crop", " --size 19x14 --fit pad", " --color gray")
    ),
    *(f"--size 33x21 --luma {name}" for name in ("opencv", "pillow")),
    "--size 512",
    "--size 16 --no-exif",
    "--size 16 --fit crop",
    "--size 16 --fit crop --crop-pct 0.8 --filter pil-bicubic --color rgb",
    "--size 16 --fit pad --pad-value 114 --color bgr",
    "--size 16 --layout chw",
    "--size 16 --layout chw --color bgr",
    "--size 16 --dtype f32 --scale 1/255 --mean 0.45 --std 0.22",
    "--size 16 --dtype f32 --color rgb --mean 104,117,123 --std 58,57,59",
    "--size 16 --dtype f16 --color rgb --layout chw --scale 1/255 --mean 0.4,0.5,0.6 --std 0.3",
    "--size 6 --filter area --fast-decode --color rgb",
    "--size 16 --depth 16 --filter area",
    "--size 16 --fit pad --pad-color 10,20,30 --color rgb",
]
LOADERS = [
    {"shuffle": True},
    {"shuffle": True, "seed": 5, "rank": 1, "world_size": 2},
    {"sampler": [5, 1, 5, 0, 2]},
]


def calotype(*arguments, check=True, **environment):
    subprocess.run([COMMAND, *arguments], check=check, env=os.environ | environment)


def prep(output, recipe, **options):
    calotype("prep", "images", "-o", output, "--allow-skips", "--quiet", *recipe.split(), **options)


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def write_images():
    def picture(width, height):
        y, x, c = np.ogrid[:height, :width, :3]
        return Image.fromarray(((x * x + 7 * y + 85 * c + x * y) % 256).astype(np.uint8))

    os.makedirs("images/cat")
    os.makedirs("images/dog")
    picture(40, 30).save("images/cat/colour.png")
    picture(23, 37).convert("L").save("images/cat/gray.png")
    picture(41, 29).convert("L").save("images/cat/old.jpg")
    picture(21, 18).quantize(16).save("images/dog/palette.png", bits=8)
    picture(64, 48).save("images/dog/photo.jpg", subsampling="4:2:0")
    exif = Image.Exif()
    exif[0x112] = 6
    picture(48, 36).save("images/dog/turned.jpg", subsampling="4:4:4", exif=exif)
    Path("images/dog/cut.jpg").write_bytes(Path("images/dog/photo.jpg").read_bytes()[:700])
    Path("images/notes.txt").write_text("Not an image.\n")


def write_interrupted_run(scratch):
    library = scratch / "failing_writes.so"
    source = ROOT / "tests/command/failing_writes.c"
    subprocess.check_call(["cc", "-shared", "-fPIC", "-w", source, "-o", library, "-ldl"])
    journal = Path("interrupted/a.npy.partial/1.journal")
    for step in range(1, 100):
        shutil.rmtree("interrupted", ignore_errors=True)
        kill = {"LD_PRELOAD": str(library), "FAIL_AT": str(step)}
        prep("interrupted/a.npy", "--size 8x6 --threads 1", check=False, **kill)
        if journal.exists() and journal.read_bytes().count(b'"row_hash"') == 4:
            return
    sys.exit("no run stopped after four rows")


def write_measurements(scratch):
    quick = ["--seconds", "0.01", "--threads", "1", "--quiet"]
    cases = ["--size", "8x8", "--source", "16x12", "--schedule", "scalar,simd.baseline"]
    calotype("compare", *cases, *quick, "--json", "results.json")
    calotype("tune", *quick)
    shutil.copytree(scratch / "calotype", "profile")


def write_generated(scratch):
    options = ["--target", "host", "--dtype", "u8,f32", "--schedule", "scalar"]
    subprocess.check_call([ROOT / "scripts/generate", *options, "-o", scratch / "kernels"])
    # The rest is large, and a folder stays generate's own when files are missing.
    os.makedirs("generated/include")
    for name in (".calotype-generated.json", "CMakeLists.txt", "include/calotype_kernels.h"):
        shutil.copy(scratch / "kernels" / name, Path("generated", name))


def write_pickles():
    images = ct.Images("/proc/self/cwd/images")
    images._folder = "/proc/self/cwd"
    objects = {
        "tensor": ct.arange(6, dtype=ct.int16).view(2, 3).t(),
        # It keeps an absolute path, and this one holds in any working folder.
        "dataset": ct.Dataset("/proc/self/cwd/dataset/a.npy"),
        "images": images,
        "comparison": ct.compare("square", size=64, schedule="scalar", seconds=0.01, threads=1),
        "errors": [ct.BadDataError("a"), ct.TooLargeError("b"), ct.CalotypeWarning("c")],
    }
    os.mkdir("pickles")
    for name, value in objects.items():
        Path(f"pickles/{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))


def write_long_dataset():
    """Its index is long enough to have a cache."""
    with tarfile.open("long.tar.xz", "w:xz") as tar:
        for k in range(1000):
            Image.new("L", (1, 1), k % 251).save(png := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"{'ab'[k // 500]}/{k:03}.png")
            member.size = png.tell()
            tar.addfile(member, io.BytesIO(png.getvalue()))
    calotype("prep", "long.tar.xz", "-o", "long/a.npy", "--size", "1", "--quiet")


def write_loader_states():
    """Each after one batch of the second epoch, with the batches that then followed."""
    states = []
    for options in LOADERS:
        steps = [ct.transforms.RandomResizedCrop(4)]
        loader = ct.Loader(ct.Dataset("dataset/a.npy"), steps, 2, **options)
        list(loader)
        batches = iter(loader)
        next(batches)
        state = loader.state_dict()
        following = [hashlib.sha256(images).hexdigest() for images, _ in [*batches, *loader]]
        states.append({"options": options, "state": state, "following": following})
    Path("loader_states.json").write_text(json.dumps(states, indent=1) + "\n")


def write_applied():
    os.mkdir("applied")
    for output in ("applied/a.npy", "applied/folder"):
        options = ["-o", output, "--size", "8x6x3", "--allow-skips", "--quiet"]
        calotype("apply", ROOT / "examples/blur.cpp", "images", *options)


def write_pixel_hashes(scratch):
    with open("pixels.txt", "w") as table:
        for number, recipe in enumerate(RECIPES):
            prep(scratch / f"{number}.npy", recipe)
            print(sha256(scratch / f"{number}.npy"), recipe, sep="  ", file=table)


def write_stored(folder):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["XDG_CACHE_HOME"] = name
        (scratch / "stored").mkdir()
        os.chdir(scratch / "stored")
        write_images()
        prep("dataset/a.npy", "--size 8x6")
        prep("floats/a.npy", "--size 5x4 --preset torchvision --dtype f16 --crop-pct 0.9")
        for part in range(2):
            prep(f"shards/{part}.npy", f"--size 8x6 --shard {part}/2")
        prep("pngs", "--size 8x6")
        prep("jpegs", "--size 8x6 --color rgb --format jpeg --quality 80")
        write_interrupted_run(scratch)
        write_long_dataset()
        write_loader_states()
        write_pickles()
        write_pixel_hashes(scratch)
        write_measurements(scratch)
        # It adds its builds to the cache, so it comes after the profile's copy.
        write_applied()
        write_generated(scratch)
        shutil.copytree(".", folder / "stored")


def main():
    folder = Path(sys.argv[1]).resolve()
    if not (folder / "stored").exists():
        write_stored(folder)
    files = sorted(each for each in folder.rglob("*") if each.is_file())
    lines = [f"{sha256(each)}  {each.relative_to(folder)}\n" for each in files]
    # "x", so that a frozen release is never sealed again.
    with open(folder / "SHA256SUMS", "x") as sums:
        sums.writelines(lines)


if __name__ == "__main__":
    main()
