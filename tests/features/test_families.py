import numpy as np
import pytest

from slidcli.features.families import BLOCK_COUNT, TABLE_FAMILY, find_feature_families
from tests.helpers import require_module, resolve_feature_set


def group_names(feature_names, stored_families=None):
    """Return the family names of each grouping."""
    groupings = {}
    stored_families = stored_families or [TABLE_FAMILY] * len(feature_names)
    for family in find_feature_families(feature_names, stored_families):
        groupings.setdefault(family.grouping, []).append(family.name)
    return groupings


def list_feature_names(kind):
    return [feature.name for feature in resolve_feature_set(kind).describe_features()]


def test_mel_rasta_plp_families():
    assert group_names(list_feature_names("mel_rasta_plp")) == {
        "type": ["mel", "plp"],
        "derivative order": ["static", "delta", "delta-delta"],
        "band range": ["mel 0-9", "mel 10-19", "mel 20-29", "mel 30-39"],
        "statistic": ["mean", "std", "skew", "kurt", "p10", "p50", "p90", "absmean"],
    }


def test_band_range_contains_the_features_of_its_bands():
    names = list_feature_names("mel_rasta_plp")
    families = find_feature_families(names, [TABLE_FAMILY] * len(names))
    (mask,) = [family.mask for family in families if family.name == "mel 10-19"]
    assert mask.tolist() == [name.startswith("mel1") for name in names]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("mfcc_lpc", ["type", "statistic"]),
        ("mfcc_spectral", ["type", "statistic"]),
        ("phoneme_frames", ["type", "frame"]),
        pytest.param(
            "is10",
            ["type", "derivative order", "band range", "statistic"],
            marks=require_module("opensmile"),
        ),
    ],
)
def test_groupings_of_built_in_feature_set(kind, expected):
    assert list(group_names(list_feature_names(kind))) == expected


def test_whisper_families():
    blocks = ["enc03_mean", "enc03_std", "enc04_mean", "enc04_std", "dec"]
    names = [f"whisper_{block}_{index:04d}" for block in blocks for index in range(2)]
    assert group_names([*names, "whisper_lang_en"]) == {
        "layer": ["whisper_enc03", "whisper_enc04", "whisper_dec", "whisper_lang"],
        "statistic": ["mean", "std"],
    }


def test_repeated_feature_sets_have_separate_layers():
    names = [f"set{number}_encoder06_mean_000{index}" for number in (1, 2) for index in (0, 1)]
    assert group_names(names) == {"type": ["set1_encoder", "set2_encoder"]}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("mfcc_0 mfcc_1 lpc_0 lpc_1", ["mfcc", "lpc"]),
        ("pitch.mean pitch.std energy.mean energy.std", ["pitch", "energy"]),
        ("a1 a2 a10 b1 b2", ["a", "b"]),
        ("signal[0] signal[1] noise[2] noise[3]", ["signal", "noise"]),
        ("fam-1-x fam-1-y fam-2-x fam-2-y", ["fam-1", "fam-2"]),
        ("fam0_00 fam0_01 fam10_00 fam10_01", ["fam0", "fam10"]),
        ("pitchMean pitchStd ZCRMean ZCRStd", ["pitch", "ZCR"]),
        ("x_a1 x_a2 x_b1 x_b2", ["x_a", "x_b"]),
        ("mfcc_0 mfcc_1 speech_rate", ["mfcc", "speech_rate"]),
        ("höhe1 höhe2 音量1 音量2", ["höhe", "音量"]),
    ],
)
def test_table_columns_are_grouped_by_name(names, expected):
    assert group_names(names.split())["name"] == expected


def test_numbered_families_stay_apart_beside_an_unrelated_column():
    names = ["fam0_0", "fam0_1", "fam1_0", "fam1_1", "age"]
    assert group_names(names)["name prefix"] == ["fam0", "fam1", "age"]


def test_shared_suffixes_are_families():
    names = ["pitch.mean", "pitch.std", "energy.mean", "energy.std"]
    assert group_names(names)["name suffix"] == ["mean", "std"]


@pytest.mark.parametrize("names", ["age height weight", "x0 x1 x2", "1 2 3", "% # x"])
def test_each_unrelated_column_is_a_family(names):
    assert group_names(names.split()) == {"column": names.split()}


def test_one_hot_features_of_a_column_are_one_family():
    families = find_feature_families(["x0=dark red", "x0=blue", "x1"], [TABLE_FAMILY] * 3)
    assert {family.name: family.mask.sum() for family in families} == {"x0": 2, "x1": 1}


def test_many_unnamed_columns_are_partitioned_into_blocks():
    families = find_feature_families([f"x{index}" for index in range(2010)], [TABLE_FAMILY] * 2010)
    assert (len(families), families[0].name) == (BLOCK_COUNT, "x0 to x100")
    assert (np.sum([family.mask for family in families], axis=0) == 1).all()


def test_stored_families_apply_to_unknown_names():
    assert group_names(["x0", "x1", "x2"], ["a", "a", "b"]) == {"type": ["a", "b"]}


@pytest.mark.parametrize("names", [["x0"], ["x", "x"]])
def test_single_feature_name_has_no_family(names):
    assert group_names(names) == {}
