"""Runs a generator written in Python: python_generator.py FILE IMPORTS ARGUMENT...

The arguments are those of Halide's generator programs. IMPORTS is empty, or names a file that gets
a list of the modules that FILE imported.
"""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path

import halide  # type: ignore


def serialize_into(folder: str) -> None:
    """Halide writes no .hlpipe for a Python generator, so the pipeline is taken as it is built."""
    build = halide.Generator._build_pipeline

    def build_and_serialize(generator: object) -> None:
        halide.serialize_pipeline(build(generator), f"{folder}/calotype_pipeline.hlpipe")
        # The rest would compile it again.
        os._exit(0)

    halide.Generator._build_pipeline = build_and_serialize


def main(file: str, imports: str, *arguments: str) -> None:
    # Bytecode would hide an edit that keeps a module's size and second.
    sys.dont_write_bytecode, sys.pycache_prefix = True, "/nonexistent"
    sys.path[0] = str(Path(file).parent)
    sys.argv = [file, *arguments]
    known = set(sys.modules)
    # It is called below, whether or not the file calls it.
    generate, halide.main = halide.main, lambda: None
    try:
        names = runpy.run_path(file, run_name="__main__")  # noqa: F841 (keeps them alive)
        if "hlpipe" in arguments:
            serialize_into(arguments[arguments.index("-o") + 1])
        generate()
    except halide.HalideError as error:
        sys.exit(str(error))
    except Exception as error:
        if str(error).startswith("Generator failed"):
            sys.exit(1)  # Halide has printed why.
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if "runpy" not in frame.filename][1:]
        sys.exit("".join(traceback.format_list(own) + traceback.format_exception_only(error)))
    finally:
        if imports:
            added = (sys.modules[name] for name in sys.modules.keys() - known)
            files = {getattr(module, "__file__", None) for module in added}
            Path(imports).write_text(json.dumps(sorted(filter(None, files))))


if __name__ == "__main__":
    main(*sys.argv[1:])
