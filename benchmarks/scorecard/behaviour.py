"""The rows that only echosphere has: thresholds, verdicts on tracks and learning online."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import harbour
from benchmarks import protocols as sets
from benchmarks.figures import Figure
from benchmarks.protocols import KNOWN_AIRCRAFT, KNOWN_VEHICLES, OTHERS, Echoes
from benchmarks.scorecard import releases
from benchmarks.scorecard.conditions import MEASURED, TRAINING_AIRCRAFT, Rows, auroc, percent
from benchmarks.scorecard.contenders import Echosphere, answers_of
from echosphere import InputError, Recognizer


def _points(name: str, value: float, least: float | None, most: float | None = None) -> Figure:
    return Figure(name, value, " points", least, most)


def _unless_refused(name: str, measure: Callable[[], float], *bounds: float | None) -> Figure:
    """For a request that is as rightly refused as repaired."""
    try:
        return percent(name, measure(), *bounds)
    except InputError:
        return Figure(name, np.nan, detail="refused")


def pure_noise(own: Echosphere) -> Rows:
    def rejected(method: Echosphere, train: Echoes) -> float:
        noise = np.random.default_rng(0).rayleigh(size=(2_000, train.profiles.shape[1]))
        return 100 * method.model(train).recognize(noise).rejected.mean()

    train = sets.vehicles("train")
    some = np.random.default_rng(0).permutation(len(train.labels))
    for name, echoes in {
        "cut out": sets.targets("train"),
        "pulses": sets.pulses("train"),
        "aircraft": sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT),
        "with ground": train,
        "with ground, 18 training echoes": train[some[:18]],
        "with ground, one training echo": train[some[:1]],
    }.items():
        yield percent(f"{name}: pure noise rejected", rejected(own, echoes), 99)
    strict = Echosphere(**own.settings | {"false_reject_rate": 0.0005})
    name = "with ground, seven classes, 0.05% asked: pure noise rejected"
    yield _unless_refused(name, lambda: rejected(strict, train.of(KNOWN_VEHICLES)), 99)


def calibration(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train, test = data("train"), data("test")

        def after(used: Echoes, rest: Echoes, train: Echoes = train) -> float:
            model = own.model(train).calibrate(used.profiles, used.labels, None, used.tracks)
            return answers_of(model, rest).false_rejects

        rates, tracks = [], np.unique(test.tracks)
        for seed in range(10):
            half = np.isin(test.tracks, np.random.default_rng(seed).permutation(tracks)[::2])
            rates.append(after(test[half], test[~half]))
        title = f"{name}, calibrated on {{}}: known rejected"
        mean = percent(title.format("half the test tracks"), np.mean(rates), 2, 8)
        yield replace(mean, detail=f"ten splits: {min(rates):.1f}% to {max(rates):.1f}%")
        yield _unless_refused(title.format("its training file"), partial(after, train, test), 1, 10)
        each = [partial(after, test.of([label]), test) for label in np.unique(test.labels)]
        worst = title.format("one class, at worst")
        yield _unless_refused(worst, lambda each=each: max(rate() for rate in each), None, 10)


def verdicts(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train, test, bounded = data("train"), data("test"), data is sets.vehicles
        looks = test.looks()
        for note, known in (("", train), (", three classes unknown", train.of(KNOWN_VEHICLES))):
            found = own.model(known).recognize(test.profiles, tracks=test.tracks)
            decided = [np.flatnonzero(found.track_state[rows] != "undecided") for rows in looks]
            both = list(zip(looks, decided, strict=True))
            used = np.mean([at[0] + 1 if len(at) else len(rows) for rows, at in both])
            first = [rows[at[0]] for rows, at in both if len(at)]
            right = np.where(
                found.track_state[first] == "unknown",
                ~np.isin(test.labels[first], found.classes),
                found.track_nearest[first] == test.labels[first],
            )
            detail = f"{len(first)} of {len(looks)} tracks decided"
            most = 2.5 if bounded else None
            yield Figure(
                f"{name}{note}: a track is decided after", used, " looks", None, most, detail
            )
            most = 2 if bounded and not note else None
            yield percent(f"{name}{note}: tracks decided wrongly", 100 * np.mean(~right), most=most)


def probabilities(own: Echosphere) -> Rows:
    cut, pulses, ground = (
        (of("train"), of("test")) for of in (sets.targets, sets.pulses, sets.vehicles)
    )
    aircraft = sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT), sets.aircraft(1_000, 2, 5)
    bounded = {
        "cut-out looks": own.echoes(*cut),
        "cut-out tracks": own.tracks(*cut),
        "cut-out tracks with hints": own.tracks(*cut, hints=True),
        "pulses": own.echoes(*pulses),
        "dwells": own.tracks(*pulses),
        "looks with ground": own.echoes(*ground),
    }
    rest = {
        "cut-out looks at 10 dB": own.echoes(cut[0], cut[1].with_noise(10)),
        "looks at another vehicle of the type": own.echoes(cut[0], sets.targets("variants")),
        "looks at 30° depression": own.echoes(cut[0], sets.targets("steep")),
        "aircraft at 5 dB": own.echoes(*aircraft),
        **{
            name: own.echoes(sets.other(name, "train"), sets.other(name, "test")) for name in OTHERS
        },
    }
    for name, found in (bounded | rest).items():
        stated = f"{found.probability[found.known].mean():.0%} stated, {found.accuracy:.0f}% right"
        most = 0.06 if name in bounded else None
        yield Figure(f"{name}: calibration error", found.calibration_error, "", None, most, stated)


def _interleaved(first: Echoes, second: Echoes) -> Echoes:
    """Each track gets an echo of one radar, then one of the other, and so on."""
    both = Echoes(*map(np.concatenate, zip(first.taught, second.taught, strict=True)))
    turns = np.concatenate([np.arange(len(side.labels)) for side in (first, second)])
    sensors = np.repeat(["first", "second"], [len(first.labels), len(second.labels)])
    return replace(both, sensors=sensors)[turns.argsort(kind="stable")]


def _two_views(echoes: Echoes) -> tuple[Echoes, Echoes]:
    """Each track, and under its id the one of its vehicle that is most nearly 90° away."""
    looks = echoes.looks()
    usual = np.median(list(map(len, looks)))
    rows = np.array([own for own in looks if len(own) == usual])
    labels, aspects = echoes.labels[rows[:, 0]], echoes.aspects[rows[:, 0]]
    apart = np.abs((aspects - aspects[:, None] + 90) % 360 - 180)
    others = rows[np.where(labels == labels[:, None], apart, np.inf).argmin(axis=1)]
    first = echoes[rows.ravel()]
    return first, replace(echoes[others.ravel()], tracks=first.tracks)


def two_radars(own: Echosphere) -> Rows:
    radar, count, looks = sets.AIRCRAFT, 60, 10
    labels, tracks = (
        np.resize(KNOWN_AIRCRAFT, count).repeat(looks),
        np.arange(count * looks) // looks,
    )
    turning = (
        np.random.default_rng(0).uniform(0, 360, count)[tracks] + np.arange(len(tracks)) % looks
    )
    flown = [
        replace(
            Echoes(
                **vars(
                    radar.echoes(
                        len(tracks), labels=labels, aspects=turning + by, snr_db=15, seed=by
                    )
                )
            ),
            tracks=tracks,
        )
        for by in (0, 90)
    ]
    for name, (train, views) in {
        "cut out": (sets.targets("train"), _two_views(sets.targets("test"))),
        "pulses": (sets.pulses("train"), _two_views(sets.pulses("test"))),
        "aircraft": (sets.aircraft(TRAINING_AIRCRAFT, 1).of(KNOWN_AIRCRAFT), flown),
    }.items():
        alone, both = [own.tracks(train, view) for view in views], _interleaved(*views)
        best, most = max(each.accuracy for each in alone), min(each.false_rejects for each in alone)
        yield percent(f"{name}, the better of two radars 90° apart: track", best)
        for note, echoes in {"": replace(both, sensors=None), ", with `sensor`": both}.items():
            found, title = own.tracks(train, echoes), f"{name}, both interleaved{note}"
            yield percent(f"{title}: track", found.accuracy, best)
            yield percent(
                f"{title}: known tracks end unknown", found.false_rejects, most=most + 0.5
            )


def noisy_class(own: Echosphere) -> Rows:
    """Two classes are known. The figure is how well the clean one is told from unknown targets."""
    simulated = sets.aircraft(3_000, 1), sets.aircraft(1_000, 2)
    measured = {name: (data("train"), data("test")) for name, data in MEASURED.items()}
    for name, (train, test) in (measured | {"aircraft": simulated}).items():
        classes, figures = np.unique(train.labels), []
        for noisy, clean in zip(classes, np.roll(classes, 3), strict=True):
            known, asked = train.of([noisy, clean]), test[test.labels != noisy]
            faint = known.with_noise(np.where(known.labels == noisy, 6, np.inf), seed=1)
            figures.append([own.echoes(each, asked).auroc for each in (known, faint)])
        before, after = np.mean(figures, axis=0)
        title = f"{name}, one of two classes trained at 6 dB: the other's AUROC"
        yield replace(auroc(title, after, before - 0.03), detail=f"{before:.3f} if both are clean")


def ships(own: Echosphere) -> Rows:
    boats, large = (harbour.windows(kinds, 240, seed=1) for kinds in (harbour.BOATS, harbour.SHIPS))
    model = own.model(boats).partial_fit(*large.taught)
    for name, kinds in {"ships": harbour.SHIPS, "boats": harbour.BOATS}.items():
        test, title = harbour.windows(kinds, 200, seed=2), f"boats learned, then ships: {name}"
        yield percent(f"{title} named", answers_of(model, test).accuracy, 95)
        found = model.detect(test.profiles)
        once = np.bincount(found.row, minlength=len(test.labels))[found.row] == 1
        right = np.sum(once & (found.decisions.nearest == test.labels[found.row]))
        yield percent(f"{title} found once and named", 100 * right / len(test.labels), 95)


def _one_at_a_time(own: Echosphere, name: str, train: Echoes, test: Echoes, fitted: Echoes) -> Rows:
    model = Recognizer(**own.settings)
    for row in range(len(train.labels)):
        model.partial_fit(*train[row : row + 1].taught)
    found, whole = answers_of(model, test), own.echoes(fitted, test)
    yield _points(f"{name}: change in accuracy from `fit`", found.accuracy - whole.accuracy, -1)
    change = found.false_rejects - whole.false_rejects
    yield _points(f"{name}: change in known rejected from `fit`", change, -3, 3)


def online(own: Echosphere) -> Rows:
    for name, data in MEASURED.items():
        train = data("train")
        for order, rows in (
            ("shuffled", np.random.default_rng(0).permutation(len(train.labels))),
            ("class by class", train.labels.argsort(kind="stable")),
        ):
            title = f"{name}, learned singly, {order}"
            yield from _one_at_a_time(own, title, train[rows], data("test"), train)


def online_pulses(own: Echosphere) -> Rows:
    train, test = sets.pulses("train"), sets.pulses("test")
    yield from _one_at_a_time(own, "pulses, learned singly", train, test, train)
    bare = replace(train, tracks=None)
    yield from _one_at_a_time(own, "pulses, learned singly without track ids", bare, test, train)


def untracked_pulses(own: Echosphere) -> Rows:
    sides = replace(sets.pulses("train"), tracks=None), sets.pulses("test")
    name = "pulses, trained without track ids"
    yield percent(f"{name}: one pulse", own.echoes(*sides).accuracy, 50)
    yield percent(f"{name}: dwell of eight", own.tracks(*sides).accuracy, 68)


def repeats(own: Echosphere) -> Rows:
    train, test, rng = sets.vehicles("train"), sets.vehicles("test"), np.random.default_rng(0)

    def jittered(rows: np.ndarray, deviation: float) -> Echoes:
        echoes = train[rows]
        return echoes.with_profiles(
            echoes.profiles * rng.normal(1, deviation, echoes.profiles.shape)
        )

    whole, model = own.echoes(train, test).accuracy, Recognizer(**own.settings)
    for rows in np.array_split(np.repeat(np.arange(len(train.labels)), 20), 100):
        model.partial_fit(*jittered(rows, 0.02).taught)
    name = "with ground, each echo 20 times with 2% noise: change in accuracy"
    yield _points(name, answers_of(model, test).accuracy - whole, -1)
    frames = np.char.add(train.labels, (train.aspects // 10).astype(str))
    stare = jittered(np.repeat(np.unique(frames, return_index=True)[1], 200), 0.1)
    model = own.model(train).partial_fit(*stare.taught)
    name = "with ground, a stare of 200 echoes in every frame: change in accuracy"
    yield _points(name, answers_of(model, test).accuracy - whole, -1)


def earlier_formats(_: Echosphere) -> Rows:
    for number, commit in enumerate(releases.COMMITS, 1):
        for name, data in (MEASURED | {"pulses": sets.pulses}).items():
            name, test = f"{name}, a model file of format {number}", data("test")
            if (old := releases.trained(commit, data("train"), test)) is None:
                yield Figure(name, np.nan, detail="needs this project's git history")
                continue
            model = Recognizer.from_bytes(old["data"].tobytes())
            kept = 100 * model.describe()["samples"] / old["samples"]
            yield percent(f"{name}: samples kept", kept, 100)
            change = answers_of(model, test).accuracy - 100 * np.mean(old["nearest"] == test.labels)
            yield _points(f"{name}: change in accuracy since its release", change, -1)
