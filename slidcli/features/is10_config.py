"""Removal of the components that a feature mask does not need from openSMILE's IS10 config.

The unit of removal is a data level with all its contours. Selecting single contours with
`cDataSelector` changes the values of their functionals.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

OUTPUT_LEVEL = "func"
_PITCH_LEVEL = "pitch"
# The inputs of `_CONCATENATING_COMPONENTS` that each feature family needs.
_LEVELS_BY_FAMILY = {
    "pcm_loudness": ("funct", "intens"),
    "mfcc": ("funct", "mfcc"),
    "logMelFreqBand": ("funct", "mspec2log"),
    "lspFreq": ("funct", "lsp"),
    "F0finEnv": ("funct", _PITCH_LEVEL),
    "voicingFinalUnclipped": ("funct", _PITCH_LEVEL),
    "F0final": ("functNz", "functOnsets", "pitchF"),
    "jitterLocal": ("functNz", "pitchF", "jitter"),
    "jitterDDP": ("functNz", "pitchF", "jitter"),
    "shimmerLocal": ("functNz", "pitchF", "jitter"),
}
_CONCATENATING_COMPONENTS = ("lld", "lld2", "funcconcat")
# The functionals cover as many frames as the shortest of the concatenated levels, which is the
# pitch: it has 60 ms frames, and its smoother drops one. Without the pitch, this cheap level of
# 70 ms frames keeps the frame count, and therefore the values of all other features.
_FRAME_COUNT_LEVEL = "frameCount"
_FRAME_COUNT_CONFIG = f"""
[fr70:cFramer]
reader.dmLevel = wave
writer.dmLevel = frames70
frameSize = 0.070
frameStep = 0.010
frameCenterSpecial = left
noPostEOIprocessing = 1
[energy70:cEnergy]
reader.dmLevel = frames70
writer.dmLevel = {_FRAME_COUNT_LEVEL}
"""
_SECTION_PATTERN = re.compile(r"^\[(\w+):(\w+)\](.*?)(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_OPTION_PATTERN = re.compile(r"^[ \t]*([\w.]+)[ \t]*=[ \t]*(.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class _Component:
    """A section of an openSMILE config."""

    type_name: str
    options: dict[str, str]

    @property
    def input_levels(self) -> list[str]:
        return [
            level.strip()
            for key, value in self.options.items()
            if key.endswith("reader.dmLevel")
            for level in value.split(";")
        ]


def get_required_levels(families: Iterable[str]) -> frozenset[str]:
    """Return the data levels to concatenate for the features of `families`."""
    return frozenset(level for family in families for level in _LEVELS_BY_FAMILY[family])


def prune_config(config_text: str, required_levels: frozenset[str]) -> str:
    """Return the IS10 config `config_text` with only the components that `required_levels` need."""
    components = {
        name: _Component(type_name, dict(_OPTION_PATTERN.findall(body)))
        for name, type_name, body in _SECTION_PATTERN.findall(config_text + _FRAME_COUNT_CONFIG)
        if type_name != "cComponentManager"
    }
    for name in _CONCATENATING_COMPONENTS:
        levels = [level for level in components[name].input_levels if level in required_levels]
        if name == "lld" and _PITCH_LEVEL not in levels:
            levels.append(_FRAME_COUNT_LEVEL)
        components[name].options["reader.dmLevel"] = ";".join(levels)

    required_names = _find_upstream_components(components, OUTPUT_LEVEL)
    names = [name for name in components if name in required_names]
    lines = [
        "[componentInstances:cComponentManager]",
        "instance[dataMemory].type = cDataMemory",
        *(f"instance[{name}].type = {components[name].type_name}" for name in names),
        "nThreads = 1",
        "printLevelStats = 0",
        r"\{\cm[source{?}:include external source]}",
    ]
    for name in names:
        lines.append(f"[{name}:{components[name].type_name}]")
        lines += [f"{key} = {value}" for key, value in components[name].options.items()]
    lines.append(r"\{\cm[sink{?}:include external sink]}")
    return "\n".join(lines) + "\n"


def _find_upstream_components(components: dict[str, _Component], level: str) -> set[str]:
    """Return the names of the component that writes `level` and of all that it depends on."""
    names = set()
    for name, component in components.items():
        if component.options["writer.dmLevel"] == level:
            names.add(name)
            for input_level in component.input_levels:
                names |= _find_upstream_components(components, input_level)
    return names
