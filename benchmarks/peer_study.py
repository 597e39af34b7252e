"""Run repeated MAFESE searches, score each on unseen speakers, and print the number of fits.

Usage, in the .venv-peers environment: peer_study.py TABLE.csv REPEAT_COUNT BUDGET NEIGHBOUR_COUNT
"""

import sys

import numpy as np
import pandas as pd
from peers import CountingKnnClassifier, count_epochs, run_mafese_search
from sklearn.model_selection import GroupShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler


def main(table_path: str, repeat_count: int, budget: int, neighbour_count: int) -> None:
    table = pd.read_csv(table_path)
    y = table.pop("label").to_numpy()
    speakers = table.pop("speaker")
    X = table.to_numpy()
    splitter = GroupShuffleSplit(1, test_size=0.2, random_state=0)
    train_rows, test_rows = next(splitter.split(X, y, speakers))
    X = StandardScaler().fit(X[train_rows]).transform(X)
    # slid excludes a fifth of the training rows from its search, so exclude as many here.
    search_rows = train_rows[: len(train_rows) * 4 // 5]
    is_validation = np.arange(len(search_rows)) % 4 == 0
    epoch_count = count_epochs(budget)
    for seed in range(repeat_count):
        mask = run_mafese_search(
            X[search_rows], y[search_rows], is_validation, epoch_count, neighbour_count, seed
        )
        classifier = KNeighborsClassifier(neighbour_count)
        classifier.fit(X[train_rows][:, mask], y[train_rows])
        classifier.score(X[test_rows][:, mask], y[test_rows])
    print(CountingKnnClassifier.fit_count)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
