"""HS-NMR, the hybrid of harmony search and the naked mole-rat algorithm (Guha et al. 2020)."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from slidcli.search.harmony import HarmonySearch, improvise_harmonies
from slidcli.search.mole_rat import MoleRat
from slidcli.search.spaces import MaskSpace

# The authors' code copies every bit of a harmony from memory, and binarises with a threshold at 0.
REFERENCE_CODE_DEFAULTS = {"hmcr": 1, "par": 0, "transfer": "sign"}


class HsNmr(MoleRat):
    """Alternates a harmony search phase and a mole-rat phase on one population."""

    class Settings(MoleRat.Settings, HarmonySearch.Settings):
        follows: Literal["text", "code"] = Field(
            "text",
            description="Variant to run: text follows the paper, and code follows the authors' "
            "published code (sparse initial masks, sequential harmonies, and the defaults hmcr 1, "
            "par 0 and transfer sign).",
        )

        @model_validator(mode="before")
        @classmethod
        def _apply_reference_code_defaults(cls, options: Any) -> Any:
            if isinstance(options, dict) and options.get("follows") == "code":
                return REFERENCE_CODE_DEFAULTS | options
            return options

    is_reconstructed = False
    settings: Settings
    space: MaskSpace

    @property
    def harmony_batch_count(self) -> int:
        """The number of batches in a harmony phase.

        The authors' code updates the memory after each harmony, so it needs one batch per harmony.
        """
        return self.settings.population if self.settings.follows == "code" else 1

    @property
    def is_harmony_phase(self) -> bool:
        """Whether the current batch belongs to the harmony phase."""
        return self.batch_count % (self.harmony_batch_count + 1) > 0

    def create_initial_population(self) -> np.ndarray:
        if self.settings.follows == "text":
            return super().create_initial_population()
        sparse_masks = self.space.sample_sparse_masks(self.settings.population, self.rng)
        return self.space.insert_initial_masks(sparse_masks)

    def propose_candidates(self) -> np.ndarray:
        if not self.is_harmony_phase:
            return super().propose_candidates()
        harmony_count = len(self.members) // self.harmony_batch_count
        return improvise_harmonies(self, self.settings, harmony_count)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        if self.is_harmony_phase:
            self.merge_candidates(fitness)
        else:
            super().accept_candidates(fitness)
