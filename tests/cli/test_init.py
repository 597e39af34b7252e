"""The warnings, errors and tier selection of `slid init`."""

import shutil

import numpy as np
import pytest
import yaml

from tests.corpora.builders import write_multi_tier_eaf
from tests.helpers import DEMO_DIRECTORY, get_cli_error, invoke_cli, read_demo_clip, write_audio


@pytest.fixture(scope="module")
def confounded_corpus_output(tmp_path_factory):
    """The output for a corpus with duplicates, whose labels differ in duration and sample rate."""
    directory = tmp_path_factory.mktemp("confounded")
    corpus_directory = directory / "corpus"
    for index in range(40):
        demo_index = index // 2 * 2 if index < 39 else 1
        samples = read_demo_clip(demo_index)[:8000]
        if index % 2:
            write_audio(corpus_directory / "b" / f"{index}.wav", np.tile(samples, 4), 16_000)
        else:
            write_audio(corpus_directory / "a" / f"{index}.wav", samples, 8000)
    shutil.copy(corpus_directory / "a/0.wav", corpus_directory / "a/duplicate.wav")
    return invoke_cli("init", corpus_directory, "--output", directory / "config.yaml").output


@pytest.fixture
def config_path(tmp_path):
    return tmp_path / "config.yaml"


@pytest.fixture
def elan_arguments(tmp_path, config_path):
    """The arguments of `slid init` for an ELAN corpus with several tiers and no default tier."""
    write_multi_tier_eaf(tmp_path)
    return ["init", tmp_path, "--output", config_path]


@pytest.mark.slow
@pytest.mark.parametrize(
    "expected_warning",
    [
        pytest.param("Speakers are not known", id="unknown_speakers"),
        pytest.param("sample rate or bandwidth is a confound", id="sample_rate"),
        pytest.param("The clip duration is a confound", id="duration"),
        pytest.param("Duplicate or near-duplicate audio", id="duplicates"),
    ],
)
def test_init_warns_about_corpus_defect(confounded_corpus_output, expected_warning):
    assert expected_warning in confounded_corpus_output


def test_init_rejects_existing_output_path(config_path):
    config_path.write_text("seed: 1\n")
    assert "already exists" in get_cli_error("init", DEMO_DIRECTORY, "--output", config_path)


def test_ambiguous_tier_error_names_tier_option(elan_arguments):
    assert "--set corpus.tier=NAME" in get_cli_error(*elan_arguments)


def test_ambiguous_tier_error_lists_tiers(elan_arguments):
    assert "code@A: 1 annotation: 'fr'" in get_cli_error(*elan_arguments)


def test_unknown_override_error_suggests_closest_key(elan_arguments):
    assert "Did you mean 'tier'" in get_cli_error(*elan_arguments, "--set", "corpus.teir=x")


@pytest.mark.parametrize(
    "overrides", [[], ["--set", "corpus.teir=x"]], ids=["ambiguous_tier", "unknown_key"]
)
def test_failed_init_writes_no_config(elan_arguments, config_path, overrides):
    get_cli_error(*elan_arguments, *overrides)
    assert not config_path.exists()


def test_init_prints_selected_tiers(elan_arguments):
    result = invoke_cli(*elan_arguments, "--set", "corpus.tier=code@*")
    assert "come from code@A, code@B" in result.stdout


def test_tier_override_is_written_to_config(elan_arguments, config_path):
    invoke_cli(*elan_arguments, "--set", "corpus.tier=code@*")
    assert yaml.safe_load(config_path.read_text())["corpus"]["tier"] == "code@*"


def test_mixed_annotation_formats_require_explicit_layout(tmp_path, elan_arguments):
    (tmp_path / "interview.TextGrid").touch()
    assert "--set corpus.layout=elan" in get_cli_error(*elan_arguments)
