"""Construction, training and inference of the sequence networks, in torch.

They run on the CPU. Each fit runs in a separate worker, and each worker would allocate a CUDA
context far larger than its network.
"""

import threading
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from slidcli.models.base import compute_class_priors, split_for_early_stopping
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays

MAX_GRADIENT_NORM = 5
INFERENCE_BATCH_SIZE = 64

# Layers draw their initial weights from torch's global generator, which all threads share.
_GLOBAL_RNG_LOCK = threading.Lock()


class NetworkArchitecture(NamedTuple):
    """The options of a `SequenceNetwork` that define its layers. Field names are config keys."""

    kind: str  # rnn, lstm or cnn
    hidden: int
    layers: int
    stride: int
    bidirectional: bool = False
    width: int = 1  # the convolution kernel size


class TrainingSchedule(NamedTuple):
    """The options of a `SequenceNetwork` that control training. Field names are config keys."""

    noise: float
    label_smoothing: float
    learning_rate: float
    batch: int
    epochs: int
    patience: int


class FrameNetwork(nn.Module):
    """Recurrent or convolutional layers, masked mean pooling over time, and a linear output layer.

    Args:
        architecture: The type, number and size of the layers.
        feature_count: The number of frame-level features.
        class_count: The number of output classes.
    """

    def __init__(
        self, architecture: NetworkArchitecture, feature_count: int, class_count: int
    ) -> None:
        super().__init__()
        # These attribute names are the prefixes of the array names in model files.
        self.forwards = nn.ModuleList()
        self.backwards = nn.ModuleList()
        directions = [self.forwards]
        if architecture.bidirectional:
            directions.append(self.backwards)
        input_size = feature_count
        for _ in range(architecture.layers):
            for direction in directions:
                direction.append(_build_layer(architecture, input_size))
            input_size = architecture.hidden * len(directions)
        self.output = nn.Linear(input_size, class_count)

    def forward(self, frames: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """Return logits of shape (clips, classes).

        Args:
            frames: Zero-padded sequences, of shape (clips, time steps, features).
            lengths: The unpadded length of each sequence, of shape (clips,).
        """
        time_indices = torch.arange(frames.shape[1])
        is_valid = (time_indices < lengths[:, None])[..., None]
        # Reversing each sequence within its length excludes the padding, far faster than packing.
        reversed_indices = ((lengths[:, None] - 1 - time_indices) % frames.shape[1])[..., None]
        for layer_index, layer in enumerate(self.forwards):
            if isinstance(layer, nn.Conv1d):
                states = layer(frames.mT).relu().mT
            else:
                states = layer(frames)[0]
            if self.backwards:
                reversed_frames = frames.take_along_dim(reversed_indices, 1)
                reversed_states = self.backwards[layer_index](reversed_frames)[0]
                backward_states = reversed_states.take_along_dim(reversed_indices, 1)
                states = torch.cat([states, backward_states], dim=2)
            frames = states * is_valid
        return self.output(frames.sum(dim=1) / lengths[:, None])


def _build_layer(architecture: NetworkArchitecture, input_size: int) -> nn.Module:
    if architecture.kind == "cnn":
        return nn.Conv1d(input_size, architecture.hidden, architecture.width, padding="same")
    layer_class = nn.LSTM if architecture.kind == "lstm" else nn.RNN
    return layer_class(input_size, architecture.hidden, batch_first=True)


def train_network(
    architecture: NetworkArchitecture,
    schedule: TrainingSchedule,
    sequences: list[np.ndarray],
    y: np.ndarray,
    origins: RowOrigins,
    seed: int,
) -> Arrays:
    """Train a network by Adam, with early stopping on the validation loss.

    Args:
        architecture: The type, number and size of the layers.
        schedule: The training options.
        sequences: One float32 array of shape (frames, features) for each clip.
        y: Class indices, of shape (clips,).
        origins: The group of each clip, for the validation split.
        seed: The seed of the initial weights, the split, the shuffling and the noise.

    Returns:
        The state dict of the best epoch, with the output bias corrected to a flat prior.
    """
    network = _build_network(architecture, sequences[0].shape[1], int(y.max()) + 1, seed)
    optimiser = torch.optim.Adam(network.parameters(), schedule.learning_rate)
    sequences = [_downsample_frames(frames, architecture.stride) for frames in sequences]
    train_indices, validation_indices = split_for_early_stopping(y, origins, seed)
    validation_sequences = [sequences[index] for index in validation_indices]
    targets = torch.as_tensor(y, dtype=torch.long)
    rng = np.random.default_rng(seed)
    best_state = _copy_state_dict(network)
    best_loss = np.inf
    epochs_without_improvement = 0
    cross_entropy = nn.CrossEntropyLoss(label_smoothing=schedule.label_smoothing)
    for _ in range(schedule.epochs):
        shuffled_indices = rng.permutation(train_indices)
        batch_boundaries = range(schedule.batch, len(shuffled_indices), schedule.batch)
        for batch_indices in np.split(shuffled_indices, batch_boundaries):
            optimiser.zero_grad()
            batch = [_add_noise(sequences[index], schedule.noise, rng) for index in batch_indices]
            logits = network(*_pad_sequences(batch))
            cross_entropy(logits, targets[batch_indices]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            optimiser.step()
        validation_logits = _compute_logits(network, validation_sequences)
        validation_loss = float(cross_entropy(validation_logits, targets[validation_indices]))
        if validation_loss < best_loss:
            best_state = _copy_state_dict(network)
            best_loss = validation_loss
            epochs_without_improvement = 0
        else:
            epochs_without_improvement += 1
        if epochs_without_improvement >= schedule.patience:
            break
    best_state["output.bias"] -= np.log(compute_class_priors(y[train_indices]))
    return best_state


def compute_network_scores(
    architecture: NetworkArchitecture, arrays: Arrays, sequences: list[np.ndarray]
) -> np.ndarray:
    """Load the state dict `arrays`, and return the (clips, classes) logits of `sequences`."""
    class_count = len(arrays["output.bias"])
    network = _build_network(architecture, sequences[0].shape[1], class_count, seed=0)
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    sequences = [_downsample_frames(frames, architecture.stride) for frames in sequences]
    return _compute_logits(network, sequences).numpy()


def _downsample_frames(frames: np.ndarray, stride: int) -> np.ndarray:
    """Average each `stride` consecutive frames, and drop the remainder."""
    stride = min(stride, len(frames))
    frame_count = len(frames) // stride * stride
    return frames[:frame_count].reshape(-1, stride, frames.shape[1]).mean(axis=1)


def _add_noise(
    frames: np.ndarray, standard_deviation: float, rng: np.random.Generator
) -> np.ndarray:
    """Add Gaussian noise per frame, and a per-clip offset that simulates a speaker or channel."""
    if not standard_deviation:
        return frames
    noise = rng.standard_normal((len(frames) + 1, frames.shape[1]), np.float32)
    return frames + standard_deviation * (noise[1:] + noise[0])


def _build_network(
    architecture: NetworkArchitecture, feature_count: int, class_count: int, seed: int
) -> FrameNetwork:
    """Initialise a network from `seed`, and restore the state of torch's global generator."""
    with _GLOBAL_RNG_LOCK, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return FrameNetwork(architecture, feature_count, class_count)


def _copy_state_dict(network: FrameNetwork) -> Arrays:
    return {name: tensor.numpy().copy() for name, tensor in network.state_dict().items()}


def _pad_sequences(sequences: Sequence[np.ndarray]) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a zero-padded (clips, time steps, features) batch, and the sequence lengths."""
    tensors = [torch.from_numpy(frames) for frames in sequences]
    lengths = torch.tensor([len(frames) for frames in sequences])
    return nn.utils.rnn.pad_sequence(tensors, batch_first=True), lengths


@torch.no_grad()
def _compute_logits(network: FrameNetwork, sequences: list[np.ndarray]) -> torch.Tensor:
    batches = batched(sequences, INFERENCE_BATCH_SIZE)
    return torch.cat([network(*_pad_sequences(batch)) for batch in batches])
