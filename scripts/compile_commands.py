"""Reads how the build compiles each file."""

import json
import re
from pathlib import Path


def flags_by_file(build: Path) -> dict[Path, str]:
    """The compiler and its flags, as they would be without unity files and precompiled headers."""
    found: dict[Path, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        is_unity = source.parent.name == "Unity"
        members = re.findall(r'#include "(.+)"', source.read_text()) if is_unity else [source]
        flags = re.sub(r" -Winvalid-pch -include \S+| -o .*", "", entry["command"])
        for member in members:
            found.setdefault(Path(member).resolve(), flags)
    return found
