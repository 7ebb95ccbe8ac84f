import gzip
from unittest.mock import create_autospec
from urllib.error import URLError

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from skpacbayes.datasets import _uci, load_uci, make_ringnorm, make_waveform

PIMA = "a,b,c,d,e,f,g,h,target\n1,2,3,4,5,6.5,0.25,30,1\n8,7,6,5,4,3.5,0.75,40,0\n"
PIMA_X = [[1, 2, 3, 4, 5, 6.5, 0.25, 30], [8, 7, 6, 5, 4, 3.5, 0.75, 40]]


@pytest.fixture(autouse=True)
def openml(monkeypatch):
    """No test reaches the network: by default, OpenML is unreachable."""
    fetch = create_autospec(_uci.fetch_openml, side_effect=URLError("no route"))
    monkeypatch.setattr(_uci, "fetch_openml", fetch)
    return fetch


def test_ringnorm_has_its_moments_and_its_best_error():
    X, y = make_ringnorm(100_000, random_state=0)
    assert X.shape == (100_000, 20)
    assert y.mean() == pytest.approx(0.5, abs=0.01)
    for label, mean, variance in [(0, 0, 4), (1, 2 / 20**0.5, 1)]:
        assert_allclose(X[y == label].mean(axis=0), mean, atol=0.04)
        assert_allclose(np.cov(X[y == label].T) / variance, np.eye(20), atol=0.03)
    best = (norm.logpdf(X, 2 / 20**0.5) - norm.logpdf(X, 0, 2)).sum(axis=1) > 0
    assert np.mean(best != y) == pytest.approx(0.0124, abs=0.0012)


def test_waveform_mixes_the_right_triangles():
    X, y = make_waveform(60_000, random_state=0)
    triangle = [0, 1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1] + [0] * 9
    left, right, middle = (np.roll(triangle, shift) for shift in (0, 8, 4))
    assert_allclose(np.bincount(y) / len(y), 1 / 3, atol=0.01)
    for label, (a, b) in enumerate([(left, right), (left, middle), (right, middle)]):
        assert_allclose(X[y == label].mean(axis=0), (a + b) / 2, atol=0.06)
        expected = np.eye(21) + np.outer(a - b, a - b) / 12
        assert_allclose(np.cov(X[y == label].T), expected, atol=0.12)


def test_binary_waveform_only_relabels():
    X, y = make_waveform(50, random_state=1)
    same_X, two = make_waveform(50, binary=True, random_state=1)
    assert_array_equal(same_X, X)
    assert_array_equal(two, y == 1)


@pytest.mark.parametrize("make", [make_ringnorm, make_waveform])
def test_generators_follow_the_seed(make):
    assert_array_equal(make(9, random_state=3)[0], make(np.int64(9), random_state=3)[0])
    assert not np.array_equal(make(9, random_state=3)[0], make(9, random_state=4)[0])


@pytest.mark.parametrize("make", [make_ringnorm, make_waveform])
@pytest.mark.parametrize("size", [0, -1, 2.5, "9", True, None])
def test_generators_refuse_a_bad_size(make, size):
    with pytest.raises(ValueError, match="n_samples must be a positive integer"):
        make(size)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz"])
@pytest.mark.parametrize(
    ("name", "width", "two_classes"),
    [
        ("digits", 64, [0, 1] * 5),
        ("waveform", 21, [0, 1, 0]),
        ("pima", 8, [0, 1]),
        ("ringnorm", 20, [0, 1]),
        ("spam", 57, [0, 1]),
    ],
)
def test_a_folder_gives_unscaled_rows(tmp_path, openml, suffix, name, width, two_classes):
    classes = np.arange(len(two_classes))
    rows = np.random.default_rng(0).normal(50, 9, size=(len(classes), width))
    header = ",".join([*(f"x{i}" for i in range(width)), "target"])
    path = tmp_path / f"{name}.{suffix}"
    np.savetxt(path, np.c_[rows, classes], delimiter=",", header=header, comments="")

    X, y = load_uci(name, tmp_path)
    assert_array_equal(X, rows, strict=True)
    assert_array_equal(y, np.array(two_classes, dtype=np.int64), strict=True)
    assert_array_equal(load_uci(name, str(tmp_path), binary=False)[1], classes)
    openml.assert_not_called()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PIMA.replace("\n", "\r\n"),
        "\n" + PIMA.replace("\n", "\n\n") + ",,,,,,,,\n",
        PIMA.replace(",", " , ").strip(),
        PIMA.replace("target", '"Target"').replace("6.5", '"6.5"'),
        PIMA.replace(",", ";"),
        PIMA.replace(",", "\t").replace("target", '"target"'),
        PIMA.replace(",", "|"),
    ],
)
def test_harmless_spellings_read_the_same(tmp_path, text):
    (tmp_path / "pima.csv").write_bytes(text.encode())
    X, y = load_uci("pima", tmp_path)
    assert_array_equal(X, PIMA_X)
    assert_array_equal(y, [1, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "delimiter"),
        (PIMA.splitlines()[0], "no rows"),
        (PIMA.replace(",", ";").replace(".", ","), "'6,5'"),
        ("Pima, 1988\n\n" + PIMA, "2 fields in line 3, saw 9.*header on its first line"),
        ("Pima,,,,,,,,\n" + PIMA, "not 'target'.*header on its first line"),
        (PIMA.replace("\n1,", "\n0,1,").replace("\n8,", "\n1,8,"), "9 fields in line 2, saw 10"),
        ("id," + PIMA.replace("\n1,", "\n0,1,").replace("\n8,", "\n1,8,"), "10 column.*not 9"),
        (PIMA.replace("3.5", "3,5"), "9 fields in line 3, saw 10"),
        (PIMA.replace("3.5", '"3,5"'), "'3,5'"),
        (PIMA.replace("3.5", ""), "row 2 has no finite number in column 6"),
        (PIMA.replace("3.5", "inf"), "row 2 has no finite number in column 6"),
        (PIMA.replace("3.5,", ""), "row 2 has no finite number in column 9"),
        (PIMA.replace("40,0", "40,2"), "row 2 has the unknown class 2"),
        (PIMA.replace("40,0", "40,0.5"), "row 2 has the unknown class 0.5"),
        (PIMA.split("\n", 1)[1], "ends in '1', not 'target'"),
        (PIMA.replace("h,target", "target,h"), "ends in 'h', not 'target'"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, text, cause):
    (tmp_path / "pima.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"pima\.csv: .*{cause}.*8 numeric features"):
        load_uci("pima", tmp_path)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("pima.csv", PIMA.encode("utf-16")),
        ("pima.csv.gz", PIMA.encode()),
        ("pima.csv.gz", gzip.compress(PIMA.encode())[:-9]),
    ],
    ids=["utf-16", "not compressed", "cut short"],
)
def test_unreadable_bytes_are_refused(tmp_path, file, content):
    (tmp_path / file).write_bytes(content)
    with pytest.raises(ValueError, match=f"Cannot read .*{file}"):
        load_uci("pima", tmp_path)


def test_two_candidate_files_are_refused(tmp_path):
    (tmp_path / "pima.csv").write_text(PIMA)
    (tmp_path / "pima.csv.gz").write_bytes(gzip.compress(PIMA.encode()))
    with pytest.raises(ValueError, match="Keep only one"):
        load_uci("pima", tmp_path)


@pytest.mark.parametrize("name", ["spam", "ringnorm"])
def test_a_named_folder_never_falls_back(tmp_path, openml, name):
    with pytest.raises(FileNotFoundError, match=rf"has no file for {name}.*{name}\.csv\.gz"):
        load_uci(name, tmp_path)
    with pytest.raises(FileNotFoundError, match="is no folder"):
        load_uci(name, tmp_path / "absent")
    openml.assert_not_called()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"digits.*spam.*got 'iris'"):
        load_uci("iris")


@pytest.mark.parametrize(
    ("name", "data_id", "shape", "labels"),
    [
        ("digits", 28, (5620, 64), list("0123456789")),
        ("pima", 37, (768, 8), ["tested_negative", "tested_positive"]),
        ("spam", 44, (4601, 57), ["0", "1"]),
    ],
)
def test_openml_is_asked_for_a_pinned_id(openml, name, data_id, shape, labels):
    rows = np.random.default_rng(0).normal(size=shape)
    classes = np.arange(1, shape[0] + 1) % len(labels)
    openml.side_effect = [(rows, np.array(labels, dtype=object)[classes])] * 2

    X, y = load_uci(name)
    assert openml.call_args.kwargs["data_id"] == data_id
    assert_array_equal(X, rows)
    assert_array_equal(y, classes % 2)
    assert_array_equal(load_uci(name, binary=False)[1], classes)


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (np.zeros((768, 9)), ["tested_negative", "tested_positive"]),
        (np.zeros((768, 8)), ["yes", "no"]),
        (np.full((768, 8), np.nan), ["tested_negative", "tested_positive"]),
    ],
)
def test_another_set_from_openml_is_refused(openml, X, labels):
    openml.side_effect = [(X, np.resize(labels, 768))]
    with pytest.raises(ValueError, match="set 37 is not pima"):
        load_uci("pima")


def test_without_network_the_error_says_what_to_do():
    with pytest.raises(OSError, match=r"no route.*pass folder=.*spam\.csv\.gz.*57 numeric"):
        load_uci("spam")


@pytest.mark.parametrize(
    ("name", "make"), [("waveform", make_waveform), ("ringnorm", make_ringnorm)]
)
def test_synthetic_sets_are_drawn_afresh_and_say_so(openml, name, make):
    with pytest.warns(UserWarning, match=f"{name} is drawn afresh"):
        X, y = load_uci(name, random_state=5)
    expected_X, classes = make(random_state=5)
    assert_array_equal(X, expected_X)
    assert_array_equal(y, classes == 1)
    openml.assert_not_called()
