import pytest

pytest.register_assert_rewrite("helpers")

from helpers import COMMAND, ROOT  # noqa: E402


def pytest_collection_modifyitems(config, items):
    groups = {"autoschedulers", "long", "packages", "ray", "targets", "torch"}
    for item in items:
        for group in groups.intersection(mark.name for mark in item.iter_markers()):
            if group not in config.option.markexpr:
                item.add_marker(pytest.mark.skip(reason=f"`scripts/test {group}` runs it"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    # The developer's own profile must not decide what `auto` does here.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("POCL_CACHE_DIR", str(COMMAND.parents[1] / "tests/pocl"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/python"))
    monkeypatch.chdir(tmp_path)
