"""The number formats of LaTeX tables."""

import pandas as pd
import pytest

from slidcli.report.column_formats import P_VALUE_FORMAT, PERCENTAGE_FORMAT
from slidcli.report.tables import Table


@pytest.mark.parametrize(
    ("column_index", "expected"),
    [
        pytest.param(0, ["123.5", "0.0"], id="uniform_decimals"),
        pytest.param(1, ["$-$1.3", "0.0"], id="minus_sign"),
        pytest.param(2, [r"\textless{}0.001 \\", r"0.500 \\"], id="p_value"),
    ],
)
def test_latex_column_is_formatted(column_index, expected):
    frame = pd.DataFrame({"s": [123.456, 0.0004], "gap %": [-1.26, -0.01], "Holm p": [1e-9, 0.5]})
    column_formats = {"gap %": PERCENTAGE_FORMAT, "Holm p": P_VALUE_FORMAT}
    rows = Table("", "", frame, column_formats=column_formats).to_latex().splitlines()[5:7]
    assert [row.split(" & ")[column_index] for row in rows] == expected
