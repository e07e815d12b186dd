"""Fine-tunes a pretrained ResNet-18 on a folder with a subfolder of photos for each class.

python examples/train.py FOLDER
python examples/train.py FOLDER --torchvision   # the same with torchvision's loader, to compare
torchrun --nproc-per-node 2 examples/train.py FOLDER --checkpoint run.pt   # run it again to resume
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import timm
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Subset
from torchvision import transforms as T
from torchvision.datasets import ImageFolder

import calotype as ct

NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def make_loaders(images: ct.Images, options: argparse.Namespace) -> tuple[Any, Any]:
    size = options.size
    augment = T.Compose(
        [T.RandomResizedCrop(size, (0.3, 1)), T.RandomHorizontalFlip(), T.ToTensor(), NORMALIZE]
    )
    plain = T.Compose([T.Resize(size * 8 // 7), T.CenterCrop(size), T.ToTensor(), NORMALIZE])
    train, val = images.split(0.2)
    if not options.torchvision:
        return (
            ct.Loader(train, augment, 32, shuffle=True, drop_last=True, seed=options.seed),
            ct.Loader(val, plain, 32, rank=0, world_size=1),
        )

    def same_files(part: ct.Images, transform: Any) -> Any:
        folder, wanted = ImageFolder(options.folder, transform), set(part.paths)
        return Subset(folder, [k for k, (path, _) in enumerate(folder.samples) if path in wanted])

    return (
        DataLoader(same_files(train, augment), 32, shuffle=True, drop_last=True, num_workers=2),
        DataLoader(same_files(val, plain), 32, num_workers=2),
    )


def accuracy(model: Any, loader: Any, device: str) -> float:
    model.eval()
    with torch.inference_mode():
        right = [model(images.to(device)).argmax(1).cpu() == labels for images, labels in loader]
    return float(torch.cat(right).float().mean())


def save(parts: dict[str, Any], path: Path) -> None:
    unfinished = path.with_name(path.name + ".new")
    torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
    unfinished.replace(path)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--seed", type=int, default=0)
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--torchvision", action="store_true", help="use its loader instead")
    either.add_argument("--checkpoint", type=Path, help="save every 10 batches, and resume")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    device = f"cuda:{os.getenv('LOCAL_RANK', '0')}" if torch.cuda.is_available() else "cpu"
    if "RANK" in os.environ:
        distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    is_first = os.getenv("RANK", "0") == "0"
    torch.manual_seed(options.seed)

    images = ct.Images(options.folder)
    train, val = make_loaders(images, options)
    model = timm.create_model("resnet18.a1_in1k", True, num_classes=len(images.classes)).to(device)
    network = nn.parallel.DistributedDataParallel(model) if "RANK" in os.environ else model
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
    parts = {"model": model, "optimizer": optimizer, "loader": train}
    if options.checkpoint and options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)

    for epoch in range(0 if options.torchvision else train.epoch, options.epochs):
        start = time.perf_counter()
        model.train()
        for step, (batch, labels) in enumerate(train, 1):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch.to(device)), labels.to(device)).backward()
            optimizer.step()
            if options.checkpoint and is_first and step % 10 == 0:
                save(parts, options.checkpoint)
        if is_first:
            share = accuracy(model, val, device)
            print(f"epoch {epoch}: {share:.1%} right, {time.perf_counter() - start:.1f} s")
            if options.checkpoint:
                save(parts, options.checkpoint)
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
