import re
from dataclasses import replace
from html.parser import HTMLParser
from importlib.metadata import version

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from echosphere import Recognizer, Settings
from echosphere.files.batch import Batch
from echosphere.files.reader import read_echoes
from echosphere.files.writer import write_echoes
from echosphere.profiles.simulator import Simulator
from tests.support.commands import refusal, run
from tests.support.twins import twins

NAMES = np.array(["<b>x</b>", "=1+1", "歼-10", '"><script>alert(1)</script>'])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.rows, self.text = [], [], [], ""
        self._in_cell = False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data


@pytest.fixture(scope="module")
def evaluated(samples, tmp_path_factory):
    folder, sides = tmp_path_factory.mktemp("evaluated"), []
    for source, name in (("train.npz", "train.npz"), ("flight.mat", "test.npz")):
        echoes = read_echoes(samples / source)[:400]
        sides.append(replace(echoes, labels=NAMES[[int(label[-2:]) for label in echoes.labels]]))
        write_echoes(folder / name, sides[-1])
    files = (folder / "train.npz", folder / "test.npz")
    shown = run("evaluate", *files, "--method", "kca", "--report", folder / "report.html").out
    return *sides, shown, Page((folder / "report.html").read_text("utf-8"))


def test_the_figures_are_those_of_the_library(evaluated):
    train, test, shown, page = evaluated
    decided = Recognizer().fit(train.profiles, train.labels, train.aspects).recognize(test.profiles)
    known = test.labels != NAMES[3]
    accuracy = np.mean(decided.nearest[known] == test.labels[known])
    figures = [f"{accuracy:.1%}", f"{roc_auc_score(known, decided.score):.3f}"]
    assert [row[1:3] for row in page.rows if row[0].endswith(" recognizer")] == [figures]
    assert re.search(r"recognizer\s+{}\s+{}".format(*figures), shown)
    assert f"{decided.rejected[~known].mean():.1%} of unknown echoes" in page.text

    counts = confusion_matrix(test.labels[known], decided.nearest[known].astype(str))
    assert [row[0] for row in page.rows[-3:]] == NAMES[:3].tolist()
    assert [
        [int(n.replace("·", "0")) for n in row[1:4]] for row in page.rows[-3:]
    ] == counts.tolist()


def test_the_report_stands_alone_and_labels_stay_text(evaluated):
    page = evaluated[-1]
    assert page.tags.count("svg") == 4
    assert all(link.startswith("#") for link in page.links)
    assert "script" not in page.tags and all(name in page.text for name in NAMES)
    methods = {row[0].split()[-1] for row in page.rows[1:6]}
    assert methods == {"recognizer", "kca", "frame-ocsvm", "svc", "1-nn"}


def test_methods_are_sorted_and_the_page_says_how_it_was_made(evaluated):
    page = evaluated[-1]
    accuracies = [float(row[1].removesuffix("%")) for row in page.rows[1:6]]
    assert accuracies == sorted(accuracies, reverse=True)
    assert f"echosphere {version('echosphere')}" in page.text and "seed0," in page.text
    assert all(f"{name}=" in page.text for name in Settings.model_fields)


def test_each_rejection_is_given_for_the_model_that_made_it(samples):
    files = samples / "train.npz", samples / "flight.mat"
    train, test = map(read_echoes, files)
    shown = run("evaluate", *files, "--no-peers", "--hold-out", "aircraft-00").out
    for text, classes in zip(shown.split("Trained again on 2"), ([0, 1, 2], [1, 2]), strict=True):
        names = [f"aircraft-0{number}" for number in classes]
        own = train[np.isin(train.labels, names)]
        rejected = (
            Recognizer()
            .fit(own.profiles, own.labels, own.aspects)
            .recognize(test.profiles)
            .rejected
        )
        known = rejected[np.isin(test.labels, names)]
        assert f"(5% asked) [{known.sum()} of {len(known)};" in text
    for name in ("aircraft-00", "aircraft-03"):
        assert f'{rejected[test.labels == name].mean():.1%} of class "{name}" are' in shown
    assert "shows no sign of giving the classes away" in shown


def test_a_test_file_may_call_its_strangers_unknown(samples, tmp_path):
    echoes = read_echoes(samples / "flight.mat")
    labels = np.where(echoes.labels == "aircraft-03", "unknown", echoes.labels)
    write_echoes(tmp_path / "test.npz", replace(echoes, labels=labels))
    shown = run("evaluate", samples / "train.npz", tmp_path / "test.npz", "--no-peers").out
    assert re.search(r'unknown\s+class "unknown"\n', shown)


def test_the_sides_may_differ_in_names_and_in_what_they_hold(samples, tmp_path):
    train, test = read_echoes(samples / "train.npz")[:300], read_echoes(samples / "flight.mat")
    both, other = tmp_path / "both.npz", tmp_path / "other.npz"
    np.savez(
        both, a=train.profiles, phi=train.aspects, y=train.labels, b=test.profiles, z=test.labels
    )
    np.savez(other, a=test.profiles, y=test.labels, flight=test.tracks)
    command = ("evaluate", both, "--no-peers", "--variable", "a")
    shown = run(*command, "--test-variable", "b", "--test-labels", "z").out
    assert "300 echoes of 3 classes" in shown and "400 echoes of 4 classes" in shown
    assert "of 30 tracks" in run(*command, other, "--aspects", "phi", "--tracks", "flight").out
    assert "nothing in it has that name" in refusal(*command, other, "--aspects", "pi")


def test_a_test_file_with_another_cell_size_is_resampled(tmp_path):
    for name, cells in (("train.npz", 128), ("test.npz", 256)):
        echoes = Simulator(classes=3, cells=128).echoes(900, seed=cells)
        finer = np.fft.ifft(np.fft.fft(echoes.profiles), cells)
        np.savez(tmp_path / name, profiles=finer, labels=echoes.labels, cell_metres=48 / cells)
    shown = run("evaluate", tmp_path / "train.npz", tmp_path / "test.npz", "--no-peers").out
    assert float(re.search(r"recognizer\s+([\d.]+)%", shown)[1]) > 90


def test_classes_that_differ_only_in_case_take_insisting(samples, tmp_path):
    echoes, path = read_echoes(samples / "train.npz")[:200], tmp_path / "cases.npz"
    np.savez(path, profiles=echoes.profiles, y=np.where(echoes.labels == "aircraft-00", "a", "A"))
    assert "only in case" in refusal("evaluate", path, "--no-peers")
    assert "of 2 classes" in run("evaluate", path, "--no-peers", "--insist").out


def test_one_file_is_split_by_tracks_with_a_class_held_out(samples):
    shown = run("evaluate", samples / "flight.mat", "--no-peers").out
    assert "Whole tracks stay on one side" in shown
    assert re.search(r'unknown\s+class "aircraft-03"\n', shown) and "left out" not in shown


def test_the_echoes_left_out_between_runs_are_counted(tmp_path):
    echoes = replace(twins(gains=[1] * 3), labels=np.repeat("a", 120))
    shown = run("evaluate", saved(tmp_path / "turn.npz", echoes), "--no-peers").out
    counts = [*map(int, re.findall(r"(\d+) (?:echoes of \d|in all)", shown))]
    assert len(counts) == 3 and sum(counts) == len(echoes)


def test_one_class_without_aspects_still_gets_a_report(samples, tmp_path):
    options = ("--label", "any", "--aspects", "none", "--report", tmp_path / "report.html")
    shown = run("evaluate", samples / "flight.mat", *options).out
    html = (tmp_path / "report.html").read_text("utf-8")
    text, grid = Page(html).text, html[html.index('<div class="charts">') :].partition("</div>")[0]
    assert grid.count("<section>") == grid.count("<svg") == 2
    assert "Not checked: there is only one class." in text
    assert "No class was unknown" in text and "No aspects were read" in text
    assert "svc stopped: an SVC needs two classes" in text
    assert "Traceback" not in shown + text


def test_a_class_may_be_minus_one_if_rejections_are_called_otherwise(samples, tmp_path):
    echoes, path = read_echoes(samples / "train.npz")[:200], tmp_path / "signs.npz"
    np.savez(path, profiles=echoes.profiles, y=np.where(echoes.labels == "aircraft-00", 1, -1))
    assert "rejected echoes" in refusal("evaluate", path, "--no-peers")
    assert "of 2 classes" in run("evaluate", path, "--no-peers", "--set", "unknown_label=0").out


def saved(path, echoes):
    np.savez(path, profiles=echoes.profiles, labels=echoes.labels)
    return path


def accuracies_in(shown):
    return {name: float(n) for name, n in re.findall(r"(?m)^ +([\w-]+) +([\d.]+)% .* µs", shown)}


def test_evaluate_and_train_advise_a_setting_until_it_is_taken(tmp_path):
    path, report = saved(tmp_path / "bench.npz", twins(gains=[1, 4])), tmp_path / "report.html"
    commands = [
        ("evaluate", path, path.with_name("later.npz"), "--no-peers", "--report", report),
        ("train", path, "--out", tmp_path / "bench.model"),
    ]
    saved(tmp_path / "later.npz", twins(gains=[1, 4], seed=1))
    for command in commands:
        [line] = [line for line in run(*command).out.splitlines() if "--set" in line]
        assert line.startswith("With --set level=calibrated, ") and "gain repeats" in line
    assert "--set" not in run(*commands[1], "--set", "level=calibrated").out
    page = Page(report.read_text("utf-8"))
    assert ["calibrated", "free", "100.0%", "better"] in page.rows and "gain repeats" in page.text


def test_the_range_of_a_target_in_a_long_window_is_tried_before_it_is_cut_out(tmp_path):
    echoes, windows = twins(gains=[1, 1]), np.random.default_rng(0).rayleigh(0.03, (80, 512))
    for first, rows in ((100, slice(0, None, 2)), (300, slice(1, None, 2))):
        windows[rows, first : first + 32] = echoes.profiles[rows]
    assert Recognizer().fit(windows, echoes.labels).profile_cells < 512
    echoes = replace(echoes, profiles=windows)
    files = saved(tmp_path / "a.npz", echoes[:40]), saved(tmp_path / "b.npz", echoes[40:])
    assert "With --set position=fixed," in run("evaluate", *files, "--no-peers").out


def test_every_method_gets_all_channels(tmp_path):
    path, report = saved(tmp_path / "two.npz", twins(ratios=[0.1, 0.4, 2])), tmp_path / "r.html"
    found = accuracies_in(run("evaluate", path, "--channel-axis", 1, "--report", report).out)
    assert len(found) == 4 and min(found.values()) > 90
    assert "Accuracy by SNR: not drawn" not in report.read_text("utf-8")


def test_every_method_gets_vectors_with_their_signs(tmp_path):
    classes, report = np.arange(120) % 3, tmp_path / "report.html"
    centres = np.array([[1, 1, 1], [-1, 1, -1], [1, -1, -1]])
    vectors = np.random.default_rng(0).normal(centres[classes], 0.1)
    path = saved(tmp_path / "vectors.npz", Batch(vectors, classes))
    shown = run("evaluate", path, "--set", "features=vector", "--report", report).out
    assert list(accuracies_in(shown).values()) == [100] * 4 and "position" not in shown
    text = Page(report.read_text("utf-8")).text
    assert "vectors have no range cells" in text and "cannot be added to vectors" in text
