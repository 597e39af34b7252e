"""Loading a config file: scalar types, numeric strings, defaults, paths and variables."""

import pytest

import slidcli
from slidcli.models.search_space import ContinuousDimension, Tuning
from tests.config.config_files import MINIMAL_CONFIG, load_config_text
from tests.helpers import WHISPER_TINY_OPTIONS


@pytest.fixture
def default_config(tmp_path):
    """A config with an empty section, and a corpus path that defaults to `../data/cv`."""
    return load_config_text(tmp_path, "corpus:\n  path: ${UNSET_DIRECTORY:-../data}/cv\nselect:\n")


def test_labels_are_parsed_as_strings(tmp_path):
    config = load_config_text(tmp_path, MINIMAL_CONFIG + "  labels: [no, nan, NA, 007, 1.10]\n")
    assert config.corpus.labels == ["no", "nan", "NA", "007", "1.10"]


def test_scientific_notation_is_parsed_as_float(tmp_path):
    config = load_config_text(tmp_path, MINIMAL_CONFIG + "classifiers: [{kind: mlp, alpha: 1e-6}]")
    assert config.classifiers[0].alpha == 1e-6


def test_name_defaults_to_file_stem(default_config):
    assert default_config.name == "example"


def test_runs_directory_is_relative_to_config_file(tmp_path, default_config):
    assert default_config.runs == tmp_path / "runs"


def test_variable_default_is_resolved_relative_to_config_file(tmp_path, default_config):
    assert default_config.corpus.path == tmp_path.parent / "data/cv"


def test_environment_variable_is_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUS_ROOT", "/datasets")
    config = load_config_text(tmp_path, "corpus:\n  path: ${CORPUS_ROOT}/cv")
    assert str(config.corpus.path) == "/datasets/cv"


@pytest.mark.parametrize("bounds", [[".1", ".9"], ["+0.1", "9.e-1"]], ids=" to ".join)
def test_tuning_bounds_accept_numeric_strings(bounds):
    dimensions = Tuning.model_validate({"space": {"shrinkage": bounds}}).parse_dimensions()
    assert dimensions == {"shrinkage": ContinuousDimension(0.1, 0.9, is_log_scale=False)}


@pytest.mark.parametrize("pad", ["45.", "+45", "4_5", "-.5"])
def test_out_of_range_pad_string_is_rejected(pad):
    config = {"corpus": {"path": "corpus"}, "features": WHISPER_TINY_OPTIONS | {"pad": pad}}
    with pytest.raises(slidcli.InputError, match="0 to 30 seconds"):
        slidcli.Experiment(config)
