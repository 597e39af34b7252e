"""`slid init` on each corpus layout, followed by `extract` and `select` on the generated config."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import yaml

from tests.corpora import builders
from tests.helpers import Project, invoke_cli, load_npz

pytestmark = pytest.mark.slow


class LayoutCase(NamedTuple):
    layout: str
    write_corpus: Callable
    label_count: int = 3
    speaker_count: int = 6


LAYOUT_CASES = [
    LayoutCase("folders", builders.write_label_directories),
    LayoutCase("common_voice", builders.write_common_voice),
    LayoutCase("css10", builders.write_css10, speaker_count=3),
    LayoutCase("voxforge", builders.write_voxforge),
    LayoutCase("indic_tts", builders.write_indic_tts, label_count=4),
    LayoutCase("fleurs", builders.write_fleurs, speaker_count=1),
    LayoutCase("kaldi", builders.write_kaldi),
    LayoutCase("textgrid", builders.write_textgrids),
]
FAST_SETTINGS = {"features": "mfcc_lpc", "compute__jobs": 1}


@pytest.fixture(scope="module", params=LAYOUT_CASES, ids=lambda case: case.layout)
def layout_case(request):
    return request.param


@pytest.fixture(scope="module")
def initialisation(tmp_path_factory, layout_case):
    """The project whose config `slid init` generated, and the output of that command."""
    directory = tmp_path_factory.mktemp(layout_case.layout)
    layout_case.write_corpus(directory / "corpus")
    project = Project(directory)
    project.config_path.unlink()
    result = invoke_cli("init", directory / "corpus", "--output", project.config_path)
    return SimpleNamespace(project=project, output=result.output)


@pytest.fixture(scope="module")
def feature_arrays(initialisation):
    return load_npz(initialisation.project.run_command("extract", **FAST_SETTINGS)["features"])


def test_init_detects_layout(initialisation, layout_case):
    config = yaml.safe_load(initialisation.project.config_path.read_text())
    assert config["corpus"]["layout"] == layout_case.layout


def test_single_speaker_warning_appears_only_for_css10(initialisation, layout_case):
    has_warning = "Labels with only one speaker" in initialisation.output
    assert has_warning == (layout_case.layout == "css10")


def test_generated_config_extracts_all_clips(feature_arrays):
    assert len(feature_arrays["X"]) == len(builders.DEMO_ROWS)


def test_extracted_label_count_matches_corpus(feature_arrays, layout_case):
    assert len(set(feature_arrays["label"])) == layout_case.label_count


def test_extracted_speaker_count_matches_corpus(feature_arrays, layout_case):
    assert len(set(feature_arrays["speaker"])) == layout_case.speaker_count


def test_generated_config_runs_feature_selection(initialisation):
    result = initialisation.project.run_command("select", select__budget=30, **FAST_SETTINGS)
    assert result["evaluations"] > 0
