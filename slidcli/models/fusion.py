"""Score-level fusion of several classifiers."""

from typing import Any

from pydantic import Field

from slidcli.models.base import Classifier, Estimator, MemberEstimator, SubEstimatorSpec


class Fusion(Classifier):
    """A weighted sum of the members' scores, with weights fitted by logistic regression."""

    members: list[MemberEstimator] = Field(
        ["mlp", "svm", "rf"],
        min_length=2,
        validate_default=True,
        description="The classifiers to fuse, each given as a kind, a mapping of options, or the "
        "name of another entry in classifiers.",
    )

    def get_cache_identity(self) -> dict[str, Any]:
        member_identities = [member.get_cache_identity() for member in self.members]
        return super().get_cache_identity() | {"members": member_identities}

    def build_sub_estimator_specs(self, labels: list[str]) -> list[SubEstimatorSpec]:
        return [SubEstimatorSpec(member) for member in self.members]

    def get_estimators(self) -> list[Estimator]:
        return list(self.members)
