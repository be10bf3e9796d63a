"""Collecting the service's decisions, and holding them against the library's."""

import numpy as np


def collect(source, name, ids, after=None):
    """The stream's decision for each of `ids`, in that order, as rows with their `version`."""
    wanted, found = set(ids), {}
    for batch in source.decisions(name, after, idle_seconds=60):
        for row in batch.rows():
            assert row["id"] not in found, f"{row['id']} was decided twice"
            if row["id"] in wanted:
                found[row["id"]] = row | {"version": batch.version}
        if len(found) == len(wanted):
            return [found[each] for each in ids]
    raise AssertionError(f"{len(wanted) - len(found)} of {len(wanted)} echoes got no decision")


def assert_same(rows, expected):
    """`rows` from the service say what the library's `expected` decisions say."""
    assert len(rows) == len(expected)
    labels = [None if no else x for x, no in zip(expected.nearest, expected.rejected, strict=True)]
    assert [row["label"] for row in rows] == labels
    for column in ("nearest", "rejected", "reason", "track_nearest", "track_state", "top_labels"):
        if (values := getattr(expected, column)) is not None:
            assert [row.get(column) for row in rows] == values.tolist(), column
    for column in (
        "probability",
        "score",
        "p_value",
        "aspect",
        "snr_db",
        "track_probability",
        "track_score",
        "track_aspect",
        "top_probabilities",
        "top_scores",
    ):
        if (values := getattr(expected, column)) is not None:
            got = np.array([row.get(column) for row in rows], float)
            np.testing.assert_allclose(got, values, rtol=0, atol=1e-4, err_msg=column)
