"""The process-wide attention setting of the torch backend."""

from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.slow


def test_another_thread_can_restore_the_attention_kernel():
    torch = pytest.importorskip("torch")
    from slidcli.features.neural.torch_backend import disable_cudnn_attention

    disable_cudnn_attention.__enter__()
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    with ThreadPoolExecutor(1) as executor:
        executor.submit(disable_cudnn_attention.__exit__).result()
    assert torch.backends.cuda.cudnn_sdp_enabled()
