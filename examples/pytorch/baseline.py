"""What the reports compare an exported library with."""

from contextlib import AbstractContextManager, nullcontext

from torch.nn.attention import SDPBackend, sdpa_kernel


def baseline(on_gpu: bool) -> tuple[str, AbstractContextManager[object]]:
    """Its name, and a context in which `scaled_dot_product_attention` uses it."""
    if on_gpu:
        return "cuDNN", sdpa_kernel(SDPBackend.CUDNN_ATTENTION)
    return "PyTorch", nullcontext()
