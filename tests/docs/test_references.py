"""The reference pages name all that the command and the Python package offer."""

import inspect
import re

import pytest
from helpers import calotype
from pages import read

import calotype as ct
from calotype._options import PREP_OPTIONS


def missing_from(text, names):
    """The names with no entry: no heading, first cell of a row, start of an item, or signature."""
    starts = re.findall(r"^(?:#+ .*|\| [^|]*|(?:- )?(?:`[^`]+`(?:,| and| or)? )+)", text, re.M)
    code = re.findall("`+([^`]+)`+", " ".join(starts)) + re.findall(
        r"^(?:#+ |ct\.)[\w.]+", text, re.M
    )
    return sorted(set(names) - set(re.findall(r"[\w-]+", " ".join(code))))


def test_every_option_of_the_command_is_in_its_section():
    page = read("docs/reference/command.md")
    sections = re.split("^## ", page, flags=re.M)
    (shared,) = (section for section in sections if section.startswith("Shared options"))
    subcommands = re.findall(r"^  (\w+) ", calotype("--help").stdout, re.M)
    assert "prep" in subcommands
    sections.append(f"generate\n{read('docs/reference/generate.md')}")
    for subcommand in subcommands:
        (section,) = (each for each in sections if re.match(rf".*\b{subcommand}\b", each))
        flags = re.findall(r"--[\w-]+", calotype(subcommand, "--help").stdout)
        assert missing_from(shared + section, flags) == ["--help"]


def test_every_python_name_is_there():
    names = [*({*ct.__all__} - {"Loader", "transforms"}), *PREP_OPTIONS]
    for kind in (ct.Dataset, ct.Batches, ct.Comparison, ct.Tensor):
        names += [name for name in dir(kind) if not name.startswith("_")]
    assert missing_from(read("docs/reference/python.md"), names) == []


def test_every_name_of_the_loader_is_there():
    names = ["Loader", *ct.transforms.__all__]
    for kind in (ct.Loader, ct.Images):
        names += [name for name in dir(kind) if not name.startswith("_")]
    assert missing_from(read("docs/reference/loader.md"), names) == []


FUNCTIONS = {name: getattr(ct, name) for name in [*ct.__all__, "open", "compile"]}
FUNCTIONS = {name: each for name, each in FUNCTIONS.items() if inspect.isfunction(each)}
FUNCTIONS |= {"Dataset": ct.Dataset.__init__, "Dataset.batches": ct.Dataset.batches}
FUNCTIONS |= {"Loader": ct.Loader.__init__, "Images": ct.Images.__init__}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_python_function_has_its_arguments_and_defaults(name):
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(FUNCTIONS[name]).parameters.values()
        if parameter.name != "self"
    ]
    signature = f"ct.{name}{inspect.Signature(parameters)}".replace("'", '"')
    pages = read("docs/reference/python.md") + read("docs/reference/loader.md")
    assert signature in " ".join(pages.split())


def test_help_gives_the_values_and_the_default_of_each_option():
    text = " ".join(ct.prep.__doc__.split())
    assert [name for name in PREP_OPTIONS if name not in text] == []
    assert "pil-hamming, pil-bicubic, pil-lanczos [linear]" in text
    assert "--" not in text
