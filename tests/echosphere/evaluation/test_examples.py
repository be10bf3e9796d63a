import doctest
from importlib import import_module
from pkgutil import walk_packages

from echosphere import evaluation


def test_the_docstrings_examples_run():
    modules = walk_packages(evaluation.__path__, "echosphere.evaluation.")
    results = [doctest.testmod(import_module(module.name)) for module in modules]
    assert sum(each.attempted for each in results) and not sum(each.failed for each in results)
