"""Files as people save them give the clean file's table, or a message with the cause."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from vim.cli.files.formats import open_source
from vim.cli.files.summary import summarize
from vim.cli.reading import as_frame, read_columns, read_rules

ROWS = [
    ["âge", "dose", "income", "région", "visit", "smoker", "y"],
    ["61", "2.5", "52300", "Île", "2020-03-14", "true", "yes"],
    ["45", "-0.125", "1200", "Rhône", "2020-01-02", "false", "no"],
    ["38", "", "870", "Île", "2021-11-30", "false", "no"],
    ["72", "1.125", "1250000", "", "2019-07-04", "true", "yes"],
    ["50", "10", "43000", "Île", "", "false", "no"],
]
CLEAN = pd.DataFrame(
    {
        "âge": [61.0, 45, 38, 72, 50],
        "dose": [2.5, -0.125, np.nan, 1.125, 10],
        "income": [52300.0, 1200, 870, 1250000, 43000],
        "région": pd.Categorical(["Île", "Rhône", "Île", None, "Île"]),
        "visit": pd.to_datetime(["2020-03-14", "2020-01-02", "2021-11-30", "2019-07-04", None]),
        "smoker": [1.0, 0, 0, 1, 0],
        "y": pd.Categorical(["yes", "no", "no", "yes", "no"]),
    }
).astype({"visit": "datetime64[us]"})


def text(separator=",", **changes):
    """The clean rows, with the cells of some columns spelled another way."""
    body = [
        [changes.get(name, str)(cell) if cell else changes.get("gap", "") for name, cell in pairs]
        for pairs in (zip(ROWS[0], row, strict=True) for row in ROWS[1:])
    ]
    return "".join(separator.join(row) + "\n" for row in [ROWS[0], *body])


def dated(spelling):
    return text(visit=lambda cell: f'"{pd.Timestamp(cell):{spelling}}"')


def commas(cell):
    return cell.replace(".", ",")


def load(path, sheet=None, anchor="y", encoding=None, **rules):
    source = open_source(path, sheet, encoding, anchor)
    usual = read_rules(source, {"missing": (), "decimal": None, "date_format": None})
    frame = as_frame(read_columns(source, source.columns, replace(usual, **rules)), source)
    return frame.reset_index(drop=True), " ".join(summarize(source, frame))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "study.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, **options)

    return read


SAME = {
    "clean": text(),
    "semicolons and decimal commas": text(";", dose=commas),
    "thousands points": text(
        ";", dose=commas, income=lambda cell: f"{int(cell):,}".replace(",", ".")
    ),
    "thousands commas": text(income=lambda cell: f'"{int(cell):,}"'),
    "thousands spaces": text(income=lambda cell: f"{int(cell):,}".replace(",", "\u202f")),
    "quoted decimal commas": text(dose=lambda cell: f'"{commas(cell)}"'),
    "tabs": text("\t"),
    "byte-order mark": text().encode("utf-8-sig"),
    "windows": text().replace("\n", "\r\n").encode("cp1252"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-le"),
    "NA": text(gap="NA"),
    "dots for gaps": text(gap="."),
    "blank rows": text().replace("\n", "\n\n,,,,,,\n", 2),
    "title": "Cohort study, wave 2\nExported:,2024-01-01\n\n" + text(),
    "padded title": "Cohort study,,,,,,\n" + text(),
    "separator line": "sep=;\n" + text(";", dose=commas),
    "spaces": text(" , "),
    "trailing separators": text().replace("\n", ",\n"),
    "row names": "".join(f"{k or ''},{row}\n" for k, row in enumerate(text().splitlines())),
    "case": text(smoker=str.upper).replace("Île", " ÎLE", 1),
    "minus sign": text().replace("-0.125", "−0.125"),
    "units": text(dose=lambda cell: f"{cell} mg", income=lambda cell: f"${cell}"),
    **{style: dated(style) for style in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d")},
    **{style: dated(style) for style in ("%d%b%Y", "%d %B %Y", "%b %d, %Y")},
}


@pytest.mark.parametrize("anchor", ["y", None])
@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(read, name, anchor):
    assert_frame_equal(read(SAME[name], anchor=anchor)[0], CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text().replace("2.5", "<LOD"), r"'dose'.* numbers, but also '<LOD' \(first in line 2\)"),
        (text().replace("61", "6_1"), "'âge'.* numbers, but also '6_1'"),
        (text().replace("61", "inf"), r"infinite values in column 'âge'.*line 2"),
        (text().replace("2020-03-14", "2020-02-31"), "dates, but also '2020-02-31'"),
        (text().replace("2020-03-14", "soon"), "dates, but also 'soon'"),
        ("x,y\n" + "".join(f"{k} {'kg' if k % 2 else 'lb'},0\n" for k in range(20)), "numbers"),
        ("x;y\n1.234;0\n2.500;1\n", "either 1.234 or 1234.*--decimal"),
        ('x,y\n"1,234",0\n"2,500",1\n', "either 1234 or 1.234.*--decimal"),
        ("x,y\n01/02/2024,0\n03/04/2024,1\n", "either the day or the month.*--date-format"),
        ("x,y\n13/02/2024,0\n02/13/2024,1\n", "day first in '13/02/2024' but the month"),
        ("x,y\n13/02/55,0\n14/02/99,1\n", "without a century"),
        (text()[:-12], "7 columns, but line 6 has 4"),
        (text(dose=commas), "7 columns, but line 2 has 8"),
        (text().replace(",yes", ',"yes', 1), "quotation mark"),
        (text() + "Total,1,1,,,,\n", r"but also 'Total' \(first in line 7"),
        (text() + "266,13.5,1347370,,,,\n", "Line 7.*summary"),
        ("x,x,y\n1,2,3\n", "more than one column named 'x'"),
        ("a,,b,y\n1,2,3,4\n", "Column 2 .* no name"),
        ("x,y\n", "no rows"),
        ("", "no rows"),
        (bytes(range(256)) * 8, "cannot be read as .* text"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_what_is_ambiguous_or_broken_is_named(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("cells", "rules", "expected"),
    [
        (["1.234", "2.500"], {"decimal": ","}, [1234, 2500]),
        (["1.234", "2.500"], {"decimal": "."}, [1.234, 2.5]),
        (["01/02/2024"], {"date_format": "%m/%d/%Y"}, [pd.Timestamp("2024-01-02")]),
        (["1", "999.0", "<lod", "2"], {"missing": {None: ["999"], "x": ["<LOD"]}}, [1, 2]),
        (["999", "2"], {"missing": {"y": ["999"]}}, [999, 2]),
        (["250.1", "250.10", "3.0"], {"categorical": ["x"]}, ["250.1", "250.10", "3"]),
        (["AA", "Aa", "aa"], {}, ["AA", "Aa", "aa"]),
        (["None", "Mild"], {}, ["None", "Mild"]),
        (["<18", "18-64", "65+"], {}, ["<18", "18-64", "65+"]),
    ],
)
def test_cells_mean_what_the_user_says(read, cells, rules, expected):
    frame, _ = read("x;y\n" + "".join(f"{cell};1\n" for cell in cells), **rules)
    assert frame["x"].dropna().tolist() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_file_is_read(read, encoding):
    frame, _ = read(("town,y\n" + "Bonn,1\n" * 40_000 + "Köln,0\n").encode(encoding))
    assert frame["town"].iloc[-1] == "Köln"


def test_an_encoding_can_be_named(read):
    frame, _ = read("płeć,y\nŁódź,1\n".encode("cp1250"), encoding="cp1250")
    assert frame["płeć"].tolist() == ["Łódź"]


def test_the_summary_tells_what_was_read_and_changed(read):
    _, summary = read("Title\n" + text(";", dose=commas).replace("Île", "île", 1))
    for fact in ("5 rows and 7 columns", "numbers in 4", "dates in 1", "categories in 2"):
        assert fact in summary
    for fact in ("Gaps: 3", "header is in line 2", "decimal marks in 'dose'", "merged in 'région'"):
        assert fact in summary


def test_a_workbook_is_read_from_the_sheet_with_the_outcome(tmp_path):
    path = tmp_path / "study.XLSX"
    with pd.ExcelWriter(tmp_path / "study.xlsx") as writer:
        pd.DataFrame({"name": ["y"], "meaning": ["death"]}).to_excel(writer, sheet_name="Codes")
        CLEAN.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "Cohort study"
    (tmp_path / "study.xlsx").rename(path)
    assert_frame_equal(load(path)[0], CLEAN)
    assert_frame_equal(load(path, sheet="data", anchor=None)[0], CLEAN)
    with pytest.raises(ValueError, match="'Codes', 'Data'; choose one with --sheet"):
        load(path, anchor=None)


def test_a_workbooks_numbers_are_certain_but_its_text_is_not(tmp_path):
    path = tmp_path / "study.xlsx"
    pd.DataFrame({"x": [1.234, 2.125], "y": [0, 1]}).to_excel(path, index=False)
    assert load(path)[0]["x"].tolist() == [1.234, 2.125]
    pd.DataFrame({"x": ["1.234", "2.125"], "y": [0.5, 1]}).to_excel(path, index=False)
    with pytest.raises(ValueError, match="--decimal"):
        load(path)


def test_parquet_keeps_types_and_long_identifiers(tmp_path):
    path = tmp_path / "study.parquet"
    CLEAN.astype({"smoker": bool, "âge": "Int64", "y": object}).to_parquet(path)
    assert_frame_equal(load(path)[0], CLEAN)
    pd.DataFrame({"id": [2**60, 2**60 + 1]}).to_parquet(path)
    assert load(path, categorical=["id"])[0]["id"].nunique() == 2


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_declared_missing_codes_are_honoured(tmp_path, suffix):
    path = tmp_path / f"study.{suffix}"
    code = 9 if suffix == "sav" else "a"
    frame = pd.DataFrame({"age": [30, 99, 41, 50], "y": [0, 1, code, 1]})
    labels = {"y": {0: "well", 1: "ill"}, "age": {99: "refused"}}
    if suffix == "sav":
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"y": [9]})
    else:
        pyreadstat.write_dta(
            frame, path, variable_value_labels=labels, missing_user_values={"y": ["a"]}
        )
    read, summary = load(path)
    assert read["y"].astype(object).fillna("gap").tolist() == ["well", "ill", "gap", "ill"]
    assert read["age"].tolist() == [30, 99, 41, 50]
    assert "99 = refused" in summary
    read, _ = load(path, missing={None: ["refused"]}, numeric=["y"])
    assert_frame_equal(read, pd.DataFrame({"age": [30, None, 41, 50], "y": [0, 1, None, 1]}))


def test_sas_transport_files_give_text_not_bytes(tmp_path):
    path, expected = tmp_path / "study.xpt", CLEAN[["dose", "y"]]
    pyreadstat.write_xport(expected.astype({"y": object}), path)
    assert_frame_equal(load(path)[0], expected)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav", "sas7bdat"])
def test_a_file_with_the_wrong_extension_is_named(tmp_path, suffix):
    path = tmp_path / f"study.{suffix}"
    path.write_text(text(), "utf-8")
    with pytest.raises(ValueError, match=f"cannot be read as a .{suffix} file"):
        load(path)
