import pytest

pytest.register_assert_rewrite("helpers")

from helpers import COMMAND, ROOT  # noqa: E402


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    # The developer's own profile must not decide what `auto` does here.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("POCL_CACHE_DIR", str(COMMAND.parents[1] / "tests/pocl"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "build/python"))
    monkeypatch.chdir(tmp_path)
