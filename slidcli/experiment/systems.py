"""The systems of a run: its classifiers with the run's cascade and background."""

from slidcli.crossval.exit_selection import CascadePlan
from slidcli.crossval.tasks import System
from slidcli.crossval.train_set import TrainingDuration
from slidcli.experiment.background import load_background
from slidcli.experiment.run import Run
from slidcli.features.cascade_stages import describe_candidate_stages
from slidcli.models.base import Classifier
from slidcli.selection.options import SelectOptions


def make_deployed_system(
    run: Run,
    classifier: Classifier,
    select_options: SelectOptions | None,
    duration: TrainingDuration,
) -> System:
    """Return the system as `slid predict` runs it: calibrated, with rejection and any cascade."""
    cascade_plan = None
    source = run.dataset_source
    if source.cascade_feature_sets:
        stages = describe_candidate_stages(source.feature_sets[0], source.cascade_feature_sets)
        cascade_options = run.config.resolve_cascade()
        assert cascade_options is not None
        cascade_plan = CascadePlan(stages, cascade_options.max_accuracy_loss)
    return System(
        classifier,
        select_options,
        duration,
        is_calibration_requested=True,
        cascade_plan=cascade_plan,
        background=load_background(run, duration),
    )
