"""A random forest, trained by scikit-learn and stored as flat node arrays."""

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.models.base import Estimator, compute_class_priors, convert_votes_to_log_posteriors
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays


class Forest(Estimator):
    """A random forest classifier."""

    trees: int = Field(100, ge=1, le=10_000, description="The number of decision trees.")
    depth: PositiveInt | None = Field(
        None, description="The maximum depth of a tree; by default, unlimited."
    )

    lazy_imports = ("sklearn.ensemble",)

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, max_depth=self.depth, random_state=seed)
        trees = [estimator.tree_ for estimator in forest.fit(X, y).estimators_]
        root_indices = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        children_by_tree = []
        for root_index, tree in zip(root_indices, trees):
            child_indices = root_index + np.stack([tree.children_left, tree.children_right])
            # Both child indices of a leaf are -1.
            children_by_tree.append(np.where(tree.children_left < 0, -1, child_indices).T)
        leaf_values = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        return {
            "roots": root_indices,
            "children": np.concatenate(children_by_tree).astype(np.int32),
            "column": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "leaves": leaf_values.astype(np.float32),
            "prior": compute_class_priors(y),
        }

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        children = arrays["children"]
        is_leaf = children[:, 0] < 0
        # Traverse all (row, tree) pairs together, one level per iteration.
        node_indices = np.tile(arrays["roots"], (len(X), 1))
        row_indices, tree_indices = np.nonzero(~is_leaf[node_indices])
        while len(row_indices):
            parent_indices = node_indices[row_indices, tree_indices]
            feature_values = X[row_indices, arrays["column"][parent_indices]]
            is_right_branch = feature_values > arrays["threshold"][parent_indices]
            child_indices = children[parent_indices, is_right_branch.astype(int)]
            if (child_indices <= parent_indices).any():
                raise ValueError("a decision tree has a cycle: child index <= parent index")
            node_indices[row_indices, tree_indices] = child_indices
            is_internal = ~is_leaf[child_indices]
            row_indices = row_indices[is_internal]
            tree_indices = tree_indices[is_internal]
        leaf_indices = (np.cumsum(is_leaf) - 1)[node_indices]
        votes_by_tree = [arrays["leaves"][tree_leaves] for tree_leaves in leaf_indices.T]
        votes = np.sum(votes_by_tree, axis=0)
        return convert_votes_to_log_posteriors(votes, arrays["prior"], len(votes_by_tree))
