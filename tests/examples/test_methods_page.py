import doctest
import re
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import pytest

from echosphere import clustering, covering, features, kernels, profiles, svdd, svm

PAGE = (Path(__file__).parents[2] / "docs" / "methods.md").read_text("utf-8")


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=["pipeline", "sphere"]
)
def test_the_pages_examples_hold(code):
    exec(code, {})


def test_the_page_names_every_method():
    names = [name for package in (svm, features, clustering, covering) for name in package.__all__]
    assert [name for name in names if not re.search(rf"`{name}\b", PAGE)] == []


@pytest.mark.parametrize(
    "package",
    [kernels, profiles, svdd, svm, features, clustering, covering],
    ids=lambda package: package.__name__,
)
def test_docstring_examples_hold(package):
    modules = iter_modules(package.__path__, f"{package.__name__}.")
    results = [doctest.testmod(import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
