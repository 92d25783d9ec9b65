"""Tables and columns from other libraries as pandas ones, with their gaps and categories."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd


def as_pandas(values: Any) -> Any:
    """Polars and Arrow data as pandas data, and masked cells as gaps; anything else unchanged."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.names is None:
        filled = values.data.astype(float if values.dtype.kind in "biuf" else object)
        filled[np.ma.getmaskarray(values)] = np.nan
        return filled if np.ma.is_masked(values) else values.data
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray):
        return values
    if type(values).__module__.startswith("pyarrow") and hasattr(values, "to_pandas"):
        return values.to_pandas()
    wrapped = nw.from_native(values, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.DataFrame):
        return pd.DataFrame({name: _series(wrapped[name]) for name in wrapped.columns})
    return _series(wrapped) if isinstance(wrapped, nw.Series) else values


def _series(column: nw.Series[Any]) -> pd.Series:
    # Polars' own to_pandas needs pyarrow.
    dtype = "category" if column.dtype in (nw.Categorical, nw.Enum) else None
    return pd.Series(column.to_numpy(), dtype=dtype, name=column.name or None)
