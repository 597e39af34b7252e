"""The markers of the plot of feature families."""

import pandas as pd
from matplotlib.figure import Figure

from slidcli.report.family_plots import draw_family_scores


def get_marker_style(significance):
    """Return the vertices and the face colour of the marker of one family."""
    columns = ["alone %", "alone low %", "alone high %", "loss", "loss low", "loss high"]
    families = pd.DataFrame([[50.0] * len(columns)], columns=columns).assign(
        grouping="name", family="pitch", significant=pd.array([significance], "boolean")
    )
    figure = Figure()
    draw_family_scores(families, ["loss"], 50, 90, figure)
    markers = figure.axes[0].collections[-1]
    return markers.get_paths()[0].vertices.tobytes(), markers.get_facecolor().tobytes()


def test_significant_insignificant_and_untested_families_have_distinct_markers():
    assert len({get_marker_style(value) for value in (True, False, None)}) == 3
