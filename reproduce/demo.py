"""Print the summary table at the end of `make demo`."""

import pandas as pd

from reproduce.corpora import REPOSITORY_ROOT
from slidcli import Experiment
from slidcli.report.tables import Table

CONFIG_FILE_BY_FEATURES = {
    "mel + RASTA-PLP (the paper's)": "demo.yaml",
    "Whisper": "demo_whisper.yaml",
}


def main() -> None:
    rows = []
    for feature_description, config_file in CONFIG_FILE_BY_FEATURES.items():
        result = Experiment(REPOSITORY_ROOT / "configs" / config_file).evaluate()
        assert result.accuracy_heard_voices is not None
        rows.append(
            {
                "features": feature_description,
                "seen speakers %": 100 * result.accuracy_heard_voices,
                "unseen speakers %": 100 * result.accuracy,
                "chance %": 100 * result.chance,
            }
        )
    print(f"\n{Table('demo', '', pd.DataFrame(rows)).to_text()}")


if __name__ == "__main__":
    main()
