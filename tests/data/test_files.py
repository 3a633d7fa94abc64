"""The sample files, saved again as people and programs save them."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import rdata

import rlssm_pymc as rl
from rlssm_pymc.data import limits


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def upper_header(text):
    header, body = text.split("\n", 1)
    return f"{header.upper()}\n{body}"


TEXT_FORMS = {
    "plain": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",,", ",NA,").replace(",,", ",NA,").replace(",\n", ",NA\n").replace(",", "  "),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: 'Study 2, the "bandit task\nsubject,all\n\n' + text,
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n", 7),
    "empty columns": lambda text: each_line(text, lambda line: f",{line},,"),
    "trailing separator": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", "\xa0\n"),
    "quoted": lambda text: each_line(text, lambda line: '"' + line.replace(",", '","') + '"'),
    "upper-case headers": upper_header,
    "mixed-case responses": lambda text: text.replace(",left,", ",Left,", 9).replace(",right,", ",RIGHT,"),
    "repeated header": lambda text: text + text.split("\n")[0],
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_forms_read_alike(sample, form, tmp_path):
    path = tmp_path / "trials.csv"
    path.write_bytes(TEXT_FORMS[form](sample.text).encode())
    sample.assert_same(path)


def test_a_footer_does_not_turn_numbers_into_text(three, tmp_path):
    (path := tmp_path / "trials.csv").write_text(three.text + "Total,,all,,,,chance\n")
    assert three.assert_same(path).column("p_left").dtype == float


def write_r(write):
    def save(table, path):
        texts = table.select_dtypes("str").columns
        write(path, table.astype(dict.fromkeys(texts, pd.StringDtype("python"))))

    return save


FORMATS = {
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": pd.DataFrame.to_parquet,
    "rds": write_r(rdata.write_rds),
    "RData": write_r(lambda path, table: rdata.write_rda(path, {"notes": table[["trial"]], "dat": table})),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_formats_read_alike(sample, suffix, tmp_path):
    path = tmp_path / f"trials.{suffix}"
    FORMATS[suffix](sample.table, path)
    sample.assert_same(path)
    path.write_bytes(path.read_bytes()[:200])
    sample.assert_refused("cannot be read", path)


def test_the_sheet_with_trials_is_found_but_not_picked_among_several(two, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        two.table[["subject"]].to_excel(book, sheet_name="notes")
        two.table.to_excel(book, sheet_name="young")
    two.assert_same(path)
    with pd.ExcelWriter(path, mode="a") as book:
        two.table.to_excel(book, sheet_name="old")
    two.assert_refused("Several sheets.*young, old", path)


def test_one_file_per_subject(sample, tmp_path):
    for index, (subject, part) in enumerate(sample.table.groupby("subject")):
        (part.rename(columns=str.upper) if index else part).to_csv(tmp_path / f"{subject}.csv", index=False)
    sample.assert_same(tmp_path)
    sample.assert_same(sorted(tmp_path.iterdir(), reverse=True))


def test_file_names_stand_in_for_a_subject_column(two, tmp_path):
    for subject, part in two.table.groupby("subject"):
        part.drop(columns="subject").to_csv(tmp_path / f"{subject}.csv", index=False)
    two.assert_same(tmp_path)
    assert two.read(tmp_path / "007.csv", subject=None).subjects.tolist() == ["007"]


def test_files_that_do_not_belong_together(two, tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for path, (_, part) in zip(paths, two.table.groupby("block"), strict=True):
        part.to_csv(path, index=False)
    two.assert_refused("several files.*`order`", paths)
    two.assert_same(paths[::-1], order=two.order)
    two.assert_refused("twice", [paths[0], paths[0]])
    two.table.drop(columns="reward").to_csv(paths[1])
    two.assert_refused("b.csv lacks the column reward", paths)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(two, encoding, tmp_path):
    (path := tmp_path / "trials.txt").write_text(two.text, encoding=encoding)
    two.assert_refused("encoding=", path)
    two.assert_same(path, encoding=encoding)


@pytest.mark.parametrize("thousands", [",", "."])
def test_thousands_are_not_taken_for_decimals(two, thousands, tmp_path):
    rt = (two.table["rt"] * 1000).map(lambda ms: f"{ms:,.0f}".replace(",", thousands), na_action="ignore")
    two.table.assign(rt=rt).to_csv(path := tmp_path / "trials.csv", sep=";")
    two.assert_refused("thousands", path, rt_unit="ms")


def test_unquoted_decimal_commas_do_not_shift_columns(two, tmp_path):
    (path := tmp_path / "trials.csv").write_text(two.text.replace(".", ","), encoding="utf-8")
    two.assert_refused("more cells than headers", path)


def test_errors_name_the_row_as_a_spreadsheet_shows_it(two, tmp_path):
    text = two.changed("rt", 2, "fast").to_csv(index=False)
    (path := tmp_path / "trials.csv").write_text("Title\n\n" + text, encoding="utf-8")
    two.assert_refused(r"'rt' must hold numbers: found 'fast' \(trials.csv, row 6\)", path)


def test_labels_keep_their_text_and_other_columns_get_types(untimed, tmp_path):
    table = untimed.table.assign(dose=0.5, drug="None", sure="TRUE")
    for labels in (["1.1", "1.10", "1e3"], ["AB", "NA", "None"]):
        table["subject"] = np.repeat(labels, 20)
        table.to_csv(path := tmp_path / "trials.csv")
        trials = untimed.read(path)
        assert trials.subjects.tolist() == labels
    assert trials.table.loc[0, ["pair", "dose", "drug", "sure"]].tolist() == [
        table["pair"][0],
        0.5,
        "None",
        True,
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "holds no table"),
        ("a.csv", b"subject,choice,reward\n", "holds no table"),
        ("a.csv", b'subject,choice,reward\n1,"left,1\n', "cannot be read"),
        ("a.csv", b"1,left,0\n1,right,1\n", "Unknown column 'subject'"),
        ("a.xlsx", b"subject,choice", "cannot be read"),
        ("a.mat", b"", "format .* is unknown"),
    ],
)
def test_unusable_files(untimed, name, content, cause, tmp_path):
    untimed.assert_refused("no file", tmp_path / name)
    (tmp_path / name).write_bytes(content)
    untimed.assert_refused(cause, tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_input_over_the_limit_is_refused_within_2_gb(tmp_path):
    with (tmp_path / "bytes.csv").open("wb") as file:
        file.truncate(3_000_000_000)
    (tmp_path / "rows.csv").write_bytes(b"subject,choice,rt,reward\n" + b"1,1,1,1\n" * (limits.MAX_ROWS + 1))
    pd.DataFrame({"a": np.zeros(limits.MAX_ROWS + 1, dtype="int8")}).to_parquet(tmp_path / "rows.parquet")
    script = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
import rlssm_pymc as rl
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        rl.read_trials(path, state=None)
    except rl.InputError as error:
        print(error)
print(*{"pymc", "pytensor", "numba"}.intersection(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    *messages, heavy_imports = result.stdout.splitlines()
    assert [message.startswith("The input is too large") for message in messages] == [True] * 3
    assert not heavy_imports


def test_packed_files_count_at_their_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    (tmp_path / "a.rds").write_bytes(gzip.compress(bytes(20_000)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", bytes(20_000))
    for path in tmp_path.iterdir():
        with pytest.raises(rl.InputError, match="too large"):
            rl.read_trials(path, state=None)
