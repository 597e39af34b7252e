"""The sentences in which `train` and `evaluate` describe a trained model."""

from slidcli.report.text_formatting import format_percentage


def describe_early_stages(stage_names: list[str]) -> str:
    """State the early stages at which clips can leave a cascade."""
    if not stage_names:
        return (
            "Cascade: the model has one stage. The held-out clips are too few, or too ambiguous "
            "for the early stages, to save time within cascade.max_accuracy_loss."
        )
    return f"Cascade: a clip can leave early after {'; or after '.join(stage_names)}."


def describe_out_of_set_acceptance(acceptance: float | None) -> list[str]:
    """State `acceptance` with its method, or return no sentence if it is None."""
    if acceptance is None:
        return []
    return [
        f"Other languages or labels: slid predict would accept about "
        f"{format_percentage(acceptance, 0)} of their clips. This is estimated by scoring each "
        "held-out clip as if the model lacked its label; a close relative is accepted more often."
    ]
