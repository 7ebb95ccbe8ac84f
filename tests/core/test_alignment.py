"""No row may lose its label, its group or its subgroup."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skpacbayes import HoldoutClassifier, PACBayesModelSelector, PriorSVC, certify
from skpacbayes.risks import Recall

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=400)
TABLE = pd.DataFrame({"score": 2.0 * Y - 1 + RNG.random(400) / 2, "other": RNG.random(400)})


def rule(rows):
    return np.asarray(rows["score"] > 0, int)


@pytest.mark.parametrize("name", ["groups", "subgroups"])
def test_an_index_in_another_order_is_refused_with_both_fixes(name):
    X = TABLE.sample(frac=1, random_state=0)
    y, values = pd.Series(Y)[X.index], pd.Series(np.arange(400) % 20)
    scaled = make_pipeline(StandardScaler(), PriorSVC())
    for call in (
        lambda own: certify(rule, X, y, **{name: own}),
        lambda own: PACBayesModelSelector(PriorSVC(), {}).fit(X, y, **{name: own}),
        lambda own: scaled.fit(X, y, **{f"priorsvc__{name}": own}),
    ):
        with pytest.raises(ValueError, match=rf"{name}\.loc\[.\.index\].*{name}\.to_numpy\(\)"):
            call(values)
        for fixed in (values.loc[X.index], values.to_numpy(), values.set_axis(range(400, 800))):
            call(fixed)


@pytest.fixture
def merged():
    dd = pytest.importorskip("dask.dataframe")
    left = dd.from_pandas(TABLE.reset_index(), npartitions=5)
    labels = pd.DataFrame({"y": Y}).reset_index().sample(frac=1, random_state=0)
    return left.merge(dd.from_pandas(labels, npartitions=5), on="index")


def test_a_merged_frame_keeps_its_labels(merged):
    X, y = merged[["score", "other"]], merged["y"]
    assert certify(rule, X, y).claims["error"].estimate == 0
    model = HoldoutClassifier(LogisticRegression(), random_state=0).fit(X, y)
    assert model.certificate_.claims["error"].estimate == 0
    for apart in ((X.values, y.values), (X, y.values), (X, y.compute())):
        with pytest.raises(ValueError, match="persist"):
            certify(rule, *apart)
    kept = merged.persist()
    assert certify(rule, kept[["score"]], kept["y"].values).claims["error"].estimate == 0


def test_a_frame_is_evaluated_once_for_both():
    def reorder(part):
        return part.sample(frac=1, random_state=next(seeds)).reset_index(drop=True)

    dd, seeds, table = pytest.importorskip("dask.dataframe"), iter(range(99)), TABLE.assign(y=Y)
    frame = dd.from_pandas(table, npartitions=2).map_partitions(reorder, meta=table[:0])
    assert certify(rule, frame[["score"]], frame["y"]).claims["error"].estimate == 0


def test_a_dask_frame_keeps_its_column_names(merged):
    model = PriorSVC(random_state=0).fit(merged[["score", "other"]], merged["y"])
    assert model.score(TABLE, Y) == 1
    with pytest.raises(ValueError, match="feature names"):
        model.predict(merged[["other", "score"]])


def test_nan_in_a_list_is_no_label():
    labels = ["yes" if value else "no" for value in Y]
    gap = [*labels[:-1], float("nan")]
    for call in (
        lambda: PriorSVC().fit(TABLE, gap),
        lambda: PriorSVC().fit(TABLE, labels, groups=gap),
        lambda: certify(rule, TABLE, Y, subgroups=tuple(gap)),
        lambda: certify(lambda rows: ["no"] * len(rows), TABLE, gap),
    ):
        with pytest.raises(ValueError, match="missing values"):
            call()
    assert "nan" in PriorSVC().fit(TABLE, [*labels[:-1], "nan"]).classes_


def test_labels_that_differ_in_case_or_spaces_get_a_hint():
    def answer(rows):
        return np.array(["no", "yes"])[rule(rows)]

    with pytest.warns(UserWarning, match="'Yes' and 'yes ' differ only in case or spaces"):
        PriorSVC().fit(TABLE, np.array(["no", "Yes", "yes "])[np.arange(400) % 3])
    with pytest.warns(UserWarning, match="' no' and 'no' differ only"):
        certify(answer, TABLE, np.array([" no", " yes"])[Y])
    with pytest.raises(ValueError, match="Did you mean 'yes'"):
        certify(answer, TABLE, answer(TABLE), risk=Recall("Yes"))
    assert len(PriorSVC().fit(TABLE, np.array(["a", "A"])[Y]).classes_) == 2
