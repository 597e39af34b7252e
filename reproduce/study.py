"""Run one paper's experiments, and report their results next to the published results."""

import logging
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from reproduce.corpora import REPOSITORY_ROOT, RUNS_DIRECTORY, Config
from slidcli import CompareResult, EvaluateResult, Experiment, InputError
from slidcli.config.load import parse_settings
from slidcli.report.page import Plot, Section, write_report
from slidcli.report.tables import Table
from slidcli.scoring.protocol_title import ProtocolCaveat

IS_SAMPLE_RUN = "--sample" in sys.argv
RUN_NAME_SUFFIX = "_sample" if IS_SAMPLE_RUN else ""
# Overrides for every experiment, as in `make reproduce SET="compute.jobs=4"`.
COMMAND_LINE_SETTINGS = parse_settings(
    [argument.removeprefix("--set=") for argument in sys.argv if argument.startswith("--set=")]
)


def get_runs_directory() -> Path:
    return Path(COMMAND_LINE_SETTINGS.get("runs", RUNS_DIRECTORY)).expanduser().absolute()


@dataclass
class Study:
    """The experiments of one paper, and the report that collects their tables and plots.

    Attributes:
        name: The paper's short name, which is part of the output directory's name.
        title: The title of the report.
        sample_reductions: A description of each change that `--sample` makes to the paper's setup.
        introduction: The first paragraphs of the report, for a study that reproduces no paper.
        sections: The report sections that have been added.
        step_reports: The name and report path of each completed step.
        corpus_descriptions: A line for each distinct corpus and feature set, in order of first use.
    """

    name: str
    title: str
    sample_reductions: list[str]
    introduction: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    step_reports: list[tuple[str, str]] = field(default_factory=list)
    corpus_descriptions: list[str] = field(default_factory=list)

    @property
    def output_directory(self) -> Path:
        return get_runs_directory() / f"reproduce_{self.name}{RUN_NAME_SUFFIX}"

    def create_experiment(self, step_name: str, config_name: str, settings: Config) -> Experiment:
        """Create an experiment, and record its corpus for the report.

        Args:
            step_name: The name of the step in progress messages and in the report.
            config_name: The stem of a file in configs/.
            settings: Overrides by dotted key. `COMMAND_LINE_SETTINGS` take precedence.
        """
        print(f"{self.name}: {step_name}", file=sys.stderr)
        merged_settings = {
            "name": f"{config_name}{RUN_NAME_SUFFIX}",
            **settings,
            **COMMAND_LINE_SETTINGS,
            "runs": get_runs_directory(),
        }
        config_path = REPOSITORY_ROOT / f"configs/{config_name}.yaml"
        experiment = Experiment(config_path, merged_settings, progress=sys.stderr.isatty())
        config = experiment.config
        feature_kinds = " + ".join(feature_set["kind"] for feature_set in config["features"])
        corpus_path = config["corpus"]["path"]
        description = f"Corpus {config_name}: {corpus_path}. Features: {feature_kinds}."
        if description not in self.corpus_descriptions:
            self.corpus_descriptions.append(description)
        return experiment

    def run_evaluation(self, step_name: str, config_name: str, settings: Config) -> EvaluateResult:
        """Run `Experiment.evaluate` and record its report. See `create_experiment`."""
        result = self.create_experiment(step_name, config_name, settings).evaluate()
        self.step_reports.append((step_name, str(result.report)))
        return result

    def run_comparison(self, step_name: str, config_name: str, settings: Config) -> CompareResult:
        """Run `Experiment.compare` and record its report. See `create_experiment`."""
        result = self.create_experiment(step_name, config_name, settings).compare()
        self.step_reports.append((step_name, str(result.report)))
        return result

    def add_section(self, title: str, *items: Table | Plot, text: str = "") -> None:
        self.sections.append(Section(title, items, text))

    def copy_figures(self, result: EvaluateResult, target_by_source: dict[str, str]) -> None:
        """Copy PDF figures from the report of `result`, and skip those that it lacks.

        Args:
            result: The evaluation whose report has the figures.
            target_by_source: The new file stem (the paper's figure number) by original stem.
        """
        figure_directory = self.output_directory / "figures"
        figure_directory.mkdir(parents=True, exist_ok=True)
        for source_stem, target_stem in target_by_source.items():
            source_path = result.report.parent / "figures" / f"{source_stem}.pdf"
            if source_path.exists():
                shutil.copyfile(source_path, figure_directory / f"{target_stem}.pdf")

    def run_steps(self, *steps: Callable[["Study"], None]) -> None:
        """Call each of `steps` with this study, and write the report. Exit on an `InputError`."""
        logging.basicConfig(format="%(message)s")
        logging.getLogger("slidcli").setLevel(logging.INFO)
        try:
            for step in steps:
                step(self)
        except InputError as error:
            sys.exit(f"Error: {error}")
        self._write_report()

    def _build_summary(self) -> list[str]:
        paragraphs = [*self.introduction] or [
            "The published results are for context and are not acceptance thresholds: no paper's "
            "protocol holds out test data."
        ]
        if IS_SAMPLE_RUN:
            if not self.introduction:
                paragraphs.insert(0, "This sample run uses a substitute corpus, not the paper's.")
            paragraphs += [f"Reduction: {reduction}." for reduction in self.sample_reductions]
        paragraphs += [f"Override: {key}={value}." for key, value in COMMAND_LINE_SETTINGS.items()]
        return paragraphs

    def _write_report(self) -> None:
        """Write the HTML report, and print its summary and its expanded tables."""
        summary = self._build_summary()
        step_frame = pd.DataFrame(self.step_reports, columns=["step", "report"])
        step_table = Table("runs", "The full report of each step", step_frame, is_collapsed=True)
        self.add_section("Runs", step_table)
        report = write_report(
            self.output_directory, self.title, self.corpus_descriptions, summary, self.sections
        )
        print(self.title, *summary, sep="\n")
        for section in self.sections:
            for item in section.items:
                if isinstance(item, Table) and not (item.is_collapsed or item.is_hidden):
                    print(f"\n{item.title}\n{item.to_text()}")
        print(f"\nreport: {report.page_path}")


def load_published_results(name: str) -> pd.DataFrame:
    """Load reproduce/published/<name>.csv."""
    return pd.read_csv(Path(__file__).parent / "published" / f"{name}.csv")


def find_leaky_rows(table: pd.DataFrame) -> pd.Series:
    """Return a boolean mask of the rows whose `protocol` column names a leaky protocol."""
    return table["protocol"].str.contains(ProtocolCaveat.LEAKY.value)


def summarise_variants(result: CompareResult) -> pd.DataFrame:
    """Average a comparison by variant, with the leaky protocol's accuracy in a separate column."""
    folds = result.table
    is_leaky = find_leaky_rows(folds)
    held_out_folds = folds[~is_leaky].groupby("variant", sort=False)
    summary = pd.DataFrame({"accuracy %": 100 * held_out_folds["accuracy"].mean()})
    if is_leaky.any():
        leaky_accuracies = folds[is_leaky].groupby("variant")["accuracy"].mean()
        summary["as published (leaky) %"] = 100 * leaky_accuracies
    summary["columns"] = held_out_folds["selected"].mean().round().astype(int)
    summary["search s"] = held_out_folds["search_seconds"].mean()
    return summary.reset_index()
