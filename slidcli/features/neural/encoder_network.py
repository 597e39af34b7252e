"""A wav2vec2-family encoder, loaded with transformers."""

from typing import Any

import numpy as np
import torch
import transformers

from slidcli.errors import InputError
from slidcli.features.neural.backends import TORCH_DEVICES
from slidcli.features.neural.batching import pad_and_stack
from slidcli.features.neural.checkpoint import Checkpoint
from slidcli.features.neural.pooling import (
    LayerPooling,
    compute_pooling_weights,
    pool_hidden_states,
)
from slidcli.features.neural.torch_backend import disable_cudnn_attention

# These keys of a checkpoint's config can make transformers download and run code or kernels.
UNSAFE_CONFIG_KEYS = (
    "auto_map",
    "quantization_config",
    "attn_implementation",
    "transformers_weights",
)


class EncoderNetwork:
    """A wav2vec2-family encoder in inference mode, which threads can share.

    Args:
        checkpoint: The checkpoint to load.
        backend: "torch" or "cuda".
        precision: The name of a torch dtype.
        depth: The number of layers to load.
    """

    def __init__(self, checkpoint: Checkpoint, backend: str, precision: str, depth: int) -> None:
        config = {
            key: value
            for key, value in checkpoint.config.items()
            if not key.startswith("_") and key not in UNSAFE_CONFIG_KEYS
        }
        is_truncated = depth < config["num_hidden_layers"]
        if is_truncated:
            config["num_hidden_layers"] = depth
        model = _load_model(checkpoint, config, precision)
        if is_truncated and config.get("do_stable_layer_norm"):
            # This normalisation applies only to the last layer of the full model.
            model.encoder.layer_norm = torch.nn.Identity()
        self.model = model.to(TORCH_DEVICES[backend]).eval().requires_grad_(False)

    @torch.inference_mode()
    def compute_embeddings(
        self, inputs: list[np.ndarray], frame_counts: list[int], poolings: list[LayerPooling]
    ) -> np.ndarray:
        """Run one forward pass, and return a row of concatenated pooled states for each input.

        Args:
            inputs: The waveform or the filter bank frames of each window.
            frame_counts: The number of output frames of each window, without padding.
            poolings: The (layer, statistic) pairs to compute, in output order.
        """
        input_values = self._to_tensor(pad_and_stack(inputs)).to(self.model.dtype)
        lengths = [len(values) for values in inputs]
        attention_mask = None
        if len(set(lengths)) > 1:
            padded_ones = pad_and_stack([np.ones(length) for length in lengths])
            attention_mask = self._to_tensor(padded_ones).long()
        with disable_cudnn_attention:
            outputs = self.model(
                input_values, attention_mask=attention_mask, output_hidden_states=True
            )
        embeddings = []
        for layer, statistic in poolings:
            hidden_states = outputs.hidden_states[layer]
            weights = self._to_tensor(compute_pooling_weights(frame_counts, hidden_states.shape[1]))
            embeddings.append(pool_hidden_states(hidden_states.float(), weights, statistic))
        return torch.cat(embeddings, dim=1).cpu().numpy()

    def _to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.model.device)


def _load_model(checkpoint: Checkpoint, config: dict[str, Any], precision: str) -> Any:
    """Load the weights of `checkpoint` into the architecture `config`, without remote code."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    directory = checkpoint.directory
    try:
        model, loading_info = transformers.AutoModel.from_pretrained(
            directory,
            config=transformers.AutoConfig.for_model(**config),
            dtype=getattr(torch, precision),
            local_files_only=True,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
        )
    except Exception as error:
        raise InputError(f"Cannot load the checkpoint in {directory}: {error}") from None
    for name in loading_info["missing_keys"]:
        if "masked_spec_embed" not in name:  # used only in training
            raise InputError(f"The checkpoint in {directory} lacks weights, such as {name}.")
    return model
