"""`check`: each schedule against its algorithm."""

import json
import re
from pathlib import Path

import pytest
from helpers import calotype

TRAPS = Path(__file__).with_name("traps.py")


def check(name, *arguments, status=0, command="check"):
    """The run, its JSON, and its results by the value of their first parameter."""
    has_size = name in ("histogram", "float_sum", "quantize") or "--size" in arguments
    size = () if has_size else ("--size", "64x32")
    options = ("--generator", name, "--schedule", "hand", *size, *arguments, "--json", "out.json")
    run = calotype(command, TRAPS, *options, status=status)
    report = json.loads(Path("out.json").read_text())
    rows = {next(iter(each["params"].values()), ""): each for each in report["results"]}
    return " ".join(run.stdout.split()), report, rows


def test_a_generators_only_schedule_is_checked():
    text, _, rows = check("histogram", status=1)
    assert re.search(r"WRONG: at 256, bins\(0\) is \d+, not \d+; 256 of 256 differ", text)
    assert not rows[""]["verified"]


def test_a_race_is_read_from_the_schedule():
    # On one thread, no race can show in the outputs.
    options = ("--param", "way=atomic,parallel,specialized", "--threads", "1")
    text, _, rows = check("histogram", *options, "--seconds", "0.01", command="compare", status=1)
    assert [row["verified"] for row in rows.values()] == [True, False, False]
    assert rows["atomic"]["winner"]
    assert rows["parallel"]["race"] == rows["specialized"]["race"]
    assert "RACE: bins.update(0) is parallel over" in text
    text, _, rows = check("histogram", *options, "--allow-races")
    assert [(row["verified"], "race" in row) for row in rows.values()][1:] == [(True, True)] * 2
    assert "may race" in text


@pytest.mark.parametrize(
    ("way", "where"),
    [("past", "past the end"), ("inwards", "before the start"), ("algorithm", "past the end")],
)
def test_a_read_beside_the_input_is_wrong(way, where):
    rows = check("copy", "--param", f"way={way}", status=1)[2]
    assert f"it goes {where} of source" in rows[way]["difference"]


def test_layouts_sizes_scalars_and_values_vary():
    places = {
        "dense": "with padded rows",
        "origin": r"with \w+ minimums",
        "one": r"at \d+x1,",
        "tails": r"at (1[7-9]|2\d|3[01])x",
        "tall": "at 3x301",
        "gain": "with gain=2",
        "white": "with extreme values",
    }
    rows = check("scale", "--param", f"fault=none,declared,{','.join(places)}", status=1)[2]
    for fault, place in places.items():
        assert re.search(place, rows[fault].get("difference", "")), fault
    assert (rows["none"]["needs"], rows["none"]["refused_sizes"]) == ("", [])
    assert {f"{width}x35" for width in range(1, 132)} < set(rows["none"]["checked_sizes"])
    assert rows["declared"]["needs"] == "input rows without padding"
    assert "padded rows" in set(rows["none"]["checked_with"]) - set(
        rows["declared"]["checked_with"]
    )


def test_a_filters_length_a_specialization_and_a_memoized_func_are_tried():
    faults = ("--param", "fault=none,pairs,case,stale,scan", "--size", "500")
    rows = check("fir", *faults, status=1)[2]
    assert rows["none"]["verified"]
    assert "with taps.dim(0) of" in rows["pairs"]["difference"]
    assert "with mode=77" in rows["case"]["difference"]
    assert "memoize()" in rows["stale"]["difference"]
    assert "under atomic(true)" in rows["scan"]["race"]


def test_floats_are_negative_and_large_too():
    rows = check("quantize", "--param", "fault=none,negative,bright", status=1)[2]
    assert "with negative values" in rows["negative"]["difference"]
    assert "with large values" in rows["bright"]["difference"]


def test_a_row_states_the_sizes_that_it_needs():
    text, _, rows = check("tiled", "--param", "tail=rounded,guarded")
    needs = "a width that is a multiple of 64; a height of at least 12"
    assert rows["rounded"]["needs"] == needs
    assert needs in text
    assert "224x224" in set(rows["rounded"]["refused_sizes"]) & set(
        rows["guarded"]["checked_sizes"]
    )
    for size in rows["rounded"]["checked_sizes"]:
        width, height = map(int, size.split("x"))
        assert (width % 64, height >= 12) == (0, True)
    rows = check(
        "tiled", "--param", "tail=rounded,guarded", "--must-run", "640x12,96x99", status=1
    )[2]
    assert rows["rounded"]["error"].startswith("refuses 96x99 of --must-run")
    assert "96x99" in rows["guarded"]["checked_sizes"]


def test_a_schedule_that_refuses_the_usual_size_is_checked_at_others():
    rows = check("tiled", "--param", "tail=guarded,rounded", "--size", "50x50")[2]
    assert "50x50" in rows["rounded"]["refused_sizes"]
    assert "128x64" in rows["rounded"]["checked_sizes"]


def test_an_automatic_schedule_that_needs_more_cannot_win():
    options = ("--schedule", "adams2019", "--autoschedulers", "--seconds", "0.01")
    text, report, _ = check("tiled", *options, command="compare")
    hand, automatic = report["results"]
    assert (hand["winner"], automatic["verified"], automatic["winner"]) == (True, True, False)
    assert automatic["cannot_win"] == "it refuses 1x1, which the hand schedule takes"
    assert "1x1" in set(automatic["refused_sizes"]) - set(automatic["checked_sizes"])
    assert "To use hand" in text


def test_a_sum_in_another_order_is_judged_against_doubles():
    size = ("--input", "source=3000x3000")
    text, _, rows = check("float_sum", "--param", "way=serial,factored,short", *size, status=1)
    assert [row["verified"] for row in rows.values()] == [True, True, False]
    assert "another order" in rows["factored"]["difference"]
    assert "rfactor" not in text
    text = check("float_sum", "--param", "way=factored,serial", *size)[0]
    assert "rfactor of total could not be undone" in text


@pytest.mark.parametrize(
    ("limit", "note", "left_out"),
    [
        ("size", "the algorithm itself refuses 1x35", "1x1"),
        ("values", "the algorithm itself refuses negative values", "negative values"),
        ("overflow", "each Func serial and at the root", "large values"),
        ("warp", "stay inlined", "interleaved channels"),
    ],
)
def test_an_algorithms_own_limits_are_no_fault(limit, note, left_out):
    text, _, rows = check("limited", "--param", f"limit={limit}")
    assert note in text
    assert "67x35" in rows[limit]["checked_sizes"]
    assert left_out not in rows[limit]["checked_sizes"] + rows[limit]["checked_with"]


def test_nothing_is_timed():
    text, report, rows = check("tiled")
    assert (rows[""]["verified"], rows[""]["seconds"]) == (True, None)
    assert "winner" not in rows[""]
    assert not report["generator"]["explained"]
    assert "median" not in text


@pytest.mark.long
def test_the_report_says_what_slows_a_schedule():
    options = ("--seconds", "0.01", "--emit", "stmt,assembly", "--html", "a.html")
    text, report, _ = check("hindered", *options, command="compare")
    found = [
        (each["func"], each["cause"]) for each in report["generator"]["explained"][0]["hindrances"]
    ]
    assert [(func, cause.split()[0]) for func, cause in found] == [
        ("mapped", "gathers"),
        ("growing", "its"),
    ]
    assert "mapped: gathers table one lane at a time" in text
    assert "growing: its storage did not fold" in text
    assert "table[" in Path("a.html").read_text()
    listings = {file.suffix: file.read_text() for file in Path("listings").glob("hand.*")}
    assert ("produce mapped" in listings[".stmt"], ".text" in listings[".s"]) == (True, True)
