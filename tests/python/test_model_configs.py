"""A model's own config as the recipe."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import calotype, encode, noise, write
from PIL import Image

import calotype as ct

# Slack of 3 modulo 4 among them, where the two libraries' crops differ.
SIDES = [(301, 217), (130, 333), (259, 256), (90, 61)]
PICTURES = [Image.fromarray(noise(*sides, 3, seed=k)) for k, sides in enumerate(SIDES)]
RESNET = {
    "crop_pct": 0.875,
    "do_normalize": True,
    "do_resize": True,
    "feature_extractor_type": "ConvNextFeatureExtractor",
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
    "resample": 3,
    "size": 224,
}


def test_a_config_is_a_file_a_folder_or_a_dict_and_its_recipe_is_stored():
    write("a.png", encode(PICTURES[2]))
    write("model/preprocessor_config.json", json.dumps(RESNET, indent=2).encode("utf-16"))
    calotype("prep", "a.png", "-o", "a.npy", "--recipe", "model/preprocessor_config.json")
    dataset = ct.Dataset("a.npy")
    cropped = np.asarray(PICTURES[2])[16:240, 17:241]
    expected = ((cropped / 255 - RESNET["image_mean"]) / RESNET["image_std"]).transpose(2, 0, 1)
    np.testing.assert_allclose(dataset[0][0], expected, 0, 1e-6)
    for recipe in ("model", RESNET, {"image_processor": RESNET}, dataset, dataset.recipe, "a.npy"):
        np.testing.assert_array_equal(ct.load("a.png", recipe=recipe), dataset[0][0])
    np.testing.assert_array_equal(
        ct.load("a.png", recipe=RESNET, dtype="u8", layout="hwc"), cropped
    )


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"image_processor_type": "DINOv3ViTImageProcessorFast"}, "DINOv3ViTImageProcessorFast"),
        ({"image_processor_type": "EfficientNetImageProcessor"}, "EfficientNetImageProcessor"),
        (RESNET | {"do_pad": True}, "do_pad"),
        (RESNET | {"do_resize": False}, "do_resize"),
        (RESNET | {"size": {"shortest_edge": 800, "longest_edge": 1333}}, "longest_edge"),
        (RESNET | {"resample": 9}, "resample"),
        ({"image_processor_type": "CLIPImageProcessor", "do_center_crop": False}, "do_center_crop"),
        ({"image_mean": 0.5}, "image_processor_type"),
        ({"pretrained_cfg": {"interpolation": "random"}}, "interpolation"),
        ({"pretrained_cfg": {"input_size": [13, 224, 224]}}, "input_size"),
        ({"architectures": ["ViTModel"]}, "preprocessor_config.json"),
    ],
)
def test_what_is_not_reproduced_is_refused_by_name(config, named):
    Path("config.json").write_text(json.dumps(config))
    with pytest.raises(ct.BadDataError, match=f"config.json: .*{named}"):
        ct.load(PICTURES[0], recipe="config.json")


@pytest.mark.torch
def test_every_preprocessing_among_timms_models_matches():
    import timm

    keys = ("input_size", "interpolation", "crop_pct", "crop_mode", "mean", "std")
    configs = {}
    for name in timm.list_pretrained():
        config = timm.get_pretrained_cfg(name).to_dict()
        configs[repr([config[key] for key in keys])] = config
    assert len(configs) > 100
    assert {config["crop_mode"] for config in configs.values()} >= {"center", "squash", "border"}
    for k, config in enumerate(configs.values()):
        transform = timm.data.create_transform(**timm.data.resolve_data_config({}, config))
        for picture in (PICTURES[k % 2], PICTURES[2 + k % 2]):
            theirs = transform(picture if config["input_size"][0] == 3 else picture.convert("L"))
            ours = ct.load(picture, recipe={"pretrained_cfg": config})
            assert np.array_equal(ours, theirs), {key: config[key] for key in keys}


FAMILIES = [
    "ViT",
    "CLIP",
    "Bit",
    "Siglip",
    "Blip",
    "DeiT",
    "Beit",
    "MobileNetV1",
    "MobileNetV2",
    "ConvNext",
    "PoolFormer",
    "Levit",
]
CHANGES = [
    {},
    {"do_center_crop": None, "do_normalize": None, "size": [50, 50], "crop_pct": None},
    {"resample": None},
    {"size": 100, "crop_size": 90, "resample": 1, "image_mean": 0.3},
    {
        "size": {"shortest_edge": 70},
        "crop_size": {"height": 70, "width": 70},
        "do_center_crop": True,
    },
    {"size": {"height": 60, "width": 81}, "crop_size": [67, 70], "do_center_crop": True},
    {"size": [64, 64], "do_normalize": False, "rescale_factor": 1 / 127.5, "resample": 0},
    {"do_rescale": False, "do_convert_rgb": True, "use_square_size": True},
]


@pytest.mark.torch
@pytest.mark.parametrize("family", FAMILIES)
def test_a_processor_matches_transformers(family):
    import transformers

    matched = 0
    for changes in CHANGES:
        config = changes | {"image_processor_type": f"{family}ImageProcessor"}
        processor = getattr(transformers, f"{family}ImageProcessorPil").from_dict(config)
        pictures = PICTURES + [Image.fromarray(noise(70, 50, 4))] * bool(processor.do_convert_rgb)
        try:
            theirs = [processor(picture)["pixel_values"][0] for picture in pictures]
        except (ValueError, AttributeError):
            with pytest.raises(ct.BadDataError):
                ct.load(PICTURES[0], recipe=config)
            continue
        if len({each.shape for each in theirs}) > 1:
            with pytest.raises(ct.BadDataError, match="another size"):
                ct.load(PICTURES[0], recipe=config)
            continue
        for recipe in (config, processor):
            assert np.array_equal(
                ct.load_batch(list(map(encode, pictures)), recipe=recipe), theirs
            ), changes
        matched += 1
    assert matched >= 4
