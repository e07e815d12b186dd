"""`python -m calotype` runs the command, for when its folder is not on PATH."""

import os
import sys
from importlib import metadata

for file in metadata.files("calotype") or []:
    if file.name == "calotype":
        os.execv(str(file.locate()), ["calotype", *sys.argv[1:]])
sys.exit("calotype: the command was not installed with this package")
