"""Compute the background statistics in slidcli/features/backgrounds from FLEURS.

Usage: python scripts/compute_backgrounds.py MANIFEST [CHECKPOINT...]

MANIFEST is a CSV file with the `path` and the language `label` of FLEURS clips (Conneau et al.
2022, Google Research, CC BY 4.0). The output has only the mean of each feature, and no audio.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from slidcli.config.load import ConfigSource
from slidcli.experiment.background import compute_background
from slidcli.experiment.run import prepare_run
from slidcli.experiment.workspace import open_workspace
from slidcli.extraction.bandwidth_selection import WIDEBAND
from slidcli.features.background import get_background_path
from slidcli.features.whisper import Whisper
from slidcli.store.files import save_arrays

# The mean needs many languages but few clips of each, and large checkpoints are slow.
CLIPS_PER_LANGUAGE = {
    "openai/whisper-tiny": 6,
    "openai/whisper-base": 6,
    "openai/whisper-small": 6,
    "openai/whisper-large-v3-turbo": 2,
}
SEGMENT_SECONDS = 5


def write_background(manifest_path: Path, checkpoint: str) -> Path:
    """Write the mean of every layer of `checkpoint` with its default options; return the path."""
    whisper = Whisper.model_validate({"checkpoint": checkpoint}).resolve_defaults()
    features = {"checkpoint": checkpoint, "layers": "all", "thin_after": whisper.thin_after}
    corpus = {"path": manifest_path, "per_label": CLIPS_PER_LANGUAGE[checkpoint]}
    config_values = {
        "corpus": {"layout": "manifest", **corpus},
        "features": [{"kind": "whisper", **features}],
        "audio": {"durations": [SEGMENT_SECONDS], "pieces": 1},
        "augment": [{"kind": "mixed", "copies": 1}],
    }
    config = ConfigSource.from_mapping(config_values).build_config()
    with open_workspace(config, show_progress=sys.stderr.isatty()) as workspace:
        source = replace(prepare_run(config, workspace).dataset_source, fixed_band=WIDEBAND)
        dataset = workspace.get_dataset(source)
    mean = compute_background(dataset).mean
    assert mean is not None
    families = dataset["column_family"]
    means_by_family = {
        family: mean[families == family].astype(np.float16) for family in np.unique(families)
    }
    return save_arrays(get_background_path(whisper), means_by_family)


if __name__ == "__main__":
    manifest_argument, *checkpoints = sys.argv[1:] or sys.exit(__doc__)
    for checkpoint_name in checkpoints or CLIPS_PER_LANGUAGE:
        print(write_background(Path(manifest_argument), checkpoint_name))
