"""Corpus readers, one for each layout, and the filters on the clip table that they return."""

from slidcli.options import Registry

# `slid diarize` writes these values, and the layouts textgrid and elan read them.
LANGUAGE_TIER_NAME = "language"
UNKNOWN_LABEL = "unknown"  # out-of-set speech

LAYOUTS = Registry(
    __name__,
    {
        "manifest": "manifest:ManifestCorpus",
        "common_voice": "common_voice:CommonVoice",
        "fleurs": "fleurs:Fleurs",
        "kaldi": "kaldi:Kaldi",
        "css10": "css10:Css10",
        "voxforge": "voxforge:VoxForge",
        "indic_tts": "indic_tts:IndicTts",
        "textgrid": "textgrid:TextGrid",
        "elan": "elan:Elan",
        "table": "feature_table:FeatureTable",
        # This layout is last, because `slid init` selects the first layout that matches.
        "folders": "label_directories:LabelDirectoryCorpus",
    },
    discriminator="layout",
)
