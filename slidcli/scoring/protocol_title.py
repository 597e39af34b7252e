"""The title of an evaluation protocol, and the caveat that applies to its scores."""

from dataclasses import dataclass
from enum import Enum


class ProtocolCaveat(Enum):
    """The reason that scores do not generalise to unseen speakers. Values appear in titles."""

    SPEAKER_CONFOUNDED = "speaker-confounded"
    SPEAKERS_UNKNOWN = "speakers unknown, so speaker-confounded"
    LEAKY = "leaky"  # the test rows are used in the search or in training


@dataclass(frozen=True)
class ProtocolTitle:
    """The name of a protocol in results and reports.

    Attributes:
        short_name: The name in column headings, which is unique among a run's protocols.
        details: A description of the split, if `short_name` does not include it.
        caveat: None if the held-out clips are independent of the training clips.
        is_caveat_implied: Whether `short_name` states the caveat, so that `heading` omits it.
        unit: The noun for the independent samples, over which confidence intervals are computed.
    """

    short_name: str
    details: str = ""
    caveat: ProtocolCaveat | None = None
    is_caveat_implied: bool = False
    unit: str = "speaker"

    def __str__(self) -> str:
        """Return the value of the `protocol` field of results."""
        if self.caveat is None:
            note = self.details
        elif self.caveat is ProtocolCaveat.LEAKY:
            note = ": ".join(filter(None, [self.caveat.value, self.details]))
        else:
            note = ", ".join(filter(None, [self.details, self.caveat.value]))
        return f"{self.short_name} ({note})" if note else self.short_name

    @property
    def heading(self) -> str:
        """The short name with its caveat, for a column heading."""
        if self.caveat is None or self.is_caveat_implied:
            return self.short_name
        if self.caveat is ProtocolCaveat.LEAKY:
            return f"{self.short_name} ({self.caveat.value})"
        return f"{self.short_name} ({ProtocolCaveat.SPEAKER_CONFOUNDED.value})"
