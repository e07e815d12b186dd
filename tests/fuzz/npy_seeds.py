"""Writes the fuzzer's first inputs into the folder that the argument names."""

import sys
from pathlib import Path

import numpy as np

TYPES = ["?", "u1", ">i2", "<f2", ">f8", "c16", "S3", ">U2", "M8[ns]", "O", "i2,f4"]

for number, dtype in enumerate(TYPES):
    for version, shape in enumerate([(), (2, 3), (2, 0, 1)], 1):
        with Path(sys.argv[1], f"seed-{number}-{version}").open("wb") as file:
            np.lib.format.write_array(file, np.ones(shape, dtype, order="F"), (version, 0))
