"""One-hot encoding of the nominal columns of a feature table."""

import numpy as np

from slidcli.corpora.table_columns import TableColumns

CATEGORY_SEPARATOR = "="  # as in the feature name color=red
MAX_CATEGORY_COUNT = 100


def find_free_text_columns(columns: TableColumns) -> dict[str, str]:
    """Return the reason for each nominal column that has too many values to be a feature."""
    max_count = min(MAX_CATEGORY_COUNT, max(2, len(columns.matrix) / 2))
    return {
        name: f"holds text with {len(values)} distinct values"
        for name, values in columns.categories.items()
        if len(values) > max_count
    }


def find_encoded_columns(feature_names: list[str]) -> set[str]:
    """Return each name of a nominal column that one of `feature_names` may be derived from."""
    return {
        name[:index]
        for name in feature_names
        for index, character in enumerate(name)
        if character == CATEGORY_SEPARATOR
    }


def encode_columns(
    columns: TableColumns, kept_indices: list[int], model_feature_names: list[str] | None
) -> tuple[np.ndarray, list[str], dict[str, str]]:
    """Encode the columns at `kept_indices` as features.

    A nominal column becomes a 0/1 feature for each value, or one feature if it has two values.
    Given `model_feature_names`, it becomes the features that the model has for it instead.

    Returns:
        The float32 matrix, the feature names, and the column of each 0/1 feature by feature name.
    """
    source_indices = []
    feature_names: list[str] = []
    code_by_feature_index = {}
    column_by_feature = {}
    for index in kept_indices:
        name = columns.names[index]
        if name not in columns.categories:
            source_indices.append(index)
            feature_names.append(name)
            continue
        prefix = name + CATEGORY_SEPARATOR
        values = columns.categories[name]
        encoded_values = values[1:] if len(values) == 2 else values
        if model_feature_names is not None:
            encoded_values = [
                feature_name.removeprefix(prefix)
                for feature_name in model_feature_names
                if feature_name.startswith(prefix)
            ]
        for value in encoded_values:
            code_by_feature_index[len(feature_names)] = (
                values.index(value) if value in values else -1
            )
            source_indices.append(index)
            feature_names.append(prefix + value)
            column_by_feature[prefix + value] = name

    matrix = columns.matrix
    if source_indices != list(range(matrix.shape[1])) or code_by_feature_index:
        matrix = matrix[:, source_indices]
    matrix = np.ascontiguousarray(matrix, np.float32)
    for feature_index, code in code_by_feature_index.items():
        codes = matrix[:, feature_index]
        matrix[:, feature_index] = np.where(np.isnan(codes), np.nan, codes == code)
    return matrix, feature_names, column_by_feature
