"""Triton kernels, compiled by its AMD back end, against NumPy. No size is a multiple of its block."""
# mypy: allow-untyped-decorators

from typing import Any

import numpy as np
import pytest
import triton
import triton.language as tl
from triton_on_hip import DeviceArray, Driver

triton.runtime.driver.set_active(Driver())


def normal(seed: int, *shape: int, dtype: str = "float32") -> Any:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def unwritten(*shape: int) -> DeviceArray:
    return DeviceArray(np.full(shape, np.nan, np.float32))


def numpy_softmax(rows: Any) -> Any:
    powers = np.exp(rows.astype(np.float64) - rows.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@triton.jit
def add(x: tl.tensor, y: tl.tensor, out: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


@pytest.mark.parametrize("count", [3001, 3008])
def test_vector_add(count: int) -> None:
    x, y, out = normal(1, count), normal(2, count), unwritten(count + 64)
    add[(triton.cdiv(count, 1024),)](DeviceArray(x), DeviceArray(y), out, count, BLOCK=1024)
    np.testing.assert_array_equal(out.read(), np.append(x + y, [np.nan] * 64))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, float("-inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), column < columns)


def test_softmax() -> None:
    x, out = normal(3, 37, 781), unwritten(37, 781)
    softmax[(37,)](DeviceArray(x), out, 781, BLOCK=1024)
    np.testing.assert_allclose(out.read(), numpy_softmax(x), rtol=1e-5)


@triton.jit
def matmul(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, ELEMENT: tl.constexpr
) -> None:
    row = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    column = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.int32 if ELEMENT == tl.int8 else tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + row * k + inner[None, :], (row < m) & (inner[None, :] < k), 0)
        right = tl.load(b + inner[:, None] * n + column, (inner[:, None] < k) & (column < n), 0)
        total = tl.dot(left.to(ELEMENT), right.to(ELEMENT), total, out_dtype=total.dtype)
    tl.store(out + row * n + column, total, (row < m) & (column < n))


@pytest.mark.parametrize(
    ("stored", "multiplied"),
    [("float16", "float16"), ("float32", "float32"), ("float32", "bfloat16"), ("int8", "int8")],
)
def test_matmul(stored: str, multiplied: str) -> None:
    m, n, k = 100, 80, 112
    # Small integers, so that every type holds them and the product is exact.
    a, b = (np.round(normal(seed, *shape) * 20) for seed, shape in [(4, (m, k)), (5, (k, n))])
    out = unwritten(m, n)
    matmul[(2, 2)](DeviceArray(a.astype(stored)), DeviceArray(b.astype(stored)), out, m, n, k, getattr(tl, multiplied))
    np.testing.assert_array_equal(out.read(), a @ b)


@triton.jit
def attention(
    q: tl.tensor, k: tl.tensor, v: tl.tensor, out: tl.tensor, length: tl.tensor, CAUSAL: tl.constexpr
) -> None:
    """One head and 64 queries to a program, with a running softmax over 32 keys at a time."""
    head = tl.program_id(1) * length * 64 + tl.arange(0, 64)[None, :]
    query = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    queries = tl.load(q + head + query * 64, query < length, 0)
    peak = tl.full((64, 1), float("-inf"), tl.float32)
    weight = tl.zeros((64, 1), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, length, 32):
        key = start + tl.arange(0, 32)
        at, inside = head + key[:, None] * 64, key[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + at, inside, 0))) * 0.125
        visible = key[None, :] < length
        if CAUSAL:
            visible = visible & (key[None, :] <= query)
        scores = tl.where(visible, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
        powers, decay = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        weight = weight * decay + tl.sum(powers, 1, keep_dims=True)
        total = tl.dot(powers.to(tl.float16), tl.load(v + at, inside, 0), total * decay)
        peak = new_peak
    tl.store(out + head + query * 64, total / weight, query < length)


@pytest.mark.parametrize("causal", [False, True])
def test_attention(causal: bool) -> None:
    heads, length = 2, 100
    q, k, v = (normal(seed, heads, length, 64, dtype="float16") for seed in (6, 7, 8))
    out = unwritten(heads, length, 64)
    attention[(2, heads)](DeviceArray(q), DeviceArray(k), DeviceArray(v), out, length, causal)
    scores = q.astype(np.float64) @ k.transpose(0, 2, 1) * 0.125
    if causal:
        scores = np.where(np.tri(length, dtype=bool), scores, -np.inf)
    np.testing.assert_allclose(out.read(), numpy_softmax(scores) @ v, atol=2e-3)


@triton.jit
def summarise(x: tl.tensor, sums: tl.tensor, ordered: tl.tensor, counts: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(sums + at, tl.cumsum(values, 0))
    tl.store(ordered + at, tl.sort(values))
    tl.atomic_add(counts + values, 1.0)


@pytest.mark.parametrize("counter", ["float32", "float16"])
def test_scan_sort_and_atomics(counter: str) -> None:
    x = np.random.default_rng(9).integers(0, 50, (3, 256), np.int32)
    sums, ordered, counts = unwritten(3, 256), unwritten(3, 256), DeviceArray(np.zeros(50, counter))
    summarise[(3,)](DeviceArray(x), sums, ordered, counts, BLOCK=256)
    np.testing.assert_array_equal(sums.read(), x.cumsum(1))
    np.testing.assert_array_equal(ordered.read(), np.sort(x))
    np.testing.assert_array_equal(counts.read(), np.bincount(x.ravel()))
