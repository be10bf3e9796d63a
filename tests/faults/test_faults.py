"""The short form of the fault run, and proof that its checker can fail."""

from dataclasses import replace

import pytest
from redis.crc import key_slot

from tests.faults.checker import LateLabels, Promises, misdirected, violations
from tests.faults.run import MODELS, Size, fault_run
from tests.faults.traffic import IDS_REUSED

SHORT = Size(
    echoes=12_000,
    updates=120,
    label_rounds=40,
    worker_kills=2,
    worker_stops=1,
    redis_kills=1,
    seconds_per_fault=0.5,
    decision_bytes=60_000,
)


@pytest.mark.parametrize("backend", ["sqlite", "redis", "cluster"])
def test_nothing_is_lost_doubled_or_reordered(tmp_path, backend):
    promises, late, broken = fault_run(tmp_path, backend, SHORT)
    assert broken == [] and len(late.meant) == IDS_REUSED * SHORT.label_rounds // 2
    assert sum(len(made.accepted) for made in promises.values()) > 0.75 * SHORT.echoes
    assert sum(len(made.updates) for made in promises.values()) == SHORT.updates


def test_a_commit_in_two_steps_is_caught(tmp_path):
    *_, broken = fault_run(
        tmp_path, "redis", replace(SHORT, echoes=4000, label_rounds=0), non_atomic=True
    )
    assert any(each.startswith("doubled") for each in broken)


def test_the_cluster_run_has_a_model_on_each_node():
    assert {key_slot(name.encode()) * 3 // 16384 for name in MODELS} == {0, 1, 2}


@pytest.mark.parametrize(
    ("decided", "samples", "expected"),
    [
        (["a/1", "a/2"], [("u", 4)], []),
        (["a/1", "a/2", "a/3"], [("u", 4)], []),
        (["a/1"], [("u", 4)], ["lost: a/2"]),
        (["a/1", "a/2", "a/1"], [("u", 4)], ["doubled: a/1"]),
        (["a/2", "a/1"], [("u", 4)], ["out of order: a/1"]),
        (["a/1", "a/2", "b/1"], [("u", 4)], ["never sent: b/1"]),
        (["a/1", "a/2"], [], ["applied 0 times: u"]),
        (["a/1", "a/2"], [("u", 3), ("u", 4)], ["applied 2 times: u"]),
        (["a/1", "a/2"], [("u", 3)], ["acknowledged as 4 but applied as 3: u"]),
    ],
)
def test_the_checker_names_each_kind_of_violation(decided, samples, expected):
    assert violations(Promises(["a/1", "a/2"], ["a/3"], {"u": 4}), decided, samples) == expected


def test_the_checker_names_labels_that_went_astray():
    assert misdirected(LateLabels({"new": "a"}), [("new", "a")]) == []
    assert misdirected(LateLabels({"new": "a"}, ["gone"]), [("old", "a")]) == [
        "label reported missing: gone",
        "label reached a wrong echo: old",
        "label learned 0 times: new",
    ]
