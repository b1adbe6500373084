"""Infers a program's variables, runs it, and compares the two."""

import math
import warnings

import numpy as np
import pandas as pd

import torchlint_assert.linter  # noqa: F401 (loads the library models)
from torchlint_assert.data.tables import frames
from torchlint_assert.data.tables.columns import column_behind
from torchlint_assert.domain.arrays import Array
from torchlint_assert.domain.objects import Instance
from torchlint_assert.domain.values import NONE, Const, integer
from torchlint_assert.engine.command_line import Options
from torchlint_assert.engine.entry_points import analyse
from torchlint_assert.engine.model_table import models
from torchlint_assert.project.project import Project

_kept = {}


@models.function("builtins.keep_all", takes_choices=True)
def _keep_all(it, call):
    for name, value in call.kwargs.items():
        if frames.is_table(value):
            _kept[name] = Table(it, value)
        else:
            _kept[name] = value
    return NONE


class Table:
    def __init__(self, it, table: Instance):
        self.columns = frames.columns_of(it, table)
        self.rows = frames.rows_of(it, table)
        self.count = integer(frames.row_count(it, table))


def infer(folder, code, names):
    _kept.clear()
    path = folder / "program.py"
    path.write_text(f"{code}\nkeep_all({', '.join(f'{name}={name}' for name in names)})\n")
    project = Project.at(folder)
    analyse(project, project.load(path), models, Options())
    assert _kept.keys() == set(names), "the analysis did not get to the end"
    return dict(_kept)


def run(code, seed=0):
    np.random.seed(seed)
    names = {"np": np, "pd": pd}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(code, names)
    return names


def plain(real):
    def one(cell):
        if isinstance(cell, list | tuple | np.ndarray):
            return tuple(map(one, cell))
        return None if pd.isna(cell) else cell.item() if isinstance(cell, np.generic) else cell

    return [one(cell) for cell in (real.tolist() if hasattr(real, "tolist") else real)]


def _is_close(a, b):
    if isinstance(a, float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=1e-6)
    return a == b


def check(inferred, real):
    """Returns how many arrays were known cell by cell."""
    if isinstance(inferred, Table):
        assert inferred.count in (None, len(real))
        if inferred.rows is not None:
            assert list(inferred.columns) == list(real.columns)
        shared = [name for name in inferred.columns if name in real.columns]
        return sum(check(inferred.columns[name], real[name]) for name in shared)
    if isinstance(inferred, Const):
        assert _is_close(*plain([inferred.value, real])), (inferred.value, real)
        return 1
    if isinstance(inferred, Array) and not isinstance(real, pd.DataFrame):
        _check_array(inferred, real)
        return _check_cells(column_behind(inferred), real)
    return 0


def _check_array(inferred, real):
    elements, shape = inferred.elements, inferred.shape
    values = np.asarray(real)
    if inferred.dtype.name is not None and values.size:
        is_rounded = inferred.dtype.is_float and column_behind(inferred) is None
        assert values.dtype.kind == "f" if is_rounded else inferred.dtype.name == values.dtype.name
    cells = plain(values.reshape(-1))
    if any(isinstance(cell, tuple) for cell in cells):
        cells = [part for cell in cells for part in cell or ()]
    else:
        assert shape.rank in (None, values.ndim) or not values.size
        for size, length in zip(shape.sizes[::-1], values.shape[::-1], strict=False):
            assert integer(size) in (None, length)
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    assert all(elements.low - 1e-5 <= number <= elements.high + 1e-5 for number in numbers)
    assert not elements.is_whole or all(number % 1 == 0 for number in numbers)
    if elements.possible is not None:
        assert all(any(_is_close(float(v), n) for v in elements.possible) for n in numbers)
    if not elements.doubt and not elements.is_batch and (numbers or elements.constant is None):
        assert all(any(_is_close(float(w), n) for n in numbers) for w in elements.seen)


def _check_cells(column, real):
    if column is None or not column.rows.is_all:
        return 0
    cells, wanted = list(column.cells), plain(real)
    if not column.rows.is_ordered:
        cells, wanted = (sorted(side, key=_any_order) for side in (cells, wanted))
    assert len(cells) == len(wanted) and all(map(_is_close, cells, wanted)), (cells, wanted)
    labels = column.rows.index.labels
    if isinstance(real, pd.Series) and labels is not None and column.rows.is_ordered:
        assert list(labels) == plain(real.index)
    return 1


def _any_order(cell):
    return (0, cell, "") if isinstance(cell, int | float) else (1, 0, repr(cell))
