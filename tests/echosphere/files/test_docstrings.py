import doctest

import pytest

from echosphere.files import batch, options, reader, writer


@pytest.mark.parametrize("module", [batch, options, reader, writer])
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
