"""compare and tune. Nothing here depends on which schedule is faster."""

import csv
import json
import os
import re
import shutil
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, calotype, encode, noise, runnable_schedules, tree, write

KERNELS = ("gather", "square", "average", "resize")
QUICK = ("--seconds", "0.01")
SMALL = ("--size", "1000", "--source", "50x40")
TWO = ("square", "--size", "99", "--schedule", "scalar,simd")
DEEP = '{"version":' + "[" * 200_000 + "]" * 200_000 + ',"a":1,"b":2,"c":3}'
SVG = "{http://www.w3.org/2000/svg}"


def compare(*arguments, **options):
    """The run, and its JSON."""
    run = calotype("compare", *arguments, *QUICK, "--json", "out.json", **options)
    return run, json.loads(Path("out.json").read_text())


def name_of(result):
    return "auto" if result["schedule"] == "auto" else f"{result['schedule']}.{result['isa']}"


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_every_kernel_meets_every_schedule_that_runs_and_the_rest_say_why():
    run, report = compare(*SMALL, "--csv", "out.csv")
    assert report["version"] == 1
    assert report["machine"]["bytes_per_second"] > 1e8
    for kernel in ("gather", "square", "average", "resize"):
        results = [result for result in report["results"] if result["kernel"] == kernel]
        ours = [name for name in map(name_of, results) if not re.match("adams|mulla", name)]
        assert sorted(ours) == runnable_schedules()
        for result in results:
            assert (result["verified"], result["size"]) == (True, 1000)
            assert 0 < result["low_seconds"] <= result["seconds"] <= result["high_seconds"]
        fixed = [result for result in results if result["schedule"] != "auto"]
        fastest = min(fixed, key=lambda result: result["seconds"])
        assert fastest["winner"] != fastest["tie"]
        assert sum(result["winner"] for result in results) == fastest["winner"]
    assert report["results"][0]["shape"] == {"rows": 40, "columns": 50, "pairs": 1000}
    missing = {entry["schedule"].split(".")[0] for entry in report["unavailable"]}
    assert missing >= {"cuda", "opencl"} - {name.split(".")[0] for name in runnable_schedules()}
    for entry in report["unavailable"]:
        assert entry["reason"].split(": ")[-1] in " ".join(run.stdout.split())
    assert max(map(len, run.stdout.splitlines())) <= 80
    for row, result in zip(rows_of("out.csv"), report["results"], strict=True):
        assert name_of(row) == name_of(result)
        assert float(row["seconds"]) == pytest.approx(result["seconds"], rel=1e-5)


def test_the_table_holds_the_measured_figures():
    run, report = compare("square", "--size", "2^16", "--schedule", "scalar,simd")
    scalar, simd = report["results"]
    line = next(line for line in run.stdout.splitlines() if line.startswith("simd"))
    _, median, unit, _, speed_up, rate, share = line.split()[:7]
    seconds = float(median) * {"µs": 1e-6, "ms": 1e-3}[unit]
    assert seconds == pytest.approx(simd["seconds"], rel=0.01)
    assert float(speed_up[:-1]) == pytest.approx(scalar["seconds"] / seconds, rel=0.02, abs=0.01)
    assert float(rate) == pytest.approx(8 * 2**16 / seconds / 1e9, rel=0.01, abs=0.06)
    bandwidth = report["machine"]["bytes_per_second"]
    assert float(share[:-1]) == pytest.approx(800 * 2**16 / seconds / bandwidth, rel=0.01, abs=0.6)


def test_every_type_and_filter_agrees_with_the_reference():
    types = "u8,u16,u32,u64,i8,i16,i32,i64,float32,f64"
    _, report = compare(*SMALL, "--dtype", types, "--schedule", "simd", "--cache", "hot")
    assert [result["verified"] for result in report["results"]] == [True] * 31
    filters = "nearest,cubic,area,lanczos4,pil-box,pil-nearest,pil-lanczos"
    _, report = compare("resize", "--size", "33x17,1x1", "--filter", filters, "--schedule", "auto")
    assert [result["verified"] for result in report["results"]] == [True] * 14


def test_resize_is_timed_in_colour_and_on_each_number_of_threads():
    run, report = compare(
        "resize", "--schedule", "parallel", "--threads", "2,1", "--html", "a.html"
    )
    cases = [(r["threads"], r["shape"].get("channels"), r["bytes"]) for r in report["results"]]
    gray = 1024 * 768 + 512 * 512
    assert cases == [(1, None, gray), (1, 3, 3 * gray), (2, None, gray), (2, 3, 3 * gray)]
    assert "resize u8 linear rgb, 1024x768 to 512x512, 1 thread\n" in run.stdout
    assert "void vectorize_vertical()" in Page("a.html").text
    write("in/a.png", encode(noise(40, 30, 3)))
    write("in/b.png", encode(noise(20, 30)))
    _, report = compare("--images", "in", "--size", "9x7x3", "--filter", "area,pil-box")
    assert {(r["verified"], r["size"]) for r in report["results"]} == {(True, 2 * 9 * 7 * 3)}


def test_each_cold_call_follows_a_read_of_megabytes():
    run, report = compare(*TWO, "--cache", "cold")
    calls = sum(result["samples"] for result in report["results"])
    assert report["flushed_bytes"] > calls * 2**20 > 0
    assert report["cache"] == "cold"
    assert "cold caches" in run.stdout


def test_opencl_on_a_cpu_says_so_and_shows_its_steps():
    if "opencl.baseline" not in runnable_schedules():
        pytest.skip("no OpenCL device")
    run, report = compare("average", "--size", "999", "--schedule", "simd,opencl")
    result = report["results"][1]
    for step in ("first_call", "upload", "kernel", "download"):
        assert result[f"{step}_seconds"] > 0
    # Where the lines break depends on the device's name.
    words = " ".join(run.stdout.split())
    assert ("really a CPU" in words) == result["device_is_cpu"]
    assert re.search("CPU: .+ from the host, .+ on the device", words)


def test_a_wrong_schedule_is_marked_and_fails_compare_and_tune():
    # The recording driver launches nothing, so its results are wrong.
    driver = COMMAND.parents[1] / "tests/recording_driver"
    options = {"env": {**os.environ, "LD_LIBRARY_PATH": str(driver)}, "status": 1}
    run, report = compare("square", "--size", "999", "--schedule", "cuda,scalar", **options)
    cuda, scalar = report["results"]
    assert (cuda["verified"], cuda["seconds"], scalar["winner"]) == (False, None, True)
    assert re.search(r"^cuda +WRONG: element \d+ is the first", run.stdout, re.MULTILINE)
    assert "cuda gave a wrong result" in calotype("tune", *QUICK, **options).stderr
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.json"))


def test_a_sweep_reports_its_crossovers_everywhere():
    files = ("--plot", "out.svg", "--html", "out.html")
    schedules = ("--schedule", "scalar,simd,parallel,auto")
    run, report = compare("average,square", "--sweep", "2^0:2^20:x4", *schedules, *files)
    assert [r["size"] for r in report["results"][::4]] == [4**k for k in range(11)] * 2
    words = " ".join(run.stdout.split())
    assert words.count("The winner changes") + words.count("never changes") == 2
    plot = ElementTree.parse("out.svg").getroot()
    labels = " ".join(text.text for text in plot.iter(f"{SVG}text"))
    assert labels.count("Crossover") == len(report["crossovers"])
    # Which schedule wins is up to the machine. reports_test.cpp checks a made-up crossover.
    for change in report["crossovers"]:
        assert f"{change['to']} from {change['size']:,}" in words
        assert f"from {change['size']:,} elements, {change['to']} beats" in labels
    lines = [line.get("points").split() for line in plot.iter(f"{SVG}polyline")]
    assert sum(len(points) == 11 for points in lines) == 6
    page = Page("out.html")
    assert {"svg", "table", "pre"} <= page.tags
    assert not {"src", "href"} & page.attributes
    assert page.text.count("produce output") >= 6
    assert "parallel task" in page.text
    assert report["machine"]["cpu"] in page.text


def test_own_pictures_with_a_name_that_stays_text():
    name = "=1+1;@x,\"<script>&'\x1b\udcff\uffff"
    write(f"{name}/a.png", encode(noise(40, 30, 3)))
    write(f"{name}/b.jpg", encode(noise(64, 20), "JPEG"))
    write(f"{name}/c.png", b"broken")
    files = ("--csv", "out.csv", "--plot", "out.svg", "--html", "out.html")
    run, report = compare("--images", name, "--size", "8", "--schedule", "simd", *files, status=3)
    assert "c.png" in run.stderr
    assert "\x1b" not in run.stdout
    assert "decoding" in run.stdout
    assert [result["size"] for result in report["results"]] == [2 * 64] * 11
    assert report["images"]["folder"] == name
    assert report["images"]["decode_seconds"] > 0
    shown = "=1+1;@x,\"<script>&'\\x1b\\xff"
    assert rows_of("out.csv")[0]["images"] == "'" + shown.replace(";", ";'") + "\uffff"
    assert shown in "".join(ElementTree.parse("out.svg").getroot().itertext())
    assert shown in Page("out.html").text
    assert "script" not in Page("out.html").tags


# As version 1 was released.
STORED = """{"version": 1, "machine": {"cpu": "<Old>", "threads": 4}, "cache": "hot", "results": [
{"kernel": "square", "dtype": "f32", "size": 99, "shape": {"elements": 99}, "schedule": "scalar",
 "isa": "baseline", "seconds": 9.0, "verified": true, "low_seconds": 8.0, "high_seconds": 9.5}]}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_as_any_editor_saves_it(encoding):
    write("old.json", STORED.replace("\n", "\r\n").encode(encoding))
    run, _ = compare(*TWO, "--threads", "2", "--baseline", "old.json", "--csv", "out.csv")
    assert "(<Old>, 4 threads, hot caches)" in run.stdout
    assert "other --threads" in run.stderr
    assert re.search("^scalar .* -100%", run.stdout, re.MULTILINE)
    assert [row["baseline_seconds"] for row in rows_of("out.csv")] == ["9", ""]


def test_results_serve_as_their_own_baseline_and_can_be_piped():
    compare(*TWO)
    assert "none of these" not in compare(*TWO, "--baseline", "out.json")[0].stderr
    piped = calotype("compare", *TWO, *QUICK, "--json", "-").stdout
    run, _ = compare(*TWO, "--dtype", "u8", "--baseline", "/dev/stdin", input=piped)
    assert "has none of these cases" in run.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not the JSON that"),
        (STORED[:-9], "is not the JSON that"),
        ("[]", "is not the JSON that"),
        pytest.param(DEEP, "is not the JSON that", id="deep"),
        (STORED.replace('"seconds": 9.0', '"seconds": "9"'), "is not the JSON that"),
        (STORED.replace('"seconds": 9.0', '"seconds": 0'), "has a time of 0"),
        (STORED.replace('"version": 1', '"version": 2'), "has version 2"),
    ],
)
def test_a_bad_baseline_is_named(text, cause):
    write("old.json", text.encode())
    assert f"old.json: {cause}" in calotype("compare", "--baseline", "old.json", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("blur", 2, "gather, square, average, resize"),
        ("--schedule simd,fast", 2, "scalar, simd, parallel"),
        ("--schedule scalar.avx2", 1, "no such variant"),
        ("--dtype complex", 2, "f32"),
        ("square --dtype f16", 2, "square takes only u8"),
        ("--filter best", 2, "lanczos4"),
        ("square --filter area", 2, "is for resize"),
        ("--dtype f32 --filter area", 2, "is for resize, on u8"),
        ("--schedule auto.baseline", 2, "without an instruction set"),
        ("--plot photo.png", 2, "end in .svg"),
        ("--csv --quiet", 2, "expected a name"),
        ("--cache warm", 2, "hot, cold"),
        ("--sweep 9:1:1", 2, "from 9 to 1"),
        ("--sweep 1:9", 2, "FROM:TO:STEP"),
        ("--sweep 1:9:0", 2, "'0'"),
        ("--sweep 1:9:x1", 2, "factor"),
        ("--sweep 1:2^30:1", 2, "10,000 sizes"),
        ("--sweep 1:9:1 --size 4", 2, "excludes"),
        ("square --size 4x4x3", 2, "only for resize"),
        ("--size 0", 2, "from 1 up"),
        ("--size 2^99", 2, "fit in memory"),
        ("--seconds nan", 2, "seconds"),
        ("square --sweep 1:2^50:x2", 1, "of memory"),
        ("gather --source 2000000000", 1, "of memory"),
        ("resize --size 20000000x1", 1, "pixels a side"),
        ("--images nowhere", 1, "nowhere"),
        ("square --images .", 2, "resize alone"),
        ("--csv nowhere/out.csv", 1, "nowhere/out.csv"),
        ("--csv ./kept.json", 2, "two purposes"),
    ],
)
def test_bad_requests_are_refused_before_any_work(arguments, status, words):
    write("kept.json", b"earlier")
    # Measuring would take a day.
    slow = ("--seconds", "86400", "--json", "kept.json")
    run = calotype("compare", *slow, *arguments.split(), status=status)
    assert words in run.stderr
    assert (run.stdout, tree()) == ("", {"kept.json": b"earlier"})


def test_an_ordinary_build_has_no_autoschedulers():
    assert "no such variant" in calotype("compare", "--schedule", "adams2019", status=1).stderr


@pytest.mark.autoschedulers
def test_autoschedulers_give_the_right_bytes_at_the_size_they_were_made_for():
    _, report = compare("--schedule", "adams2019,mullapudi2016")
    right = {(r["kernel"], r["schedule"]) for r in report["results"] if r["verified"]}
    assert len(right) == 8
    refusal = calotype("compare", "square", "--size", "1", "--schedule", "adams2019", status=1)
    assert "made for another size" in refusal.stderr


@pytest.mark.autoschedulers
def test_a_trial_schedule_is_known_by_its_name_in_cmake():
    _, report = compare("square", "--size", "999", "--schedule", "simd,unrolled")
    assert [(r["schedule"], r["verified"]) for r in report["results"]] == [
        ("simd", True),
        ("unrolled", True),
    ]


def why(*arguments):
    np.save("x.npy", np.arange(99, dtype=np.float32))
    stderr = calotype("square", "x.npy", "-o", "y.npy", "--verbose", *arguments).stderr
    assert np.array_equal(np.load("y.npy"), np.arange(99) ** 2)
    return stderr


def test_auto_never_tunes_unasked():
    assert re.fullmatch("calotype: schedule simd.+: the built-in rule for 792 bytes.+\n", why())
    assert why("--schedule", "scalar") == "calotype: schedule scalar.baseline: it was asked for\n"
    write("in/a.png", encode(noise(9, 9)))
    assert "built-in rule" in calotype("prep", "in", "-o", "o.npy", "--verbose").stderr
    assert not tree(os.environ["XDG_CACHE_HOME"]).keys() & {"calotype"}


@pytest.mark.long
def test_tune_stores_a_profile_that_auto_follows_until_it_goes_bad():
    output = calotype("tune", "--threads", "2", *QUICK).stdout
    (path,) = (Path(os.environ["XDG_CACHE_HOME"]) / "calotype").iterdir()
    assert str(path) in output
    good = path.read_text()
    profile = json.loads(good)
    assert (profile["version"], profile["threads"]) == (1, 2)
    variants = json.loads(calotype("list", "--json").stdout)["variants"]
    assert {(k["kernel"], k["dtype"], k["method"]) for k in profile["kernels"]} == {
        (v["kernel"], v["dtype"], v["method"])
        for v in variants
        if v["schedule"] == "simd" and v["method"] != "check" and v["kernel"] in KERNELS
    }
    path.write_text(re.sub(r'"(simd|parallel)\.\w+"', '"scalar.baseline"', good))
    assert "schedule scalar.baseline: `calotype tune` found" in why("--threads", "2")
    assert why("--threads", "3").startswith("calotype: schedule simd")

    for text, cause in [
        (good[:500], "damaged"),
        ("", "damaged"),
        (DEEP, "damaged"),
        (good.replace("simd.", "cuda."), "damaged"),
        (good.replace('"version":1', '"version":2'), "version 2"),
        (good.replace('"cpu":"', '"cpu":"x'), "another CPU"),
    ]:
        path.write_text(text)
        warning, reason = why("--threads", "2").splitlines()
        assert str(path) in warning
        assert cause in warning
        assert "built-in rule" in reason
    path.write_text(good.replace(profile["build"], "older"))
    shutil.move(path, str(path).replace(profile["build"], "older"))
    run, report = compare(*SMALL, "--schedule", "auto", "--threads", "2")
    assert run.stderr.count("other kernels") == 1
    assert not report["machine"]["tuned"]


def test_a_table_that_cannot_be_written_is_a_failure():
    run = calotype("compare", *TWO, *QUICK, prefix=["sh", "-c", '"$@" >/dev/full', "-"], status=1)
    assert "cannot write to standard output" in run.stderr


def test_tune_needs_somewhere_to_write_and_the_gpu_that_was_named():
    assert "no usable GPU number 99" in calotype("tune", "--gpu", "99", status=1).stderr
    assert "HOME" in calotype("tune", status=1, env={}).stderr
    blocked = {"XDG_CACHE_HOME": str(write("file", b"").resolve())}
    assert "file" in calotype("tune", "--seconds", "86400", status=1, env=blocked).stderr


@pytest.mark.long
def test_the_resize_is_compared_for_each_type_and_with_alpha():
    _, report = compare(
        "resize", "--dtype", "u16,f32", "--size", "33x17x4", "--filter", "cubic,pil-lanczos"
    )
    assert {result["dtype"] for result in report["results"]} == {"u16", "f32"}
    assert all(
        result["verified"] and result["shape"]["channels"] == 4 for result in report["results"]
    )
