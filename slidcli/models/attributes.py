"""One binary classifier per attribute of a table, decoded to the label with the nearest code."""

import re
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from slidcli.corpora.base import normalise_text
from slidcli.corpora.delimited import read_delimited_table
from slidcli.errors import InputError, format_names, suggest_name
from slidcli.models.base import Classifier, Estimator, MemberEstimator, SubEstimatorSpec
from slidcli.options import ConfigPath, OneOrMore, make_validation_error

BIT_VALUES = {"1": 1, "+": 1, "true": 1, "1.0": 1, "0": 0, "-": 0, "false": 0, "0.0": 0}
# A column with at most this fraction of binary cells is free text, such as an IPA transcription.
MAX_TEXT_COLUMN_BIT_FRACTION = 0.25


def _is_aggregate(cell: str) -> bool:
    """Return whether `cell` is a number other than a bit, or a percentage."""
    return cell not in BIT_VALUES and re.fullmatch(r"\d*[.,]?\d+ ?%?", cell) is not None


class Attributes(Classifier):
    """Predict each binary attribute of a table, then select the label with the nearest row."""

    table: ConfigPath = Field(
        description="Path of a CSV file with a label column and a 0/1 column for each attribute."
    )
    classifier: MemberEstimator = Field(
        "mlp",
        validate_default=True,
        description="The binary classifier that is trained for each attribute.",
    )
    only: OneOrMore[str] | None = Field(
        None, description="Names of the attributes to use; by default, every attribute in table."
    )
    soft: bool = Field(
        False,
        description="Decode from the attribute probabilities instead of bits thresholded at 0.5.",
    )

    @model_validator(mode="after")
    def _validate_attribute_names(self) -> Self:
        bits_by_attribute = self.bits_by_attribute
        for attribute in self.only or []:
            if attribute not in bits_by_attribute:
                suggestion = suggest_name(attribute, bits_by_attribute)
                raise make_validation_error(
                    "only", f"unknown attribute '{attribute}'. {suggestion}"
                )
        return self

    @cached_property
    def bits_by_attribute(self) -> dict[str, dict[str, int]]:
        """The bits of `table`, keyed by attribute and then by label. Text columns are ignored."""
        table = read_delimited_table(self.table, ("label",))
        # "all" and "mean" are also valid labels, so a summary row must contain an aggregate value.
        numbered_rows = [
            (line_number, dict(zip(table.columns, cells)))
            for line_number, cells in table.read_all_rows()
            if not (table.is_summary_row(cells) and any(map(_is_aggregate, cells)))
        ]
        bits_by_attribute: dict[str, dict[str, int]] = {}
        for attribute in table.columns:
            if attribute in ("", "label"):
                continue
            bit_count = sum(row[attribute].lower() in BIT_VALUES for _, row in numbered_rows)
            if bit_count <= MAX_TEXT_COLUMN_BIT_FRACTION * len(numbered_rows):
                continue
            bits_by_label = bits_by_attribute.setdefault(attribute, {})
            for line_number, row in numbered_rows:
                bit = BIT_VALUES.get(row[attribute].lower())
                if bit is None:
                    raise table.make_row_error(
                        line_number, f"{attribute} is '{row[attribute]}', expected 0 or 1"
                    )
                if bits_by_label.setdefault(normalise_text(row["label"]), bit) != bit:
                    raise table.make_row_error(
                        line_number,
                        f"duplicate label '{row['label']}' has a conflicting value for {attribute}",
                    )
        return bits_by_attribute

    def get_cache_identity(self) -> dict[str, Any]:
        return super().get_cache_identity() | {
            # A list, because the attribute order affects results and cache keys ignore dict order.
            "table": list(self.bits_by_attribute.items()),
            "classifier": self.classifier.get_cache_identity(),
        }

    def build_sub_estimator_specs(self, labels: list[str]) -> list[SubEstimatorSpec]:
        """Build one spec for each attribute that is not constant over `labels`.

        Raises:
            InputError: If a label has no row in `table`, or every attribute is constant.
        """
        specs = []
        for attribute in self.only or self.bits_by_attribute:
            bits_by_label = self.bits_by_attribute[attribute]
            missing_labels = [label for label in labels if label not in bits_by_label]
            if missing_labels:
                raise InputError(
                    f"The attribute table {self.table} has no row for these labels: "
                    f"{format_names(missing_labels)}. Add a row for each."
                )
            bits = np.array([bits_by_label[label] for label in labels])
            if bits.min() != bits.max():
                specs.append(SubEstimatorSpec(self.classifier, bits, attribute))
        if not specs:
            raise InputError(
                f"Every attribute in {self.table} is constant over the corpus labels. "
                "Add an attribute that distinguishes them."
            )
        return specs

    def get_estimators(self) -> list[Estimator]:
        return [self.classifier]
