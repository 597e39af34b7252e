"""Reader for ELAN annotation files and their linked media."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from slidcli.audio.sources import VIDEO_SUFFIXES, get_suffix
from slidcli.corpora.base import MAX_METADATA_FILE_BYTES
from slidcli.corpora.paths import resolve_listed_path
from slidcli.corpora.tiers import Annotation, AnnotationDocument, MediaLocator, Tier, TieredCorpus
from slidcli.errors import InputError
from slidcli.store.checksum_comments import is_unedited


class Elan(TieredCorpus):
    """A directory of ELAN files, with a clip for each annotation on the selected tiers."""

    layout_description = "<speaker>/<name>.eaf, with media at the linked path or in that directory"
    annotation_suffix = ".eaf"

    def read_annotation_file(
        self, annotation_path: Path, locate_media: MediaLocator
    ) -> AnnotationDocument:
        from pympi import Eaf

        if annotation_path.stat().st_size > MAX_METADATA_FILE_BYTES:
            raise InputError(
                f"{annotation_path} exceeds the size limit of {MAX_METADATA_FILE_BYTES >> 20} MB."
            )
        try:
            document = Eaf(annotation_path, suppress_version_warning=True)
            media_path, time_origin_ms = _resolve_media(document, annotation_path, locate_media)
            tiers = [_read_tier(document, name, time_origin_ms) for name in document.tiers]
            is_model_output = is_unedited(annotation_path.read_text("utf-8", "replace"))
            return AnnotationDocument(tiers, media_path, is_model_output)
        except OSError:
            raise
        except Exception as error:  # pympi raises a bare `Exception` for malformed XML
            cause = error.__context__ or repr(error)
            raise InputError(
                f"{annotation_path} is not an ELAN file, or is corrupt: {cause}"
            ) from None


def _read_tier(document: Any, tier_name: str, time_origin_ms: int) -> Tier:
    """Convert the tier `tier_name` of `document`, and add `time_origin_ms` to its times."""
    aligned_annotations, reference_annotations, attributes, _ = document.tiers[tier_name]
    span_by_id = {
        annotation_id: _get_span_ms(document, annotation_id)
        for annotation_id in (*aligned_annotations, *reference_annotations)
    }
    # The annotations of a symbolic subdivision share one span, and have no individual times.
    span_counts = Counter(span_by_id.values())
    annotations = []
    for annotation_id, (start_ms, end_ms) in span_by_id.items():
        if annotation_id in aligned_annotations:
            text = aligned_annotations[annotation_id][2]
        else:
            text = reference_annotations[annotation_id][1]
        if start_ms is None or end_ms is None or span_counts[start_ms, end_ms] > 1:
            start_ms = end_ms = 0
        start_seconds = (start_ms + time_origin_ms) / 1000
        end_seconds = (end_ms + time_origin_ms) / 1000
        annotations.append(Annotation(start_seconds, end_seconds, text))

    participant = attributes.get("PARTICIPANT")
    parent_tier = document.tiers.get(attributes.get("PARENT_REF"))
    if not participant and parent_tier:
        participant = parent_tier[2].get("PARTICIPANT")
    return Tier(tier_name, sorted(annotations), participant or "")


def _get_span_ms(document: Any, annotation_id: str) -> tuple[int | None, int | None]:
    """Return the start and end of `annotation_id` in milliseconds, following references.

    The equivalent lookup in pympi fails if an aligned tier has a parent.
    """
    tier_name = document.annotations[annotation_id]
    aligned_annotations, reference_annotations, *_ = document.tiers[tier_name]
    if annotation_id in reference_annotations:
        return _get_span_ms(document, reference_annotations[annotation_id][0])
    start_slot, end_slot, *_ = aligned_annotations[annotation_id]
    return document.timeslots[start_slot], document.timeslots[end_slot]


def _resolve_media(
    document: Any, annotation_path: Path, locate_media: MediaLocator
) -> tuple[Path, int]:
    """Return the media path of `document`, preferring audio to video, and its time origin.

    The time origin is the offset in the media, in milliseconds, of the annotations' time zero.
    """
    descriptors = sorted(
        document.media_descriptors,
        key=lambda descriptor: get_suffix(descriptor.get("MEDIA_URL", "")) in VIDEO_SUFFIXES,
    )
    candidates = [
        (path, descriptor)
        for descriptor in descriptors
        for path in _list_candidate_paths(descriptor, annotation_path.parent)
    ]
    candidates.append((locate_media(annotation_path), descriptors[0] if descriptors else {}))
    existing_candidates = (candidate for candidate in candidates if os.path.isfile(candidate[0]))
    media_path, descriptor = next(existing_candidates, candidates[0])
    return media_path, int(descriptor.get("TIME_ORIGIN", 0))


def _list_candidate_paths(descriptor: dict[str, str], base_directory: Path) -> Iterator[Path]:
    """Yield the paths to which the URLs of the media `descriptor` may refer.

    The corpus may have moved, or come from another machine. Some programs percent-encode the URL,
    but ELAN does not.
    """
    for url in filter(None, map(descriptor.get, ("RELATIVE_MEDIA_URL", "MEDIA_URL"))):
        path = url.removeprefix("file://").removeprefix("file:").replace("\\", "/")
        # Some ELAN versions write a relative link as file:/./name.wav.
        for listed_path in (path, path.lstrip("/"), os.path.basename(path), unquote(path)):
            yield Path(resolve_listed_path(base_directory, listed_path))
