"""The entry point: `generate ARGUMENT...`, or `compare` or `load`, which answer requests."""

import importlib.util
import os
import sys


def main(job: str, *arguments: str) -> int:
    if job == "generate":
        from calotype_halide.generating.generate import main as generate

        return generate(arguments)
    # OpenBLAS would start threads, and a process with threads must not fork.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from calotype_halide.service import serve

    def start(**request: object) -> object:
        from calotype_halide.building.toolchain import halide_folder

        # NumPy comes with Halide, whose absence has the better message.
        halide_folder()
        module, name = {"compare": ("comparing.session", "Session")}.get(job, ("loading", "Job"))
        return getattr(importlib.import_module(f"calotype_halide.{module}"), name)(**request)

    serve(start)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
