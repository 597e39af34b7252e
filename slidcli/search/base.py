"""Base classes of the ask/tell interface.

An optimiser only proposes candidates. The driver evaluates them and enforces the budget.
"""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from slidcli.options import Component
from slidcli.search.spaces import SearchSpace

PopulationSize = Annotated[int, Field(ge=5, le=10_000)]


class Optimiser:
    """Base class of optimisers, which propose candidates in order to minimise a fitness value.

    A subclass implements `ask`. It also implements `tell` if it needs more information than
    `best` and `best_fitness`, and declares its options in a nested `Settings` class.

    Each search uses a new instance. The driver, `run_search`, sets `budget` and then repeats these
    steps until the budget is exhausted or `finished` is true:

    1. Call `ask`, and repair the batch with `space.repair_candidates`.
    2. Truncate the batch to the remaining budget, and evaluate it. Every candidate counts as one
       evaluation, even if its fitness is cached.
    3. Update `best`, `best_fitness` and `progress`.
    4. Call `tell`, unless the budget is exhausted.

    `ask` and `tell` are always called from one thread, so they need no locking.

    Note:
        Draw random numbers only from `rng`. A checkpoint stores fitness values and no optimiser
        state: an interrupted search is resumed by replaying it from its seed.

    Args:
        settings: The validated options, an instance of the subclass's `Settings`.
        space: The search space, which defines the length and the type of a candidate.
        rng: The random number generator of this search.

    Attributes:
        settings: The constructor's argument, as are `space` and `rng`.
        size: The length of a candidate: bits of a mask, or coordinates of a point.
        budget: The maximum number of evaluations. Set by the driver.
        progress: The fraction of `budget` used, which is 0.0 in the first call to `ask`. Set by
            the driver.
        best: The candidate with the lowest fitness so far, of shape (size,). Set by the driver,
            and undefined in the first call to `ask`.
        best_fitness: The fitness of `best`, or infinity before the first evaluation. Set by the
            driver.
        finished: Set this to True to stop the search after the current batch.
        is_reconstructed: Whether the paper gives only the method's name and parameters, so that
            the equations are this project's reconstruction.

    Example:
        A local search that flips random bits of the best mask::

            class BitFlipSearch(Optimiser):
                class Settings(Optimiser.Settings):
                    flip_rate: float = 0.01

                def ask(self):
                    if not self.progress:
                        return self.space.initial(20, self.rng)
                    draws = self.rng.random((10, self.size))
                    return self.best ^ (draws < self.settings.flip_rate)
    """

    class Settings(Component):
        """The config options of the optimiser, which it receives as its settings attribute."""

    is_reconstructed: ClassVar[bool] = False

    budget: int
    progress: float = 0.0
    best: np.ndarray
    best_fitness: float = np.inf

    finished: bool = False

    def __init__(self, settings: Settings, space: SearchSpace, rng: np.random.Generator) -> None:
        self.settings = settings
        self.space = space
        self.rng = rng
        self.size = space.size

    def ask(self) -> np.ndarray:
        """Return the next batch of candidates.

        Called at the start of each iteration. The driver repairs the returned array in place, so
        an optimiser that keeps a reference to it has the candidates as they were evaluated.

        Returns:
            An array of shape (candidate_count, size) with at least one row. The number of rows
            may differ between calls. Values are booleans (or 0 and 1) in a `MaskSpace`, and floats
            in a `PointSpace`, which clips them to [0, 1].
        """
        raise NotImplementedError

    def tell(self, fitness: np.ndarray) -> None:
        """Update the optimiser's state with the fitness of the last batch.

        Called once after each `ask`, except for the batch that exhausts the budget. `best`,
        `best_fitness` and `progress` already include the batch. The default does nothing.

        Args:
            fitness: A float array of shape (candidate_count,), in the row order of the batch.
                Lower is better.
        """


class Population(Optimiser):
    """Base class of population-based optimisers. The first batch is the initial population.

    The first iteration calls `create_initial_population` and then `initialise_state`. Each later
    iteration calls `propose_candidates` and then `accept_candidates`. A subclass implements
    `propose_candidates`, and may override the other three. The arguments are those of `Optimiser`.

    Attributes:
        members: The current population, of shape (member_count, size).
        fitness: The fitness of `members`, of shape (member_count,).
        candidates: The batch that `ask` returned last.
        batch_count: The number of completed calls to `tell`.
    """

    class Settings(Optimiser.Settings):
        population: PopulationSize = Field(20, description="Number of members in the population.")

    settings: Settings
    members: np.ndarray
    fitness: np.ndarray
    candidates: np.ndarray
    batch_count: int = 0

    def ask(self) -> np.ndarray:
        if self.batch_count:
            self.candidates = self.propose_candidates()
        else:
            self.candidates = self.create_initial_population()
        return self.candidates

    def tell(self, fitness: np.ndarray) -> None:
        if self.batch_count:
            self.accept_candidates(fitness)
        else:
            self.members = self.candidates.copy()
            self.fitness = fitness.copy()
            self.initialise_state()
        self.batch_count += 1

    def create_initial_population(self) -> np.ndarray:
        """Return the first batch, of shape (member_count, size). Called by the first `ask`."""
        return self.space.initial(self.settings.population, self.rng)

    def initialise_state(self) -> None:
        """Initialise subclass state. Called by the first `tell`, after `fitness` is set."""

    def propose_candidates(self) -> np.ndarray:
        """Return the next batch, computed from `members` and `fitness`.

        Called by every `ask` after the first, which stores the result in `candidates`.

        Returns:
            An array of shape (candidate_count, size).
        """
        raise NotImplementedError

    def accept_candidates(self, fitness: np.ndarray) -> None:
        """Update the population from `candidates`. The default replaces every member.

        Called by every `tell` after the first.

        Args:
            fitness: The fitness of `candidates`, of shape (candidate_count,).
        """
        self.members = self.candidates.copy()
        self.fitness = fitness.copy()

    @property
    def positions(self) -> np.ndarray:
        """A float64 copy of `members`."""
        return self.members.astype(float)

    def sample_uniform(self) -> np.ndarray:
        """Draw an array with the shape of `members` from the uniform distribution on [0, 1)."""
        return self.rng.random(self.members.shape)

    def sort_members(self) -> None:
        """Sort `members` and `fitness` by ascending fitness."""
        self.members, self.fitness = select_fittest(len(self.members), self.members, self.fitness)

    def merge_candidates(self, fitness: np.ndarray) -> None:
        """Keep the fittest of `members` and `candidates`. Members take precedence in a tie.

        Args:
            fitness: The fitness of `candidates`.
        """
        self.members, self.fitness = self.select_survivors(self.members, self.fitness, fitness)

    def select_survivors(
        self, incumbents: np.ndarray, incumbent_fitness: np.ndarray, candidate_fitness: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Select the `len(incumbents)` fittest rows of `incumbents` and `candidates`.

        Args:
            incumbents: Previously evaluated candidates, which take precedence in a tie.
            incumbent_fitness: The fitness of `incumbents`.
            candidate_fitness: The fitness of `candidates`.

        Returns:
            The selected rows and their fitness, in ascending order of fitness.
        """
        merged_members = np.vstack([incumbents, self.candidates])
        merged_fitness = np.append(incumbent_fitness, candidate_fitness)
        return select_fittest(len(incumbents), merged_members, merged_fitness)

    def replace_members(
        self, is_accepted: np.ndarray, fitness: np.ndarray, parent_indices: np.ndarray | None = None
    ) -> None:
        """Replace the parent of each accepted candidate with that candidate.

        Args:
            is_accepted: A boolean mask over `candidates`.
            fitness: The fitness of `candidates`.
            parent_indices: The index in `members` of each candidate's parent. By default, the
                parent of candidate i is member i.
        """
        candidate_indices = np.flatnonzero(is_accepted)
        if parent_indices is None:
            member_indices = candidate_indices
        else:
            member_indices = parent_indices[candidate_indices]
        self.members[member_indices] = self.candidates[candidate_indices]
        self.fitness[member_indices] = fitness[candidate_indices]


class PersonalBestPopulation(Population):
    """A population that accepts every candidate and tracks the best position of each member.

    Attributes:
        personal_best: The best position of each member, of shape (member_count, size).
        personal_best_fitness: The fitness of `personal_best`, of shape (member_count,).
    """

    def initialise_state(self) -> None:
        self.personal_best = self.positions
        self.personal_best_fitness = self.fitness.copy()

    def accept_candidates(self, fitness: np.ndarray) -> None:
        member_count = len(self.members)
        self.members = self.candidates[:member_count].copy()
        self.fitness = fitness[:member_count].copy()
        is_improved = self.fitness < self.personal_best_fitness
        self.personal_best[is_improved] = self.members[is_improved]
        self.personal_best_fitness[is_improved] = self.fitness[is_improved]


class LeaderPopulation(Population):
    """A population that accepts every candidate and tracks the best candidates evaluated so far.

    Attributes:
        leaders: The `get_leader_count()` best candidates, in ascending order of fitness.
        leader_fitness: The fitness of `leaders`.
    """

    def get_leader_count(self) -> int:
        """Return the number of leaders to track. Called once, by `initialise_state`."""
        raise NotImplementedError

    def initialise_state(self) -> None:
        self.leaders, self.leader_fitness = select_fittest(
            self.get_leader_count(), self.members, self.fitness
        )

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.leaders, self.leader_fitness = self.select_survivors(
            self.leaders, self.leader_fitness, fitness
        )
        super().accept_candidates(fitness)


def select_fittest(
    survivor_count: int, members: np.ndarray, fitness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `survivor_count` rows of `members` with the lowest `fitness`, and their fitness.

    The result is in ascending order of fitness. The lower index takes precedence in a tie.
    """
    survivor_indices = np.argsort(fitness, kind="stable")[:survivor_count]
    return members[survivor_indices], fitness[survivor_indices]
