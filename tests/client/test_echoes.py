import numpy as np
import pytest

from echosphere_client.echoes import gather
from echosphere_client.errors import BadInput


def test_columns_as_matlab_and_hdf5_give_them():
    profiles = np.ones((2, 8))
    assert gather(profiles, labels=np.array([[1.0], [2.0]])).labels == [1, 2]
    assert gather(profiles, labels=np.array([b"a", "歼".encode()])).labels == ["a", "歼"]
    with pytest.raises(BadInput, match="UTF-8"):
        gather(profiles, labels=[b"a", b"\xff"])
