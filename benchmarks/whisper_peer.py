"""Run faster-whisper on one core in int8, in the .venv-peers environment.

Usage: whisper_peer.py encode|detect MODEL_DIRECTORY FILE_LIST
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # slidcli sets these variables for the other benchmarks, but this script does not import it.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
    from faster_whisper import WhisperModel, decode_audio

    task, model_directory, file_list_path = sys.argv[1:]
    model = WhisperModel(model_directory, device="cpu", compute_type="int8", cpu_threads=1)
    for path in Path(file_list_path).read_text().splitlines():
        samples = decode_audio(path)
        if task == "encode":
            # Run only CTranslate2's encoder, on unpadded input.
            model.encode(model.feature_extractor(samples))
        else:
            print(model.detect_language(samples)[0])
