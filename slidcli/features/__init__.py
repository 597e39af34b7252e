"""Feature extraction from audio samples, with one module for each feature set."""

from slidcli.options import Registry

FEATURE_SETS = Registry(
    __name__,
    {
        "mel_rasta_plp": "mel_rasta_plp:MelRastaPlp",
        "whisper": "whisper:Whisper",
        "encoder": "encoder:Encoder",
        "is10": "is10:Is10",
        "mfcc_lpc": "mfcc_lpc:MfccLpc",
        "mfcc_spectral": "mfcc_spectral:MfccSpectral",
        "phoneme_frames": "phoneme_frames:PhonemeFrames",
    },
)
