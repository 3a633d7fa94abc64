import datetime
from dataclasses import fields, replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import rlssm_pymc as rl
from rlssm_pymc.data.storage import from_dataset, to_dataset


def assert_survives(trials, folder):
    xr.DataTree.from_dict({"trials": to_dataset(trials)}).to_netcdf(folder / "fit.nc", engine="h5netcdf")
    with xr.open_datatree(folder / "fit.nc", engine="h5netcdf") as tree:
        loaded = from_dataset(tree["trials"].to_dataset())
    pd.testing.assert_frame_equal(loaded.table, trials.table, check_exact=True)
    pd.testing.assert_index_equal(loaded.subjects, trials.subjects, exact=True)
    for name in {field.name for field in fields(trials)} - {"table", "subjects"}:
        before, after = getattr(trials, name), getattr(loaded, name)
        if isinstance(before, np.ndarray):
            np.testing.assert_array_equal(after, before, strict=True)
        else:
            assert after == before
    return loaded


def test_samples_survive(sample, tmp_path):
    assert_survives(sample.read(sample.path), tmp_path)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(120, 0, -2, name="back"),
        pd.Index(["a", None, 1] * 20, dtype=object),
        pd.MultiIndex.from_product([["x", "y"], range(30)], names=["subject", None]),
        pd.CategoricalIndex(["u", "v"] * 30, name=3),
    ],
)
def test_odd_tables_survive(two, index, tmp_path):
    mixed = [1, "1", None, np.nan, pd.NA, 2.5, True, (1, "a"), [2], {"k": 1}, b"\xff", Decimal("1.10")]
    mixed += [datetime.date(2020, 1, 2), pd.Timestamp("2020-01-02 03:04"), 10**30]
    odd = {
        "a/b \0é": pd.Series(mixed * 4, dtype=object),
        "": pd.Series(["", None, "NA"] * 20, dtype="str"),
        7: pd.Categorical([3, None, "x"] * 20, categories=["x", 3, "unused"], ordered=True),
        ("a", 1): pd.array([1, None] * 30, dtype="Int32"),
        "note": pd.array(["a", None] * 30, dtype="string"),
        "sure": pd.array([True, None] * 30, dtype="boolean"),
        "bin": pd.cut(two.table["rt"], 3),
        "when": pd.date_range("2020-01-01", periods=60, tz="Europe/Amsterdam"),
        "small": np.ones(60, dtype="float32"),
    }
    table = pd.concat([two.table, pd.DataFrame(odd), two.table[["cue"]]], axis=1).set_axis(index)
    assert_survives(two.read(table, deadline=4), tmp_path)


def test_loading_does_not_check_the_table_again(two, tmp_path):
    trials = two.read()
    assert_survives(replace(trials, rt=trials.rt * 1000, table=trials.table[["cue"]]), tmp_path)


def test_damage_is_named(two):
    dataset = to_dataset(two.read())
    for damaged in (dataset.drop_vars("choice"), dataset.isel(table_byte=slice(100)), dataset.drop_attrs()):
        with pytest.raises(rl.InputError, match="damaged"):
            from_dataset(damaged)
