"""The attribute tables in data/attributes, and the decoding of attributes to labels."""

import numpy as np
import pytest

from slidcli.models import CLASSIFIERS
from slidcli.models.model import compute_codebook_distances
from tests.helpers import REPOSITORY_ROOT

CODEBOOK_SHAPES = {"arabic_dpf": (34, 30), "english_arpabet": (40, 28)}


def load_bits_by_attribute(table_name):
    path = REPOSITORY_ROOT / "data" / "attributes" / f"{table_name}.csv"
    return CLASSIFIERS.parse_component({"kind": "attributes", "table": path}).bits_by_attribute


def load_codebook(table_name):
    """Return the bits of the table, of shape (labels, attributes)."""
    bits_by_attribute = load_bits_by_attribute(table_name)
    return np.array([list(bits.values()) for bits in bits_by_attribute.values()]).T


def compute_ambiguous_clip_distances(*, uses_soft_decoding):
    """Return the distance by label of a clip whose attributes are between ss10 and sb10."""
    bits_by_attribute = load_bits_by_attribute("arabic_dpf")
    probabilities = {name: bits["ss10"] for name, bits in bits_by_attribute.items()}
    probabilities |= {"emphatic": 0.9, "high": 0.4}
    distances = compute_codebook_distances(
        np.array([list(probabilities.values())]), load_codebook("arabic_dpf"), uses_soft_decoding
    )
    return dict(zip(bits_by_attribute["high"], distances[0], strict=True))


@pytest.mark.parametrize("table_name", CODEBOOK_SHAPES)
def test_codebook_has_expected_shape(table_name):
    assert load_codebook(table_name).shape == CODEBOOK_SHAPES[table_name]


def test_arabic_codebook_has_expected_set_bit_count():
    assert load_codebook("arabic_dpf").sum() == 206


@pytest.mark.parametrize("table_name", CODEBOOK_SHAPES)
def test_each_codeword_decodes_to_its_label(table_name):
    codebook = load_codebook(table_name)
    distances = compute_codebook_distances(codebook.astype(float), codebook, False)
    assert distances.argmin(axis=1).tolist() == list(range(len(codebook)))


def test_hard_decoding_breaks_tie_by_probability():
    distances = compute_ambiguous_clip_distances(uses_soft_decoding=False)
    assert min(distances, key=distances.get) == "sb10"


def test_soft_decoding_distances_match_reference():
    distances = compute_ambiguous_clip_distances(uses_soft_decoding=True)
    assert [distances["ss10"], distances["sb10"]] == pytest.approx([0.97, 0.37])


def test_labels_named_like_aggregates_are_kept(tmp_path):
    table_path = tmp_path / "attributes.csv"
    table_path.write_text("label,nasal\nall,0\nmean,1\nsum,1\nTotal,2\n")
    classifier = CLASSIFIERS.parse_component({"kind": "attributes", "table": table_path})
    assert classifier.bits_by_attribute == {"nasal": {"all": 0, "mean": 1, "sum": 1}}
