"""Files as people keep them."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

from tests.cases.common import FLAGS, N, file_row, noise, row


def study():
    _, X, e = noise("xz")
    return X.assign(x=50 + 10 * X["x"], y=20 + 2 * X["x"] + e).round(2)


def with_rows(frame, rows, place=N):
    frame = frame.assign(id=[f"P{k}" for k in range(N)])
    added = pd.DataFrame([dict(values.round(2), id=label) for label, values in rows])
    return pd.concat([frame[:place], added, frame[place:]], ignore_index=True)


SUMMARIES = {
    "unlabelled": lambda f: with_rows(f, [("", f.sum())]),
    "counted": lambda f: with_rows(f, [("Total (n=200)", f.sum())]),
    "german": lambda f: with_rows(f, [("Gesamt", f.sum())]),
    "several": lambda f: with_rows(f, [("Total", f.sum()), ("Mean", f.mean()), ("SD", f.std())]),
    "means": lambda f: with_rows(f, [("Moyenne", f.mean()), ("Écart", f.std())]),
    "some columns": lambda f: with_rows(f, [("", f[["x", "y"]].sum())]),
    "on top": lambda f: with_rows(f, [("All", f.sum())], 0),
    "subtotal": lambda f: with_rows(f, [("North", f[:150].sum())], 150),
}


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_summary_row_is_known_by_its_arithmetic(refused, name):
    frame = SUMMARIES[name](study())
    position = {"on top": 0, "subtotal": 150}.get(name, N)
    frame.to_csv("study.csv", index=False)
    message = refused(f"importance study.csv --outcome y --ignore id {FLAGS}")
    assert f"Line {position + 2} of study.csv holds the sums or means" in message
    with pytest.raises(ValueError, match=f"position {position} holds the sums or means"):
        row(frame.drop(columns="id"), "y")


def test_a_person_called_total_is_no_summary(run):
    study().assign(id=[*(f"P{k}" for k in range(N - 1)), "Total"]).to_csv("study.csv", index=False)
    assert_allclose(file_row(run, "study.csv", "--ignore id"), row(study(), "y"))


@pytest.mark.parametrize("labels", [("AA", "Aa", "aa"), ("B/B", "B/b", "b/b"), ("A", "a", "A")])
def test_genotypes_stay_apart_beside_another_label(run, labels):
    rng, X, e = noise()
    codes = rng.integers(0, 3, N)
    X = X.assign(x=["no call", *np.array(labels)[codes[1:]]], y=2 * (codes == 1) + e)
    X.to_csv("study.csv", index=False)
    assert file_row(run, "study.csv")["estimate"] > 0.35


def test_words_for_a_gap_can_be_kept_as_labels(run):
    cells = ["null", "Na", "NA", "K", ""] * 4
    pd.DataFrame({"x": cells, "y": range(20)}).to_csv("study.csv", index=False)
    assert "'K', 'NA', 'Na', 'null'" in run("describe study.csv --categorical x").stdout
    assert "'K', 'Na'" in run("describe study.csv").stdout


def workbook(frame):
    book = openpyxl.Workbook()
    for cells in [list(frame), *frame.itertuples(index=False)]:
        book.active.append(list(cells))
    return book


def test_a_merged_cell_holds_for_all_its_rows(run):
    rng, X, e = noise()
    site = np.repeat(rng.normal(size=20), 20)
    frame = pd.DataFrame({"x": site, "z": X["z"], "y": site + e}).round(3)
    book = workbook(frame)
    for first in range(2, N + 2, 20):
        book.active.merge_cells(f"A{first}:A{first + 19}")
    book.save("study.xlsx")
    assert_allclose(file_row(run, "study.xlsx"), row(frame, "y"))


def test_formulas_without_values_are_refused(refused):
    workbook(study().assign(x=[f"=B{k + 2}*2" for k in range(N)])).save("study.xlsx")
    assert "Cell A2 of study.xlsx has a formula but no stored value" in refused(
        "describe study.xlsx"
    )


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *(("cp1252", pair) for pair in (("Sí", "No"), ("£", "$"), ("mg/m²", "mg"))),
        *(("cp1252", pair) for pair in (("Don’t know", "Yes"), ("µg", "mg"), ("€", "$"))),
        *(("cp932", pair) for pair in (("男", "女"), ("はい", "いいえ"), ("あり", "なし"))),
        ("cp1251", ("да", "нет")),
    ],
)
def test_a_short_file_keeps_its_letters(run, encoding, labels, separator):
    frame = study()[:60].assign(group=list(labels) * 30)
    frame.to_csv("study.csv", sep=separator, index=False, encoding=encoding)
    shown = run("describe study.csv").stdout
    assert all(repr(label) in shown for label in labels)


LAYOUTS = {
    "spaces": lambda f: f.to_csv(sep=" ", index=False),
    "aligned": lambda f: f.to_string(index=False),
    "note": lambda f: "Exported,2024-01-01,Clinic\n" + f.to_csv(index=False),
    "note of words": lambda f: "Source,Registry,Final\n\n" + f.to_csv(index=False),
    "narrow note": lambda f: "Source,Registry,Final\n" + f.assign(w=1).to_csv(index=False),
    "note on the outcome": lambda f: "Outcome,y,2024\n" + f.to_csv(index=False),
    "note with commas": lambda f: "Study, wave 2, final\n" + f.to_csv(sep=";", index=False),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_table_is_found_in_any_layout(run, name):
    Path("study.txt").write_text(LAYOUTS[name](study()))
    study().to_csv("clean.csv", index=False)
    assert run("describe study.txt --only x,z,y").stdout == run("describe clean.csv").stdout
    assert_allclose(file_row(run, "study.txt", "--only x,z"), row(study(), "y"))


def test_a_wild_date_matters_only_if_its_column_is_used(run, refused):
    frame = study().assign(seen=[1e15, *(1.38e10 + 86_400.0 * np.arange(N - 1))])
    pyreadstat.write_sav(frame, "study.sav", variable_format={"seen": "DATE11"})
    assert_allclose(file_row(run, "study.sav", "--ignore seen"), row(study(), "y"))
    assert "'seen' of study.sav holds dates, but also" in refused("describe study.sav")


def test_a_stray_cell_on_another_sheet_is_harmless(run, refused):
    book = workbook(study())
    notes = book.create_sheet("Notes")
    notes["A1"], notes["XFD1048576"] = "Notes", 1
    book.save("study.xlsx")
    assert_allclose(file_row(run, "study.xlsx"), row(study(), "y"))
    assert "stray cell" in refused("describe study.xlsx --sheet notes")


def test_roc_curves_are_drawn_for_zeros_and_ones(run):
    study().assign(y=lambda f: (f["y"] > 20) * 1).to_csv("study.csv", index=False)
    run(f"benchmark study.csv --outcome y {FLAGS} --roc roc.svg")
    assert "super_learner (AUC 0.9" in Path("roc.svg").read_text("utf-8")


@pytest.mark.parametrize("classes", [(0, 1), ("no", "yes")])
def test_a_person_whose_gaps_were_filled_by_means_is_no_summary(classes):
    _, X, e = noise("xabc")
    X.iloc[-1] = X[:-1].mean()
    assert row(X, np.where(X["x"] + e > 0, *classes))["estimate"] > 0.2
