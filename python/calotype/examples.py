"""`python -m calotype.examples` writes the files that the manual's examples use into the working
folder: 100 drawn pictures in photos/, two generators, and three example scripts."""

import importlib.util
import runpy
import shutil
import sys
from pathlib import Path

#: The build fills this folder from examples/ and scripts/.
FILES = Path(__file__).with_name("_examples")
DRAWING = FILES / "make_samples.py"


def is_free(name: str) -> bool:
    if is_taken := Path(name).exists():
        print(f"{name} is already there, and stays as it is")
    return not is_taken


def main() -> None:
    if len(sys.argv) > 1:
        sys.exit(__doc__)
    for file in sorted(FILES.glob("*.*")):
        if file != DRAWING and is_free(file.name):
            shutil.copyfile(file, file.name)
            print(f"Wrote {file.name}")
    if is_free("photos"):
        if not importlib.util.find_spec("PIL"):
            sys.exit("Drawing the pictures needs Pillow; run: pip install pillow")
        runpy.run_path(str(DRAWING))["main"](Path("photos"))
        print("Wrote photos/")


if __name__ == "__main__":
    main()
