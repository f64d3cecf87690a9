"""tinygrad's HIP device against its CPU device and NumPy."""
# mypy: allow-untyped-decorators

from typing import Any

import numpy as np
import pytest
from tinygrad import Context, Tensor, dtypes, nn

STEPS = 20


def train(device: str) -> list[float]:
    """The loss at each step of a convolutional network that learns which quarter of an image is brightest."""
    random = np.random.default_rng(1)

    def tensor(array: Any) -> Tensor:
        return Tensor(array.astype(np.float32), device=device).realize()

    pixels = random.standard_normal((32, 1, 8, 8))
    brightest = pixels.reshape(32, 2, 4, 2, 4).sum((2, 4)).reshape(32, 4).argmax(1)
    images, labels = tensor(pixels), tensor(np.eye(4)[brightest])
    weights = [tensor(random.standard_normal(shape) * 0.2) for shape in [(4, 1, 3, 3), (64, 32), (32, 4)]]
    optimizer = nn.optim.SGD(weights, lr=0.05, momentum=0.9)
    losses = []
    with Context(TRAINING=1):
        for _ in range(STEPS):
            optimizer.zero_grad()
            features = images.conv2d(weights[0], padding=1).relu().max_pool2d().flatten(1)
            scores = (features @ weights[1]).tanh() @ weights[2]
            loss = -(scores.log_softmax() * labels).sum(1).mean()
            loss.backward()
            loss.realize(*optimizer.schedule_step())
            losses.append(loss.item())
    return losses


def test_training_reaches_the_same_loss() -> None:
    on_gpu, on_cpu = train("HIP"), train("CPU")
    print(f"loss {on_gpu[0]:.6f} to {on_gpu[-1]:.6f} on HIP, {on_cpu[0]:.6f} to {on_cpu[-1]:.6f} on CPU")
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-4)
    assert on_gpu[-1] < on_gpu[0] / 2


@pytest.mark.parametrize("element", ["half", "bfloat16"])
def test_matrix_instructions(element: str) -> None:
    a, b = np.random.default_rng(2).integers(-8, 8, (2, 64, 64)).astype(np.float32)
    left, right = (Tensor(matrix, device="HIP").cast(getattr(dtypes, element)).realize() for matrix in (a, b))
    np.testing.assert_array_equal(left.matmul(right, dtype=dtypes.float).numpy(), a @ b)
