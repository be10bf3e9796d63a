"""Traffic for the console's tests."""

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator
from tests.support.decisions import collect

RADAR = Simulator(classes=5, cells=128, seed=4)
KNOWN, STRANGER, OTHER_STRANGER = RADAR.names[:3], *RADAR.names[3:]


def three_aircraft():
    known = RADAR.echoes(2400, labels=KNOWN * 800)
    return Recognizer().fit(known.profiles, known.labels, known.aspects)


def stream(client, name, profiles, **columns):
    """Send echoes, and return their decisions once all are made."""
    after = client.cursor(name)
    return collect(client, name, client.send(name, profiles, **columns), after)


def fly(client, name, label, track, looks=60, seed=0, start=0):
    """One track's turn from the aspect `start`. Another `seed` gives fresh echoes on that turn."""
    aspects = [start + look / 2 for look in range(looks)]
    seen = RADAR.echoes(looks, labels=label, aspects=aspects, seed=seed)
    return stream(client, name, seen.profiles, tracks=track)


def share_named(decisions, label):
    return sum(row["label"] == label for row in decisions) / len(decisions)


def samples(client, name):
    return {entry["label"]: entry["samples"] for entry in client.describe(name)["classes"]}


def gauge(http, metric, name):
    start = f'echosphere_{metric}{{model="{name}"}} '
    lines = [line for line in http.get("/metrics").text.splitlines() if line.startswith(start)]
    return float(lines[0].removeprefix(start)) if lines else None
