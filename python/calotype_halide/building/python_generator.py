"""Runs a generator written in Python: python_generator.py FILE IMPORTS ARGUMENT...

The arguments are those of Halide's generator programs. IMPORTS is empty, or names a file that gets
a list of the modules that FILE imported.
"""

import inspect
import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import halide  # type: ignore


def show_to_plugin() -> None:
    """Does for a Python generator what calotype_main() in plugin/plugin.cpp does."""
    build = halide.Generator._build_pipeline

    def build_and_show(generator: Any) -> object:
        pipeline = build(generator)
        pipeline.apply_autoscheduler(generator.target(), halide.AutoschedulerParams("Calotype"))
        return pipeline

    def list_parameters(generator: Any) -> None:
        members = inspect.getmembers(type(generator))
        names = [name for name, value in members if isinstance(value, halide.GeneratorParam)]
        Path(os.environ["CALOTYPE_PLUGIN_FOLDER"], "parameters.txt").write_text("\n".join(names))
        os._exit(0)

    halide.load_plugin(os.environ["CALOTYPE_PLUGIN_WRAPS"])
    halide.Generator._build_pipeline = build_and_show
    if os.environ["CALOTYPE_PLUGIN_STEPS"] == "parameters":
        halide.Generator._advance_to_io_created = list_parameters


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
        if "CALOTYPE_PLUGIN_WRAPS" in os.environ:
            show_to_plugin()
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
