"""Programs written for a release keep working, and what it stored still opens."""

import csv
import hashlib
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, ROOT, calotype, tree, write
from PIL import Image

import calotype as ct

CMAKE = ROOT / ".venv/bin/cmake"
# Each with the SHA-256 of its SHA256SUMS.
RELEASES = {
    "62fc3cb": "8cabedb7e0dcafcc1b7af8e2d8f645f7e721d4bca183a918b61f83ff278714bd",
    "65e26d2": "7bab08af8616ba0afd2b589fa7fcebe2f374a3ce3ecdda5fd80af7cc60413918",
}
after_the_first_release = pytest.mark.parametrize("release", list(RELEASES)[1:], indirect=True)
QUICK = ["--seconds", "0.01", "--threads", "1"]


@pytest.fixture(params=RELEASES, autouse=True)
def release(request, in_an_empty_folder):
    """The frozen folder. The working folder gets a copy of what it stored."""
    folder = Path(__file__).with_name(request.param)
    # With new times and inodes, as after a checkout, so files can be known only by their bytes.
    shutil.copytree(folder / "stored", ".", copy_function=shutil.copyfile, dirs_exist_ok=True)
    return folder


def run(*command, status=0):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def build(source, *settings):
    ninja = f"-DCMAKE_MAKE_PROGRAM={CMAKE.with_name('ninja')}"
    run(CMAKE, "-S", source, "-B", "built", "-G", "Ninja", ninja, *settings)
    run(CMAKE, "--build", "built", "-j", "2")
    return "built/program"


def only_images():
    """Moves to a folder where a program's files meet none of the stored ones."""
    shutil.copytree("images", "work/images")
    os.chdir("work")


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_hashes(path):
    return {line[66:]: line[:64] for line in Path(path).read_text().splitlines()}


def prep(output, *options):
    """Returns how many rows were decoded, and how many reused."""
    result = calotype("prep", "images", "-o", output, *options, "--allow-skips", "--json")
    assert "damaged" not in result.stderr
    summary = json.loads(result.stdout)
    return summary["decoded"], summary["reused"]


def test_no_frozen_file_was_edited_added_or_removed(release):
    assert sha256(release / "SHA256SUMS") == RELEASES[release.name]
    files = {name for name, data in tree(release).items() if data is not None} - {"SHA256SUMS"}
    assert {name: sha256(release / name) for name in files} == read_hashes(release / "SHA256SUMS")


def test_the_cpp_program(release):
    only_images()
    run(CMAKE, "--install", ROOT / "build", "--prefix", Path("prefix").resolve())
    program = build(release / "cpp", f"-DCMAKE_PREFIX_PATH={Path('prefix').resolve()}")
    assert run(program).stdout == "passed\n"


def test_generate_knows_its_folder_and_the_c_program_runs_on_the_new_kernels(release):
    generate = [ROOT / "scripts/generate", "--target", "host", "--dtype", "u8,f32"]
    generate += ["--schedule", "scalar", "-o"]
    shutil.copytree("generated", "edited")
    write("edited/CMakeLists.txt", b"mine")
    assert "CMakeLists.txt was edited" in run(*generate, "edited", status=1).stderr
    run(*generate, "generated")
    program = build(release / "c", f"-DGENERATED={Path('generated').resolve()}")
    assert run(program).stdout == "passed\n"


def test_the_python_program(release):
    only_images()
    assert run(sys.executable, release / "program.py").stdout == "passed\n"


def test_the_shell_program(release):
    only_images()
    assert run("bash", release / "program.sh", COMMAND).stdout == "passed\n"


def test_each_recipe_gives_the_same_bytes():
    expected = read_hashes("pixels.txt")
    made = {}
    for number, recipe in enumerate(expected):
        assert prep(f"{number}.npy", *recipe.split()) == (6, 0)
        made[recipe] = sha256(f"{number}.npy")
    assert made
    assert made == expected


@pytest.mark.parametrize("name", ["dataset", "floats"])
def test_a_dataset_opens_whole(name):
    rows, index = np.load(f"{name}/a.npy"), read_json(f"{name}/a.index.json")
    (info,) = json.loads(calotype("info", f"{name}/a.npy", "--json").stdout)
    assert (info["kind"], info["index_was_edited"]) == ("dataset", False)
    assert [each["path"] for each in info["skipped"]] == ["dog/cut.jpg"]
    data = ct.Dataset(f"{name}/a.npy")
    np.testing.assert_array_equal(data.images, rows, strict=True)
    assert data.recipe.items() >= index["recipe"].items()
    assert data.classes == index["classes"]
    assert data.labels.tolist() == [row["label"] for row in index["rows"]]
    assert data.paths == [f"images/{row['path']}" for row in index["rows"]]


@pytest.mark.parametrize("name", ["dataset", "floats"])
def test_a_datasets_rows_are_reused(name):
    array = f"{name}/a.npy"
    rows = np.load(array)
    Image.new("L", (5, 4), 9).save("images/cat/a new one.png")
    assert prep("whole.npy", "--recipe", array) == (7, 0)
    assert prep(array, "--recipe", array) == (1, 6)
    np.testing.assert_array_equal(np.load(array)[1:], rows, strict=True)
    assert sha256(array) == sha256("whole.npy")


def test_shards_open_as_one_and_are_reused():
    rows = np.load("dataset/a.npy")
    np.testing.assert_array_equal(ct.Dataset("shards/*.npy")[:][0], rows)
    assert prep("shards/1.npy", "--size", "8x6", "--shard", "1/2")[0] == 0
    # One part of the release's and one of ours make a set too.
    prep("mixed/1.npy", "--recipe", "shards/0.npy", "--shard", "1/2")
    np.testing.assert_array_equal(ct.Dataset(["shards/0.npy", "mixed/1.npy"])[:][0], rows)


def test_an_interrupted_run_resumes():
    assert prep("interrupted/a.npy", "--size", "8x6") == (2, 4)
    prep("whole/a.npy", "--size", "8x6", "--alpha", "drop")
    assert tree("interrupted") == tree("whole")
    assert sha256("interrupted/a.npy") == sha256("dataset/a.npy")


@pytest.mark.parametrize(
    ("folder", "options"), [("pngs", ""), ("jpegs", "--color rgb --format jpeg --quality 80")]
)
def test_a_folders_files_are_reused(folder, options):
    before = tree(folder)
    del before[".calotype-index.json"]
    Image.new("L", (5, 4), 9).save("images/cat/new.png")
    assert prep(folder, "--size", "8x6", *options.split()) == (1, 6)
    assert tree(folder).items() > before.items()


@after_the_first_release
def test_a_long_index_opens_through_its_cache():
    written = os.stat("long/a.index.cache").st_mtime_ns
    data = ct.Dataset("long/a.npy")
    assert data.images.ravel().tolist() == [k % 251 for k in range(1000)]
    assert data.targets == [0] * 500 + [1] * 500
    assert data.paths[999] == "long.tar.xz/b/999.png"
    # A cache that is not understood is written again.
    assert os.stat("long/a.index.cache").st_mtime_ns == written
    assert ct.prep("long.tar.xz", "long/a.npy", size=1).summary["reused"] == 1000


@after_the_first_release
def test_a_loaders_state_resumes():
    cases = read_json("loader_states.json")
    assert cases
    for case in cases:
        steps = [ct.transforms.RandomResizedCrop(4)]
        loader = ct.Loader(ct.Dataset("dataset/a.npy"), steps, 2, **case["options"])
        loader.load_state_dict(case["state"])
        following = [hashlib.sha256(images).hexdigest() for images, _ in [*loader, *loader]]
        assert following == case["following"]


@after_the_first_release
def test_apply_knows_its_own_outputs():
    before = tree("applied")
    for output in ("applied/a.npy", "applied/folder"):
        options = ["-o", output, "--size", "8x6x3", "--allow-skips"]
        calotype("apply", ROOT / "examples/blur.cpp", "images", *options)
    assert tree("applied") == before


def test_results_serve_as_a_baseline_in_each_report():
    cases = ["--size", "8x8", "--source", "16x12", "--schedule", "scalar,simd.baseline"]
    reports = ["--csv", "out.csv", "--html", "out.html"]
    table = calotype("compare", *cases, *QUICK, "--baseline", "results.json", *reports).stdout
    stored = {(r["kernel"], r["schedule"]): r for r in read_json("results.json")["results"]}
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    shown = {(row["kernel"], row["schedule"]): float(row["baseline_seconds"]) for row in rows}
    assert len(shown) == 8
    assert shown == pytest.approx({key: r["seconds"] for key, r in stored.items()}, 1e-3, 0)
    assert "results.json" in table
    assert "results.json" in Path("out.html").read_text()


def compare_auto():
    """Returns the machine's description, and the warnings about a profile."""
    case = ["square", "--size", "64", "--schedule", "auto"]
    result = calotype("compare", *case, *QUICK, "--json", "-")
    warnings = [line for line in result.stderr.splitlines() if "profile-" in line]
    return json.loads(result.stdout)["machine"], warnings


def install_profile(text, cpu, build):
    """Under the name that `tune` gives it on this CPU."""
    name = f"profile-{re.sub('[^a-z0-9]+', '-', cpu.lower())}-1t-{build}.json"
    write(Path(os.environ["XDG_CACHE_HOME"], "calotype", name), text.encode())


def test_a_profile_is_followed_or_set_aside_with_one_warning():
    (path,) = Path("profile").iterdir()
    profile, (machine, _) = read_json(path), compare_auto()
    cpu = f"{machine['cpu']}, {machine['isa']}"
    install_profile(path.read_text(), cpu, profile["build"])
    machine, warnings = compare_auto()
    if (profile["cpu"], profile["build"]) == (cpu, machine["build"]):
        assert (machine["tuned"], warnings) == (True, [])
    else:
        assert (machine["tuned"], len(warnings)) == (False, 1)
        cause = "another CPU" if profile["build"] == machine["build"] else "other kernels"
        assert cause in warnings[0]


def test_a_profiles_measurements_are_read():
    """One that is set aside is not read to its end, so this passes it off as made here."""
    (path,) = Path("profile").iterdir()
    profile = json.loads(re.sub(r'\.avx\d+"', '.baseline"', path.read_text()))
    machine, _ = compare_auto()
    profile |= {"cpu": f"{machine['cpu']}, {machine['isa']}", "build": machine["build"]}
    # Methods are internal, and may come and go with the build.
    profile["kernels"] = [each for each in profile["kernels"] if not each["method"]]
    install_profile(json.dumps(profile), profile["cpu"], profile["build"])
    machine, warnings = compare_auto()
    assert (machine["tuned"], warnings) == (True, [])
    np.save("x.npy", np.ones(64, np.float32))
    why = calotype("square", "x.npy", "-o", "y.npy", "--threads", "1", "--verbose").stderr
    assert "`calotype tune` found" in why


def unpickle(name):
    return pickle.loads(Path(f"pickles/{name}.pickle").read_bytes())


def test_a_pickled_tensor_loads():
    tensor = unpickle("tensor")
    assert isinstance(tensor, ct.Tensor)
    assert (tensor.dtype, tensor.device) == (np.int16, "cpu")
    assert tensor.tolist() == [[0, 3], [1, 4], [2, 5]]


def test_a_pickled_dataset_loads():
    data = unpickle("dataset")
    rows = np.load("dataset/a.npy")
    np.testing.assert_array_equal([image for image, _ in data], rows)
    np.testing.assert_array_equal(next(data.batches(6))[0], rows)
    assert (data.classes, data.labels.tolist()) == (["cat", "dog"], [0, 0, 0, 1, 1, 1])


@after_the_first_release
def test_pickled_images_load():
    images = unpickle("images")
    assert (images.classes, images.targets) == (["cat", "dog"], [0, 0, 0, 1, 1, 1, 1])
    np.testing.assert_array_equal(images[0][0], Image.open("images/cat/colour.png"))


def test_a_pickled_comparison_and_pickled_errors_load():
    comparison = unpickle("comparison")
    assert isinstance(comparison, ct.Comparison)
    assert [(each["kernel"], each["size"]) for each in comparison] == [("square", 64)]
    for form in (repr(comparison), comparison.json, comparison.csv, comparison.html):
        assert "scalar" in form
    errors = [(type(each), str(each)) for each in unpickle("errors")]
    assert errors == [(ct.BadDataError, "a"), (ct.TooLargeError, "b"), (ct.CalotypeWarning, "c")]
