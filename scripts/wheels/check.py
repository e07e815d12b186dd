"""Refuses a wheel that is too large, or that auditwheel finds unfit for manylinux_2_28."""

import re
import subprocess
import sys
from pathlib import Path

MOST_BYTES = 30_000_000
NEWEST_GLIBC_MINOR = 28


def main(wheel: Path) -> None:
    report = " ".join(subprocess.check_output(["auditwheel", "show", wheel], text=True).split())
    tag = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', report)
    if not tag or int(tag[1]) > NEWEST_GLIBC_MINOR:
        sys.exit(f"{wheel.name} would not run on glibc 2.{NEWEST_GLIBC_MINOR}: {report}")
    if (size := wheel.stat().st_size) > MOST_BYTES:
        sys.exit(f"{wheel.name} has {size:,} bytes, and the limit is {MOST_BYTES:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
