"""Voice activity detection (VAD): the speech regions of a recording.

Three modules separate speech from music, tones and noise with a neural model:

- `detector` runs pyannote's segmentation model, and returns speech masks and speech spans.
- `heuristics` computes level and harmonic features. `detector` uses them to skip the model on
  clean speech, and to verify the model's detections.
- `tones` detects telephone signalling tones, which `detector` removes from the speech mask.

Two modules work without that model:

- `energy` removes silence and cuts long recordings into segments, using frame energy and the
  WebRTC VAD. It also rejects pure tones and stationary noise. With `speech_only`, it segments
  only the spans from `detector`.
- `activity` makes decisions from the signal level alone: the duration of speech in a segment,
  and whether a fixed-duration segment is a pause.

`streaming` applies `detector` to a recording of any length, and yields overlapping windows of its
speech for diarization.

Every threshold is a constant at the top of its module, with its unit in the name. Stored models
depend on these values: a model file does not record them, so changing one changes the audio that
an existing model scores. Cached features depend on them too; increment `detector.VAD_VERSION`
after any change. After a change to `energy` or `activity`, which also run without `speech_only`,
increment `FEATURE_CACHE_VERSION` in `extraction/feature_cache.py` too.
"""
