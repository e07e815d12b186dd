"""Classifies photos with a pretrained ResNet-18, from Calotype's input and from timm's own.

python examples/classify_photos.py PHOTO...
"""

import argparse

import timm
import torch
from PIL import Image, ImageOps

import calotype as ct


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+")
    photos = parser.parse_args().photos

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    ours = ct.load_batch(
        photos,
        config["input_size"][-1],
        preset="torchvision",
        filter="pil-" + config["interpolation"],
        crop_pct=config["crop_pct"],
        mean=config["mean"],
        std=config["std"],
    )

    transform = timm.data.create_transform(**config)
    upright = (ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos)
    theirs = torch.stack([transform(image) for image in upright])

    with torch.inference_mode():
        our_classes, their_classes = (
            model(torch.from_numpy(ours)).argmax(1),
            model(theirs).argmax(1),
        )
    names = timm.data.ImageNetInfo()
    for photo, number in zip(photos, our_classes.tolist(), strict=True):
        print(f"{photo}: {names.index_to_description(number)}")
    same = int((our_classes == their_classes).sum())
    difference = abs(ours - theirs.numpy()).max()
    print(f"{same} of {len(photos)} as with timm's own input, which differs by {difference:g}")
    return 0 if same == len(photos) else 1


if __name__ == "__main__":
    raise SystemExit(main())
