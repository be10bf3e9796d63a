import numpy as np

from echosphere import Recognizer
from echosphere.profiles.simulator import Simulator

TRUE = Simulator(classes=6)


def sector(radar, count, seed, **options):
    aspects = np.random.default_rng(seed).uniform(10, 50, count)
    found = radar.echoes(count, aspects=aspects, seed=seed, **options)
    return found.profiles, found.labels, found.aspects


def rejected(model, profiles):
    return model.recognize(profiles).rejected.mean()


def test_a_few_true_echoes_make_a_simulated_model_accept_more_of_them():
    model = Recognizer().fit(*sector(Simulator(classes=5, model_error=1), 500, 1))
    known = TRUE.names[:5]
    few, test = (sector(TRUE, 5 * n, n, labels=list(known) * n) for n in (5, 60))
    stranger = sector(TRUE, 200, 3, labels=TRUE.names[5])[0]
    assert rejected(model, test[0]) > 0.5
    model = Recognizer.from_bytes(model.partial_fit(*few).to_bytes()).configure(exhaustive=True)
    assert model.score(*test[:2]) >= Recognizer().fit(*few).score(*test[:2])
    assert rejected(model, test[0]) < 0.1 and rejected(model, stranger) > 0.5
    assert rejected(model.unlearn(version=2), test[0]) > 0.5


def test_the_rejected_echoes_of_one_class_leave_the_threshold_alone():
    model = Recognizer().fit(*sector(Simulator(classes=5, model_error=1), 500, 1))
    model.partial_fit(*sector(TRUE, 40, 2, labels=TRUE.names[0]))
    assert rejected(model, sector(TRUE, 100, 3, labels=TRUE.names[1])[0]) > 0.5


def test_the_tracks_of_the_training_data_show_how_much_a_new_one_differs():
    def recordings(seeds):
        radars = (Simulator(3, model_error=0.7, error_seed=seed) for seed in seeds)
        parts = [
            radar.echoes(150, aspects=np.linspace(20, 23, 150), seed=seed)
            for radar, seed in zip(radars, seeds, strict=True)
        ]
        columns = ([part.profiles for part in parts], [part.labels for part in parts])
        return *map(np.concatenate, columns), np.repeat(seeds, 150)

    (profiles, labels, tracks), test = recordings(range(4)), recordings(range(4, 8))[0]
    without, told = (Recognizer().fit(profiles, labels, tracks=each) for each in (None, tracks))
    assert rejected(told, test) < 0.2 < 0.5 < rejected(without, test)
