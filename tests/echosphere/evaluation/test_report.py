import io
import re

import numpy as np
import pytest
from pypdf import PdfReader
from sklearn.metrics import confusion_matrix

from echosphere import Recognizer, Settings
from echosphere.evaluation import summary
from echosphere.evaluation.background import check_background
from echosphere.evaluation.contenders import Answers, contenders
from echosphere.evaluation.report import charts, confusion
from echosphere.evaluation.report.page import report
from echosphere.evaluation.trial import Result, Trial
from echosphere.files.batch import Batch
from echosphere.profiles.simulator import Simulator
from tests.support.browser import LAPTOP, PHONE, chromium, chromium_path


def trial_of(names, each=20):
    radar = Simulator(classes=len(names), cells=64)
    sides = (radar.echoes(each * len(names), seed=seed) for seed in (1, 2))
    return Trial(*(Batch(side.profiles, np.tile(names, each), side.aspects) for side in sides))


def recognizer_in(trial, **settings):
    return trial.run(contenders([], Settings(**settings))[0], noise=True)


def page_of(trial, results):
    return report(trial, results, check_background(trial.train, trial.test), {})


@pytest.fixture(scope="module")
def page():
    if not chromium_path():
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser.new_page()


@pytest.mark.parametrize(
    "names",
    [[f"tracked-armoured-carrier-{n}-early-production" for n in range(10)], [*map(str, range(30))]],
    ids=["10 long names", "30 numbers"],
)
def test_every_column_is_on_paper_and_on_screen(page, names):
    trial = trial_of(names)
    result = recognizer_in(trial)
    page.set_content(page_of(trial, [result, result]))
    counts = confusion_matrix(trial.truth, result.closed.nearest, labels=names)
    titles = page.locator(".confusion tbody th").all_inner_texts()
    assert all(re.search(rf"\b{n}\b", title) for n, title in enumerate(titles))

    for paper in ("A4", "Letter"):
        sheets = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
        printed = " ".join(" ".join(sheet.extract_text() for sheet in sheets).split())
        assert "".join([*titles, "total"]) in printed.replace(" ", "")
        for title, row in zip(titles, counts, strict=True):
            assert " ".join([title, *(str(n or "·") for n in row), str(row.sum())]) in printed
    for size in (LAPTOP, PHONE):
        page.set_viewport_size(size)
        cut = """[...document.querySelectorAll('td, th, svg, li')].filter(each =>
            each.getBoundingClientRect().right > innerWidth
            || each.tagName == 'TD' && each.scrollWidth > each.clientWidth + 1).length"""
        assert page.evaluate(cut) == 0


def test_rows_add_up_when_there_are_too_many_classes_to_show(page):
    names, counts = [*map(str, range(80))], np.random.default_rng(0).integers(3, size=(80, 80))
    page.set_content(confusion.confusion_matrix(names, counts))
    rows = page.locator("tbody tr").all_inner_texts()
    assert len(rows) == 50 and "50 most confused of 80" in page.inner_text("p")
    for name, *cells, total in (map(int, row.replace("·", "0").split()) for row in rows):
        assert sum(cells) == total == counts[name].sum()


def test_the_best_method_is_bold_and_first_even_if_it_is_a_rival(page):
    trial = trial_of(["a", "b", "c"], each=5)
    perfect = Result("rival", "Rival", closed=Answers(trial.truth), accuracy=1.0)
    page.set_content(page_of(trial, [recognizer_in(trial), perfect]))
    accuracies = page.locator(".methods tbody td:nth-child(2)")
    weights = accuracies.evaluate_all("all => all.map(td => getComputedStyle(td).fontWeight)")
    assert (accuracies.first.inner_text(), weights) == ("100.0%", ["700", "400"])


def test_a_gap_to_the_recognizer_has_a_direction():
    trial = trial_of(["a", "b", "c"], each=10)
    perfect = Answers(trial.truth, 1.0 * trial.is_known)
    useless = Answers(np.roll(trial.truth, 1), np.zeros(30))
    good, bad = (Result("", "", closed=each, open=each) for each in (perfect, useless))
    assert summary.gap_rows(trial, [bad, good]) == [
        ["", "+100.0 points", "better", "+0.500", "+0.500 to +0.500"]
    ]
    assert summary.gap_rows(trial, [good, bad])[0][1:4] == ["-100.0 points", "worse", "-0.500"]


def test_a_chart_draws_those_that_are_best_on_it_and_names_the_rest():
    results = [
        Result(f"m{n}", "", accuracy=1 - n / 20, accuracy_by_snr=[n / 10] * 6) for n in range(10)
    ]
    drawn, caption = charts.noise_chart(results).split("</svg>")
    assert set(re.findall(r">m(\d)<", drawn)) == set("0456789") and "m3, m2, m1." in caption


def test_the_rejection_charted_is_what_a_model_trained_for_that_rate_does():
    trial = trial_of(["a", "b", "c"], each=30)
    points = summary.rejection_by_rate(trial, recognizer_in(trial, false_reject_rate=0.01))
    train, expected = trial.train[trial.train.labels != "c"], {}
    for point in points:
        model = Recognizer(false_reject_rate=point.asked)
        model.fit(train.profiles, train.labels, train.aspects)
        expected[point.asked] = model.recognize(trial.test.profiles).rejected.sum()
    assert {each.asked: each.known.count + each.unknown.count for each in points} == expected
    assert points[-1].unknown.count > 0


def test_long_names_stay_apart():
    names = [f"{'x' * 20}{a}{'y' * 20}{b}" for a in "ab" for b in "ab"]
    assert len(set(confusion.short_names(names))) == 4
