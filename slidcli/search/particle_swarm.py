"""Binary particle swarm optimisation (Kennedy and Eberhart 1995)."""

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from slidcli.search.base import PersonalBestPopulation
from slidcli.search.transfer import apply_v_transfer


class ParticleSwarm(PersonalBestPopulation):
    """Flips bits according to a velocity towards the personal best and the global best."""

    class Settings(PersonalBestPopulation.Settings):
        inertia: NonNegativeFloat = Field(
            0.5, description="Weight of the previous velocity in the velocity update."
        )
        own_pull: NonNegativeFloat = Field(
            2.0, description="Cognitive coefficient c1: the acceleration towards the personal best."
        )
        swarm_pull: NonNegativeFloat = Field(
            2.0, description="Social coefficient c2: the acceleration towards the global best."
        )
        top_speed: PositiveFloat = Field(
            4.0, description="Maximum absolute value of each velocity component."
        )

    is_reconstructed = True
    settings: Settings

    def initialise_state(self) -> None:
        super().initialise_state()
        self.velocity = np.zeros(self.members.shape)

    def propose_candidates(self) -> np.ndarray:
        settings = self.settings
        positions = self.positions
        velocity = (
            settings.inertia * self.velocity
            + settings.own_pull * self.sample_uniform() * (self.personal_best - positions)
            + settings.swarm_pull * self.sample_uniform() * (self.best - positions)
        )
        self.velocity = np.clip(velocity, -settings.top_speed, settings.top_speed)
        # The classic S-shaped function would randomise converged bits as the velocity decays to 0.
        return self.members ^ (self.sample_uniform() < apply_v_transfer(self.velocity))
