"""missForest's method (Stekhoven and Bühlmann, 2012), with scikit-learn's forests on both cores."""

import sys

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

N_ROUNDS, N_TREES = 3, 50


def imputed(frame):
    categories, is_gap = frame.select_dtypes(exclude="number").columns, frame.isna()
    filled = frame.fillna(
        {
            name: cells.mode()[0] if name in categories else cells.mean()
            for name, cells in frame.items()
        }
    )
    for _ in range(N_ROUNDS):
        for name in is_gap.sum().sort_values(kind="stable").index:
            others, gaps = pd.get_dummies(filled.drop(columns=name)), is_gap[name]
            if name in categories:
                forest = RandomForestClassifier(N_TREES, n_jobs=-1, random_state=0)
            else:
                forest = RandomForestRegressor(
                    N_TREES, max_features=1 / 3, n_jobs=-1, random_state=0
                )
            forest.fit(others[~gaps], frame[name][~gaps])
            filled.loc[gaps, name] = forest.predict(others[gaps])
    return filled


if __name__ == "__main__":
    imputed(pd.read_csv(sys.argv[1])).to_csv(sys.argv[2], index=False)
