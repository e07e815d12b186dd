"""One set of rules gives the classes, whatever holds the images."""

import json
import os
import random
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from archives import tar_bytes, unpack, zip_bytes
from helpers import calotype, flat_png, tree, write

import calotype as ct

pytestmark = pytest.mark.filterwarnings("ignore::calotype.CalotypeWarning")
NFC, NFD = (unicodedata.normalize(form, "émeu") for form in ("NFC", "NFD"))


def make(*names, root="."):
    """A name that ends in a slash is an empty folder."""
    for k, name in enumerate(names):
        if name.endswith("/"):
            Path(root, name).mkdir(parents=True, exist_ok=True)
        else:
            write(Path(root, name), flat_png(k % 256) if name.lower().endswith("g") else b"text")
    return root


def in_classes(root, *classes):
    for name in classes:
        for k in range(2):
            write(f"{root}/{name}/{k}.png", flat_png() + f"{root}{name}{k}".encode())
    return root


def names_of(images):
    return [images.classes[label] if label >= 0 else None for label in images.labels]


def prep(source, output="out.npy", **options):
    return ct.prep(source, output, size=2, **options)


def assert_refused(source, *words, **options):
    """By every reader, in a line, with nothing written."""
    before = tree()
    for read in (ct.Images, lambda *a, **k: ct.Loader(*a, None, **k), prep):
        with pytest.raises(ValueError, match=words[0]) as caught:
            read(source, **options)
        assert all(word in str(caught.value) for word in words[1:])
        assert "\n" not in str(caught.value)
    assert tree() == before


def packed(folder, kind):
    return shutil.make_archive(f"{folder}-packed", kind, ".", folder)


@pytest.mark.parametrize("seed", range(25))
def test_a_folder_a_zip_a_tar_and_a_list_give_the_same_labels(seed):
    chance = random.Random(seed)
    wrapper = chance.choice(["", "", "images/", "v2/photos/"])
    classes = chance.sample(
        ["ant", "Bee", "c d", "n01", "z.z", "train", NFD, "日本"], chance.randint(2, 5)
    )
    expected = {}
    for name in classes:
        inner = chance.choice(["", "", "images/", "old/x/"])
        for k in range(chance.randint(1, 3)):
            expected[f"{wrapper}{name}/{inner}{len(expected)}-{k}.png"] = (
                NFC if name == NFD else name
            )
    extras = {
        "cover.png": None,
        f"{wrapper}stray.png": None,
        f"{wrapper}annotations/a.xml": None,
        f"{wrapper}$RECYCLE.BIN/old.png": None,
        f"{wrapper}.ipynb_checkpoints/a.png": None,
        f"{wrapper}{classes[0]}/notes.txt": None,
        f"{wrapper}bare/": "bare",
        f"{wrapper}kept/.gitkeep": "kept",
    }
    chosen = chance.sample(list(extras), chance.randint(0, 4))
    make(*expected, *chosen, root="set")
    numbered = sorted({*expected.values(), *filter(None, map(extras.get, chosen))})
    wanted = {os.path.basename(path): numbered.index(name) for path, name in expected.items()}
    wanted |= {os.path.basename(x): -1 for x in chosen if x.endswith(("cover.png", "stray.png"))}

    # As `find set` lists them.
    lines = ["set", *sorted(map(str, Path("set").rglob("*")))]
    Path("list.txt").write_text("\n".join(chance.sample(lines, len(lines))))
    forms = [("set", None), (None, "list.txt")]
    forms += [(packed("set", kind), None) for kind in ("zip", "tar", "gztar")]
    forms += [(shutil.make_archive("bare", "zip", "set"), None), (forms[2][0] + "/set", None)]
    for k, (source, listing) in enumerate(forms):
        data = prep(source, f"{k}.npy", list=listing)
        assert data.classes == numbered, source
        assert dict(zip(map(os.path.basename, data.paths), data.targets, strict=True)) == wanted
        assert data.summary["skipped"] == 0
    assert ct.Images("set").classes == numbered


@pytest.mark.parametrize("form", ["{}", "{}/images", "all.zip/{}", "{}.zip", "{}2017", "seg_{}"])
def test_a_split_takes_the_numbers_of_the_training_set_beside_it(form):
    folder = form.removeprefix("all.zip/").removesuffix(".zip")
    in_classes("x/" + folder.format("train"), "ant", "bee", "cat")
    in_classes("x/" + folder.format("val"), "ant", "cat")
    os.chdir("x")
    shutil.make_archive("../all", "zip", ".")
    os.rename("../all.zip", "all.zip")
    for split in ("train", "val") if form == "{}.zip" else ():
        shutil.make_archive(split, "zip", ".", split)
        shutil.rmtree(split)
    val = form.format("val")
    for images in (ct.Images(val), ct.Loader(val, None).dataset, prep(val)):
        assert (images.classes, list(images.labels)) == (["ant", "bee", "cat"], [0, 0, 2, 2])


def test_so_does_a_split_in_a_table_a_list_or_parquet():
    in_classes("all", "ant", "bee", "cat")
    for split, classes in (("train", ["ant", "bee", "cat"]), ("test", ["ant", "cat"])):
        Path(f"{split}.txt").write_text("".join(f"all/{name}/0.png\n" for name in classes))
        Path(f"{split}.csv").write_text("".join(f"{name}/0.png,{name}!\n" for name in classes))
        rows = {"image": [flat_png()] * len(classes), "label": classes}
        pq.write_table(pa.table(rows), f"{split}-0000{len(classes)}.parquet", compression="none")
    assert prep(None, list="test.txt").targets == [0, 2]
    assert ct.Images("all", labels="test.csv").targets == [0, 2]
    assert ct.Images("test-*.parquet").targets == [0, 2]


def test_a_split_with_other_classes_has_its_own_numbers_unless_they_clash():
    in_classes("train", "ant", "bee", "cat")
    assert ct.Images(in_classes("test", "x", "y")).classes == ["x", "y"]
    assert ct.Images(in_classes("val", "ant", "cat", "dog")).targets == [0, 0, 2, 2, 3, 3]
    prep("train", "train.npy")
    with pytest.raises(ValueError, match=r"unlike in .*train\.npy.*recipe="):
        prep("val", "val.npy")
    assert prep("val", "val.npy", recipe="train.npy").targets == [0, 0, 2, 2, 3, 3]


def test_other_ways_to_name_a_split():
    in_classes("d/train", "ant", "bee", "cat")
    for name in ("val", "test1", "val_images"):
        assert ct.Images(in_classes(f"d/{name}", "ant", "cat")).targets == [0, 0, 2, 2]
    os.symlink("d/val", "link")
    assert ct.Images("link").targets == [0, 0, 2, 2]
    lines = "".join(f"{path}\n" for path in sorted(Path("d/val").resolve().rglob("*.png")))
    assert prep(None, list=write("lists/a.txt", lines.encode())).targets == [0, 0, 2, 2]
    for name, classes in (("train-0", "ab"), ("train-1", "c"), ("val-0", "ac")):
        write(f"{name}.tar", tar_bytes({f"{each}/1.png": flat_png() for each in classes}))
    assert ct.Images("val-0.tar").targets == [0, 2]


def test_a_table_of_numbers_follows_the_numbered_folders_of_the_training_set():
    in_classes("train", 1, 2, 3)
    make("a.png", "b.png", root="val")
    assert ct.Images("val", labels=write("val.csv", b"a,1\nb,3")).targets == [0, 2]


def test_a_split_follows_the_shards_of_a_training_set():
    for classes in ("bc", "a"):
        for part in range(2):
            prep(in_classes("d/train", *classes), f"train-{part}.npy", shard=(part, 2))
    assert prep(in_classes("d/val", *"abc"), "val.npy").classes == ["b", "c", "a"]


def test_a_packed_split_takes_a_recipes_word_for_the_order():
    for split in ("train", "val"):
        shutil.make_archive(split, "zip", "d", in_classes(f"d/{split}", *range(12))[2:])
    train = prep("train.zip", "a.npy", class_order="name")
    assert prep("val.zip", "b.npy", recipe=train).targets == train.targets


def test_an_empty_folder_keeps_its_number_and_one_with_other_files_takes_none():
    make("ant/1.png", "annotations/1.xml", "bee/", "cat/2.png", root="in")
    assert (ct.Images("in").classes, ct.Images("in").targets) == (["ant", "bee", "cat"], [0, 2])


@pytest.mark.parametrize("output", ["train.npy", "train"])
def test_classes_keep_their_numbers_when_others_come_and_go(output):
    def classes(**options):
        made = prep("in", f"out/{output}", **options)
        return made["classes"] if isinstance(made, dict) else made.classes

    in_classes("in", "bee", "cat")
    assert classes() == ["bee", "cat"]
    in_classes("in", "ant")
    assert classes() == ["bee", "cat", "ant"]
    shutil.rmtree("in/bee")
    assert classes() == ["bee", "cat", "ant"]
    assert classes(overwrite=True) == ["ant", "cat"]


def test_a_split_follows_the_prepared_training_set_beside_its_output():
    in_classes("data/train", "bee", "cat")
    in_classes("data/val", "bee", "cat")
    prep("data/train", "train.npy")
    prep("data/val", "val.npy")
    in_classes("data/train", "ant", "dog")
    in_classes("data/val", "dog")
    assert prep("data/train", "train.npy").classes == ["bee", "cat", "ant", "dog"]
    for output in ("val.npy", "other name.npy"):
        assert prep("data/val", output).targets == [0, 0, 1, 1, 3, 3]
    prep("data/train", "train.npy", overwrite=True)
    with pytest.raises(ValueError, match=r"unlike in .*train\.npy"):
        prep("data/val", "val.npy")
    assert prep("data/val", "val.npy", overwrite=True).targets == [1, 1, 2, 2, 3, 3]


def test_unicodes_two_forms_are_one_class():
    assert ct.Images(in_classes("mac", NFD, "f")).classes == ["f", NFC]
    assert ct.Images(in_classes("both", NFD, NFC, "f")).targets == [1, 1, 0, 0, 1, 1]


def test_numbered_folders_are_refused_where_the_two_orders_differ():
    assert ct.Images(in_classes("few", *range(1, 10))).targets[-1] == 8
    assert_refused(in_classes("in", *range(12)), "class_order='number'", "class_order='name'")
    assert "--class-order number" in calotype("prep", "in", "-o", "a.npy", status=2).stderr
    for order, label in (("number", 2), ("name", 4)):
        images = ct.Loader("in", None, class_order=order).dataset
        assert images.labels[images.paths.index("in/2/0.png")] == label
    # The dataset has settled it.
    assert (
        prep("in", class_order="name").classes == prep("in").classes == sorted(map(str, range(12)))
    )


@pytest.mark.parametrize("kind", [None, "zip", "tar"])
def test_a_datasets_root_is_refused(kind):
    in_classes("root/train", "a", "b")
    in_classes("root/val", "a", "b")
    source = packed("root", kind) if kind else "root"
    assert_refused(source, "splits", f"{source}/{'root/' if kind else ''}train")
    assert ct.Images(source, classes=["train", "val"]).targets == [0] * 4 + [1] * 4
    assert ct.Images(source, classes=[]).targets == [-1] * 8
    # A folder of images keeps the tree, and needs no classes.
    assert prep(source, "small")["classes"] == []


def test_a_training_set_beside_a_split_of_any_name_is_refused():
    in_classes("root/train", "a", "b")
    in_classes("root/gallery", "a", "b")
    assert_refused("root", "root/train")


@pytest.mark.parametrize(
    "classes", [("bus", "train"), ("invalid", "valid"), ("test_negative", "test_positive")]
)
def test_classes_may_be_named_like_a_split(classes):
    assert ct.Images(in_classes("in", *classes)).classes == list(classes)


def test_one_folder_is_a_class_unless_its_name_says_nothing():
    assert ct.Images(make("cat/1.png", "cat/2.png", "cat/young/3.png", root="a")).classes == ["cat"]
    assert ct.Images(make("n01/images/1.png", root="b")).classes == ["n01"]
    assert ct.Images(make("images/1.png", "notes.txt", root="c")).targets == [-1]
    assert ct.Images(
        shutil.make_archive("flat", "zip", ".", make("1.png", root="flat"))
    ).targets == [-1]


def test_a_flat_folder_is_not_cut_down_to_its_one_subfolder():
    make(*(f"{k}.png" for k in range(12)), "thumbnails/0.png", root="in")
    with pytest.raises(ValueError, match=r"most images .*classes="):
        ct.Images("in")
    assert len(ct.Images("in", classes=[])) == 13


def test_a_prepared_copy_inside_the_source_is_no_class():
    prep(in_classes("in", "cat", "dog"), "in/a small copy")
    for source in ("in", packed("in", "zip")):
        assert ct.Images(source).targets == [0, 0, 1, 1]
    for name in ("cat", "dog"):
        prep(f"in/{name}", f"each/{name}")
    assert ct.Images("each").targets == [0, 0, 1, 1]


def test_a_class_on_a_disk_that_is_not_mounted_keeps_its_number():
    os.symlink("/nowhere", in_classes("in", "ant", "cat") + "/bee")
    assert ct.Images("in").targets == [0, 0, 2, 2]


def test_given_classes():
    in_classes("in", "cat", "sea, bird")
    assert ct.Images("in", classes=["sea, bird", "dog", "Cat"]).targets == [2, 2, 0, 0]
    described = calotype("info", "in", "--classes", '"sea, bird",dog,cat', "--json").stdout
    assert json.loads(described)[0]["class_counts"] == [2, 0, 2]
    assert_refused("in", "'sea, bird' is not among", classes=["cat"])
    assert ct.Images(["in/cat/0.png"], labels=[1], classes=["a", "b"]).classes == ["a", "b"]
    files = ["in/cat/0.png"] * 2
    assert ct.Images(files, labels=[2, 3], classes=["ace", "king", "queen", "2"]).targets == [2, 3]
    assert_refused(in_classes("in", "Cat"), "only in case")


def table_of(cells, separator=";"):
    make(*(f"{k}.png" for k in range(len(cells))), root="flat")
    lines = [f"{k}.png{separator}{cell}" for k, cell in enumerate(cells)]
    return write("t.csv", "\n".join([f"file{separator}label", *lines]).encode())


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.000", "10.000", "1.0e+00", "2,000"], [1, 10, 1, 2]),
        (["+1", "0", "-1", "nan", ""], [1, 0, -1, -1, -1]),
        (["b", "nan", "", "#N/A", "a"], [1, -1, -1, -1, 0]),
        (["baseball", "bat", "baseball bat", "cat", "hot dog"] * 2, [0, 2, 1, 3, 4] * 2),
    ],
)
def test_cells(cells, labels):
    assert ct.Images("flat", labels=table_of(cells)).targets == labels


@pytest.mark.parametrize(
    ("cells", "words", "classes", "labels"),
    [
        (["+1", "-1", "1"], "'-1' on line 3", ["-1", "1"], [1, 0, 1]),
        (["0", "?", "1"], r"'\?' on line 3", ["0", "1"], [0, -1, 1]),
        (["0", "#DIV/0!", "1"], "'#DIV/0!' on line 3", ["0", "1", "#DIV/0!"], [0, 2, 1]),
        (["cat", "Cat", "dog"], "'Cat' on line 3", ["dog", "cat"], [1, 1, 0]),
        (["cat", "cat."], "'cat.' on line 3", ["cat", "cat."], [0, 1]),
        (["2", "1,0"], "'1,0' on line 3", ["2", "1,0"], [0, 1]),
        (["a", "A", "b"], "'A' on line 3", ["A", "a", "b"], [1, 0, 2]),
        (["EU", "NA", "AS"], "'NA' on line 3", ["AS", "EU", "NA"], [1, 2, 0]),
        (["999", "1.000"], "'1.000' on line 3", ["999", "1.000"], [0, 1]),
        (["rust", "scab", "rust scab"], "columns=", ["rust", "scab", "rust scab"], [0, 1, 2]),
        (["0.25", "0.5", "1"], "columns=", ["0.25", "0.5", "1"], [0, 1, 2]),
        (["a dog on grass", "two cats asleep", "one red old bus"], "columns=", [], [-1] * 3),
    ],
)
def test_doubtful_cells_are_refused_until_classes_settles_them(cells, words, classes, labels):
    table = table_of(cells)
    assert_refused("flat", words, "t.csv", "classes=", labels=table)
    assert ct.Images("flat", labels=table, classes=classes).targets == labels
    pq.write_table(pa.table({"image": [flat_png()] * len(cells), "label": cells}), "t.parquet")
    assert_refused("t.parquet", words.removesuffix(" on line 3"), "t.parquet")
    assert ct.Images("t.parquet", classes=classes).targets == labels


def test_a_label_may_end_in_a_number():
    make("1.png", "2.png", "3.png", root="flat")
    table = write("t.txt", b"1 Cessna 172\n2 DC-3\n3 Boeing 747 long\n")
    assert ct.Images("flat", labels=table).classes == ["Boeing 747 long", "Cessna 172", "DC-3"]


def test_a_mask_beside_its_image_is_no_image_packed_or_not():
    files = {f"a/{name}": flat_png() for name in ("0.jpg", "0.seg.png", "0.1.jpg", "1.seg.png")}
    for source in (
        write("s.tar", tar_bytes(files)),
        write("s.zip", zip_bytes(files)),
        unpack("s", files),
    ):
        assert [Path(path).name for path in ct.Images(source).paths] == [
            "0.1.jpg",
            "0.jpg",
            "1.seg.png",
        ]
    files = {"0.depth.png": flat_png(), "0.rgb.jpg": flat_png(), "0.cls": b"1"}
    assert ct.Images(write("t.tar", tar_bytes(files))).paths == ["t.tar/0.rgb.jpg"]


def test_a_list_of_labels():
    files = [write(f"{k}.png", flat_png()) for k in range(3)]
    for gap in (np.nan, "", None):
        assert ct.Images(files, labels=["b", gap, "a"]).targets == [1, -1, 0]
    assert ct.Images(files, labels=[3, np.nan, 0]).targets == [3, -1, 0]
    for labels in ([1, -1, 1], ["cat", "Cat", "dog"], ["1", "2", "10"]):
        with pytest.raises(ValueError, match="class"):
            ct.Images(files, labels=labels)
    assert ct.Images(files, labels=[1, -1, 1], classes=[-1, 1]).targets == [1, 0, 1]


def test_a_table_must_fit_most_of_its_lines_or_most_of_the_files():
    make(*(f"{k}.png" for k in range(13)), root="flat")
    lines = [f"img_{k}.png,{k % 2}" for k in range(1, 13)]
    Path("t.csv").write_text("\n".join(["0.png,0", *lines]))
    assert_refused("flat", "only 1 of the 13", "img_1.png", labels="t.csv")
    assert len(ct.Images("flat/0.png", labels="t.csv")) == 1
    Path("t.csv").write_text("0.png,0\n5.png,1")
    assert ct.Images("flat", labels="t.csv").targets == [0, 1]


@pytest.mark.parametrize(
    "sample",
    [
        ("cam.{}.jpg", "cam.{}.cls"),
        ("{}.input.jpg", "{}.output.cls"),
        ("{}.jpg", "{}.cls2"),
        ("train/{}.jpg", "train/{}.cls"),
    ],
)
def test_a_shards_labels_packed_or_not(sample):
    files = {}
    for k, label in enumerate([2, 0, 1]):
        files |= {sample[0].format(k): flat_png(k), sample[1].format(k): b"%d" % label}
    for source in (write("s.tar", tar_bytes(files)), unpack("s", files)):
        assert ct.Images(source).targets == [2, 0, 1]


@pytest.mark.parametrize("key", ["train/{}", "{}"])
def test_a_shard_with_labels_in_json_points_to_columns(key):
    files = {}
    for k in range(3):
        files |= {f"{key.format(k)}.{end}": flat_png(k) for end in ("jpg", "seg.png")}
        files[f"{key.format(k)}.json"] = b'{"label": %d}' % k
    assert_refused(write("s.tar", tar_bytes(files)), "columns='json'", "s.tar")
    assert ct.Loader("s.tar", None, columns="json").dataset.targets[2] == {"label": 2}
    assert [Path(path).name for path in ct.Images("s.tar", classes=[]).paths] == [
        "0.jpg",
        "1.jpg",
        "2.jpg",
    ]


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_zip_from_japanese_windows(separator):
    # The second byte of the first three is a backslash's.
    classes = sorted(["表", "ソ", "能", "猫", "犬"])
    with zipfile.ZipFile("j.zip", "w") as archive:
        for k in range(5):
            member = zipfile.ZipInfo(f"#{k}{separator}1.png")
            member.create_system = 0
            archive.writestr(member, flat_png())
    data = Path("j.zip").read_bytes()
    for k, name in enumerate(classes):
        data = data.replace(f"#{k}{separator}1".encode(), f"{name}{separator}1".encode("cp932"))
    assert_refused(write("j.zip", data), "encoding=", "j.zip")
    assert ct.Loader("j.zip", None, encoding="cp932").classes == classes


def test_a_code_page_is_asked_for_only_where_the_text_matters():
    make("a.png", "é.png", root="flat")
    write("t.csv", "Données\nfile,label,note\na,x,été\n".encode("cp1252"))
    assert ct.Images("flat", labels="t.csv").classes == ["x"]
    for text in ("a,café\n", "a,x\né,café\n"):
        assert_refused("flat", "encoding=", "t.csv", labels=write("t.csv", text.encode("cp1252")))
        assert "café" in ct.Images("flat", labels="t.csv", encoding="latin-1").classes
    write("list.txt", "flat/é.png".encode("cp1252"))
    assert "--encoding" in calotype("prep", "--list", "list.txt", "-o", "a.npy", status=2).stderr
    assert prep(None, list="list.txt", encoding="cp1252").paths == ["./flat/é.png"]
    # Only a file's own name, which is no label.
    data = zip_bytes({"a/X.png": flat_png(), "b/1.png": flat_png()}).replace(b"/X.", b"/\x82.")
    assert ct.Images(write("z.zip", data)).targets == [0, 1]


WNIDS = ["n01440764", "n01443537", "n02102040"]


def test_imagenet_and_imagenette():
    inner = {f"{wnid}.tar": tar_bytes({f"{wnid}_1.JPEG": flat_png()}) for wnid in WNIDS}
    assert ct.Images(write("ILSVRC2012_img_train.tar", tar_bytes(inner))).classes == WNIDS
    make(
        *(f"train/{wnid}/{wnid}_1.JPEG" for wnid in WNIDS),
        "val/ILSVRC2012_val_1.JPEG",
        root="CLS-LOC",
    )
    write(
        "LOC_val_solution.csv", b"ImageId,PredictionString\nILSVRC2012_val_1,n02102040 1 2 3 4 \n"
    )
    assert ct.Images("CLS-LOC/val", labels="LOC_val_solution.csv").targets == [2]
    in_classes("imagenette2/train", *WNIDS)
    in_classes("imagenette2/val", *WNIDS)
    write("imagenette2/noisy_imagenette.csv", b"path,noisy_labels_0,is_valid\n")
    assert prep(packed("imagenette2", "gztar") + "/imagenette2/val").targets == [0, 0, 1, 1, 2, 2]


def test_tiny_imagenet():
    for wnid in WNIDS:
        make(f"train/{wnid}/images/{wnid}_0.JPEG", f"train/{wnid}/{wnid}_boxes.txt", root="tiny")
    make("val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG", root="tiny")
    table = write(
        "tiny/val/val_annotations.txt",
        b"val_0.JPEG\tn02102040\t0\t32\t44\t62\nval_1.JPEG\tn01440764\t5\t3\t9\t9\n",
    )
    assert ct.Images("tiny/train").classes == WNIDS
    assert ct.Images("tiny/val").classes == ct.Images("tiny/test").classes == []
    for source in ("tiny/val", "tiny/val/images"):
        assert ct.Images(source, labels=table, label_column=2).targets == [2, 0]


def test_cub_and_food_101():
    birds = ["001.Black_footed_Albatross", "002.Laysan_Albatross", "010.Red_winged_Blackbird"]
    in_classes("CUB_200_2011/images", *birds)
    make("images.txt", "parts/parts.txt", "attributes/certainties.txt", root="CUB_200_2011")
    assert ct.Images("CUB_200_2011").classes == ct.Images("CUB_200_2011/images").classes == birds
    in_classes("food-101/images", "apple_pie", "hot_dog")
    make("meta/train.txt", "meta/test.txt", "README.txt", root="food-101")
    assert prep(packed("food-101", "gztar")).classes == ["apple_pie", "hot_dog"]


def test_oxford_pets():
    names = ["Abyssinian_1", "Abyssinian_2", "yorkshire_terrier_1"]
    make(
        *(f"images/{x}.jpg" for x in names),
        *(f"annotations/trimaps/{x}.png" for x in names),
        root="pets",
    )
    lines = ["#Image CLASS-ID SPECIES BREED ID", "#ID: 1:37 Class ids"]
    lines += [f"{name} {1 if name[0] == 'A' else 37} 1 1" for name in names]
    table = write("pets/annotations/list.txt", "\n".join(lines).encode())
    assert ct.Images("pets/images", labels=table, label_column=2).targets == [1, 1, 37]
    assert_refused("pets", "pets/images")


def test_pascal_voc_and_cityscapes():
    make(
        "JPEGImages/2007_1.jpg",
        "SegmentationClass/2007_1.png",
        "Annotations/2007_1.xml",
        root="VOC2012",
    )
    assert ct.Images("VOC2012/JPEGImages").targets == [-1]
    assert_refused("VOC2012", "VOC2012/JPEGImages")
    for split, city in (("train", "aachen"), ("train", "bonn"), ("val", "lindau")):
        make(f"leftImg8bit/{split}/{city}/{city}_0_19_leftImg8bit.png", root="city")
        make(f"gtFine/{split}/{city}/{city}_0_19_gtFine_labelIds.png", root="city")
    for split, count in (("/train", 2), ("/val", 1), ("", 3)):
        ((_, masks),) = ct.Loader(f"city/leftImg8bit{split}", None, masks=f"city/gtFine{split}")
        assert len(masks) == count
    assert_refused("city", "splits")


def test_two_kaggle_competitions():
    # Dog Breed Identification: one zip, with a table of ids.
    files = {f"train/{name}.jpg": flat_png() for name in ("000bec18", "001513df", "1e5")}
    files |= {"test/000621fb.jpg": flat_png()}
    files["labels.csv"] = b"id,breed\n000bec18,boston_bull\n001513df,dingo\n1e5,dingo\n"
    write("dogs.zip", zip_bytes(files))
    for source in ("dogs.zip", "dogs.zip/train"):
        assert ct.Images(source, labels="dogs.zip/labels.csv").targets == [0, 1, 1]
    assert ct.Images("dogs.zip/test").targets == [-1]
    # State Farm: class folders for training, beside a flat test folder.
    in_classes("farm/imgs/train", *(f"c{k}" for k in range(10)))
    make("imgs/test/img_1.jpg", "sample_submission.csv", root="farm")
    assert names_of(ct.Images("farm/imgs/train"))[-1] == "c9"
    assert ct.Images("farm/imgs/test").targets == [-1]
    assert_refused("farm", "farm/imgs/train")
