import numpy as np
import pytest

from echosphere_service.review.activity import Tick, summarize
from echosphere_service.review.drift import assess
from tests.support.console import KNOWN, RADAR, STRANGER, gauge, stream
from tests.support.servers import wait_until


def ticks(rates, echoes=200, start=0.0, calibration="measured"):
    return [
        Tick(start + at / 2, calibration, echoes, round(rate * echoes), echoes, 0.001, 0.002)
        for at, rate in enumerate(rates)
    ]


def state(history, asked=0.05):
    return assess(history, asked, history[-1].time + 1).state


def test_drift_reaches_the_status_and_the_metrics(client, http, model):
    def drift_after(echoes):
        return wait_until(lambda: (d := client.status(model)["drift"])["echoes"] >= echoes and d)

    assert client.status(model)["drift"]["state"] == "unmeasured"
    assert (gauge(http, "drift", model), gauge(http, "rejection_rate", model)) == (0, None)
    decided = stream(client, model, RADAR.echoes(300, labels=KNOWN * 100, seed=1).profiles)
    assert drift_after(300)["state"] == "steady"
    decided += stream(client, model, RADAR.echoes(200, labels=STRANGER).profiles)
    drift = drift_after(500)
    rate = np.mean([row["rejected"] for row in decided])
    assert (drift["state"], drift["rejection_rate"]) == ("high", rate)
    assert (gauge(http, "drift", model), gauge(http, "rejection_rate", model)) == (1, rate)
    assert gauge(http, "rejection_rate_highest", model) == drift["highest"]


def test_drift_names_the_cause_of_wrong_hints(client, model):
    seen = RADAR.echoes(300, labels=KNOWN * 100, seed=1)
    stream(client, model, seen.profiles, aspects=seen.aspects)
    drift = wait_until(lambda: (d := client.status(model)["drift"])["echoes"] >= 300 and d)
    assert drift["hints"] is None
    for _ in range(4):
        stream(client, model, seen.profiles, aspects=seen.aspects + 35)
    assert "+35° off" in wait_until(lambda: client.status(model)["drift"]["hints"])


@pytest.mark.parametrize("rate", [0.025, 0.05, 0.08])
@pytest.mark.parametrize("echoes", [10, 2000])
def test_chance_raises_no_alarm(rate, echoes):
    history = ticks(np.random.default_rng(0).binomial(echoes, rate, 400) / echoes, echoes)
    assert {state(history[:end]) for end in range(10, 400)} == {"steady"}


def test_a_change_is_noticed_and_so_is_its_end():
    calm = [0.05] * 100
    assert state(ticks(calm + [0.3] * 5)) == "high"
    assert state(ticks(calm + [0.3] * 100 + [0.05] * 10)) == "steady"
    assert state(ticks(calm + [0.0] * 10)) == "low"


def test_a_cautious_estimate_may_reject_nothing():
    assert state(ticks([0.0] * 20, calibration="estimated")) == "steady"


def test_few_old_or_uncalibrated_echoes_say_nothing():
    assert state(ticks([1.0], echoes=99)) == "unmeasured"
    assert assess(ticks([1.0] * 20), 0.05, now=1000).state == "unmeasured"
    untrained = ticks([1.0] * 20, calibration="none")
    assert state(untrained) == "unmeasured"
    assert state(untrained + ticks([0.05], start=10)) == "steady"


def test_the_ticks_of_two_workers_add_up_by_second():
    both = ticks([0.1] * 20, start=90) + ticks([0.5] * 4, echoes=30, start=98)
    figures = summarize(both, now=100.5)
    assert figures["history"]["echoes"] == [0] * 50 + [400] * 8 + [460] * 2
    assert figures["history"]["rejected"][-3:] == [40, 70, 70]
    assert figures["echoes_per_second"] == 440


def test_echoes_decided_at_another_rate_raise_no_alarm():
    before = [tick._replace(false_reject_rate=0.2) for tick in ticks([0.2] * 20)]
    now = before[-1].time + 1
    assert [assess(before, asked, now).state for asked in (0.2, 0.01)] == ["steady", "unmeasured"]
