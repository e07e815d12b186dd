import signal

import pytest

pytest.register_assert_rewrite("helpers")

from helpers import COMMAND, ROOT  # noqa: E402

# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would too.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    groups = {"autoschedulers", "frameworks", "long", "packages", "ray", "targets", "torch"}
    for item in items:
        for group in groups.intersection(mark.name for mark in item.iter_markers()):
            if group not in config.option.markexpr:
                item.add_marker(pytest.mark.skip(reason=f"`scripts/test {group}` runs it"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(request, tmp_path, tmp_path_factory, monkeypatch):
    # The developer's own profile must not decide what `auto` does here.
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("POCL_CACHE_DIR", str(COMMAND.parents[1] / "tests/pocl"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/python"))
    monkeypatch.chdir(tmp_path)
    if request.path.parent.name in ("docs", "own_generator", "released"):
        # Halide's runtime takes seconds to build, and is the same for every test.
        builds = COMMAND.parents[1] / "tests/builds"
        builds.mkdir(parents=True, exist_ok=True)
        (cache / "calotype").mkdir()
        (cache / "calotype/builds-1").symlink_to(builds)
