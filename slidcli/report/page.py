"""A report: one self-contained HTML page, with figures as PDF and tables as CSV and LaTeX."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from slidcli.errors import format_count
from slidcli.report.page_audio import get_audio_notice
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_number, format_percentage, format_timestamp
from slidcli.store.files import open_atomic, write_text
from slidcli.store.spreadsheet import write_csv

MAX_TABLE_ROWS = 500
FIGURE_SIZE_INCHES = (5.6, 3.4)

MATPLOTLIB_STYLE = {
    "text.parse_math": False,  # a label such as $c$ is literal text
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "slid",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Plot:
    """A figure of a report.

    Attributes:
        name: The stem of its PDF file.
        title: Its caption.
        draw_function: Draws the plot on the matplotlib figure that it receives.
        note: Text that is displayed below it.
    """

    name: str
    title: str
    draw_function: Callable[[Any], None]
    note: str = ""


@dataclass(frozen=True)
class Section:
    """A section of the HTML page.

    Attributes:
        title: Its heading.
        items: Its tables and plots, in display order.
        text: A paragraph below the heading.
        code_blocks: Collapsed blocks of preformatted text by caption, which follow `items`.
        bullet_points: A list that follows `text`.
    """

    title: str
    items: Sequence[Table | Plot] = ()
    text: str = ""
    code_blocks: dict[str, str] = field(default_factory=dict)
    bullet_points: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    """The output of `write_report`.

    Attributes:
        page_path: The path of `report.html`.
        written_files: The paths of all output files, including the page.
        tables: The tables by name.
    """

    page_path: Path
    written_files: list[Path]
    tables: dict[str, Table]

    def get_data_frames(self) -> dict[str, pd.DataFrame]:
        return {name: table.frame.reset_index(drop=True) for name, table in self.tables.items()}


def write_report(
    output_directory: Path,
    title: str,
    corpus_descriptions: list[str],
    summary_paragraphs: list[str],
    sections: list[Section],
) -> Report:
    """Write `report.html`, `tables/` and `figures/` in `output_directory`.

    Args:
        output_directory: The destination directory.
        title: The page title.
        corpus_descriptions: Lines below the title that name the corpora and features.
        summary_paragraphs: The main results and notes, which precede the sections.
        sections: The sections in display order.
    """
    page_path = output_directory / "report.html"
    table_directory = output_directory / "tables"
    written_files = [page_path]
    image_urls = {}
    tables = {}
    for section in sections:
        for item in section.items:
            if isinstance(item, Table):
                tables[item.name] = item
                csv_path = write_csv(table_directory / f"{item.name}.csv", item.frame)
                latex_path = write_text(table_directory / f"{item.name}.tex", item.to_latex())
                written_files += [csv_path, latex_path]
            else:
                pdf_path = output_directory / "figures" / f"{item.name}.pdf"
                image_urls[item.name] = _render_plot(item, pdf_path)
                written_files.append(pdf_path)
    html = load_template("page.html").render(
        title=title,
        date=date.today(),
        corpus_descriptions=corpus_descriptions,
        summary_paragraphs=summary_paragraphs,
        sections=sections,
        image_urls=image_urls,
        max_row_count=MAX_TABLE_ROWS,
        audio_notice=get_audio_notice(url for table in tables.values() for url in table.audio_urls),
    )
    return Report(write_text(page_path, html), written_files, tables)


def load_template(file_name: str) -> Template:
    """Load a Jinja template of this package. Rendering an undefined name raises an error."""
    environment = Environment(
        loader=PackageLoader("slidcli", "report"),
        autoescape=True,
        trim_blocks=True,
        undefined=StrictUndefined,
    )
    environment.globals.update(
        format_count=format_count,
        format_number=format_number,
        format_percentage=format_percentage,
        format_timestamp=format_timestamp,
    )
    return environment.get_template(file_name)


def _render_plot(plot: Plot, pdf_path: Path) -> str:
    """Save `plot` to `pdf_path`, and return it as an SVG data URL."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(MATPLOTLIB_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # matplotlib warns about each glyph that its bundled font lacks.
        warnings.simplefilter("ignore", UserWarning)
        figure = Figure(FIGURE_SIZE_INCHES, layout="constrained")
        plot.draw_function(figure)
        svg_buffer = io.BytesIO()
        svg_metadata = {"Date": None, "Creator": None, "Type": None}
        figure.savefig(svg_buffer, format="svg", metadata=svg_metadata)
        figure.set_layout_engine("none")
        with open_atomic(pdf_path) as pdf_file:
            figure.savefig(pdf_file, format="pdf", metadata={"CreationDate": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg_buffer.getvalue()).decode()
