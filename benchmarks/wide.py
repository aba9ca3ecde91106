"""Fifteen further workloads: filters, linear algebra, Jacobians, graphs, and larger layers."""

from __future__ import annotations

from typing import Any

import numpy as np
from workloads import Workload, layer, layers, network, normal, numbers


def doubles(*shape: int) -> Any:
    return normal(*shape, dtype="f8")


def kalman() -> Workload:
    """A Kalman filter's likelihood: 1,000 steps, 4 states"""

    def loss(lib: Any, p: list[Any], readings: Any, identity: Any) -> Any:
        (motion, sensor), times = p[:2], lib.small_product
        drift, noise = (lib.xp.diag(lib.exp(each)) for each in p[2:])

        def advance(state: Any, reading: Any) -> Any:
            mean, spread = times(motion, state[0]), times(times(motion, state[1]), motion.T) + drift
            surprise, seen = reading - times(sensor, mean), times(sensor, spread)
            inverse, log_determinant = lib.invert_2_by_2(times(seen, sensor.T) + noise)
            gain = times(seen.T, inverse)
            total = state[2] + (surprise * times(inverse, surprise)).sum() + log_determinant
            return mean + times(gain, surprise), spread - times(gain, seen), total

        return lib.fold(advance, (identity[0] * 0, identity, 0.0), readings)[2] / 2

    start = [np.eye(4) * 0.7 + doubles(4, 4) / 20, doubles(2, 4), doubles(4), doubles(2)]
    return Workload(loss, start, [doubles(1000, 2), np.eye(4)])


def heat_control() -> Workload:
    """A heater's shape and schedule, through 500 steps on a 64 x 64 grid"""

    def loss(lib: Any, p: list[Any], plate: Any, wanted: Any) -> Any:
        shape, schedule, conduction = p[0], p[1], lib.exp(p[2]) / 10

        def advance(u: Any, power: Any) -> Any:
            framed = lib.pad(u)
            around = framed[:-2, 1:-1] + framed[2:, 1:-1] + framed[1:-1, :-2] + framed[1:-1, 2:]
            return u + conduction * (around - 4 * u) + power * shape

        error = lib.fold(advance, plate, schedule, recomputes=False) - wanted
        return (error**2).mean() + (schedule**2).sum() / 100

    start = [doubles(64, 64), doubles(500) / 10, doubles(64, 64) / 10]
    return Workload(loss, start, list(doubles(2, 64, 64)))


def hmm() -> Workload:
    """A hidden Markov model's likelihood: 1,000 symbols, 16 states"""

    def loss(lib: Any, p: list[Any], symbols: Any) -> Any:
        start, transitions, emissions = (lib.log_softmax(each, -1) for each in p)

        def advance(belief: Any, evidence: Any) -> Any:
            return lib.logsumexp(belief[:, None] + transitions, 0) + evidence

        return -lib.logsumexp(lib.fold(advance, start, emissions.T[symbols], recomputes=False), 0)

    start = [doubles(16), doubles(16, 16), doubles(16, 32)]
    return Workload(loss, start, [numbers.integers(32, size=1000)])


def gp() -> Workload:
    """A Gaussian process's likelihood on 400 points"""

    def loss(lib: Any, p: list[Any], points: Any, values: Any, identity: Any) -> Any:
        scaled, variances = points * lib.exp(-p[0]), lib.exp(p[1])
        halves = (scaled * scaled).sum(1) / 2
        similarity = lib.exp(scaled @ scaled.T - halves[:, None] - halves)
        factor = lib.cholesky(variances[0] * similarity + variances[1] * identity)
        return (lib.substitute(factor, values) ** 2).sum() / 2 + lib.log(factor.diagonal()).sum()

    data = [doubles(400, 4), doubles(400, 1), np.eye(400)]
    return Workload(loss, [doubles(4) / 10, np.array([0.5, -2])], data)


def gmm_full() -> Workload:
    """25 Gaussians with full covariances on 1,000 points in 20 dimensions"""

    def loss(lib: Any, p: list[Any], points: Any, identity: Any) -> Any:
        weights, centres, log_scales, shears = p
        roots = lib.xp.tril(shears, -1) + lib.exp(log_scales)[:, None] * identity
        whitened = (points - centres[:, None]) @ roots.mT
        heights = lib.log_softmax(weights, 0) + log_scales.sum(1)
        return -lib.logsumexp(heights[:, None] - (whitened * whitened).sum(2) / 2, 0).sum()

    start = [doubles(25), doubles(25, 20), doubles(25, 20) / 10, doubles(25, 20, 20) / 10]
    return Workload(loss, start, [doubles(1000, 20), np.eye(20)])


def per_sample_grads() -> Workload:
    """Clipped gradients of a 64-128-10 network for each of 256 samples"""

    def results(lib: Any, p: list[Any], inputs: Any, labels: Any) -> Any:
        def loss(p: list[Any], x: Any, label: Any) -> Any:
            return lib.cross_entropy(network(lib, p, x[None], lib.tanh), label[None])

        slopes = lib.func.vmap(lib.func.grad(loss), (None, 0, 0))(p, inputs, labels)
        norms = lib.xp.sqrt(sum((each * each).reshape(256, -1).sum(1) for each in slopes))
        shares = lib.xp.clip(8 / norms, None, 1) / 256
        return norms.mean(), [lib.xp.tensordot(shares, each, 1) for each in slopes]

    data = [normal(256, 64), numbers.integers(10, size=256)]
    return Workload(results, layers(64, 128, 10), data, differentiates_itself=True)


def hessian() -> Workload:
    """The Hessian of an 8-10-1 network's error on 500 points, by 100 parameters"""

    def results(lib: Any, p: list[Any], x: Any, y: Any) -> Any:
        def loss(flat: Any) -> Any:
            hidden = lib.tanh(x @ flat[20:].reshape(8, 10) + flat[10:20])
            return ((hidden @ flat[:10] - y) ** 2).mean()

        curvature = lib.func.hessian(loss)(p[0])
        return curvature.trace(), curvature

    data = [doubles(500, 8), doubles(500)]
    return Workload(results, [doubles(100) * 0.3], data, differentiates_itself=True)


def bundle() -> Workload:
    """The Jacobians of 10,000 reprojection errors, by camera and point"""

    def results(lib: Any, p: list[Any], seen_by: Any, seen: Any, pixels: Any) -> Any:
        def miss(camera: Any, point: Any, pixel: Any) -> Any:
            turn, offset, lens = camera[:3], point - camera[3:6], camera[6:]
            angle = lib.xp.sqrt((turn * turn).sum())
            axis, cosine = turn / angle, lib.xp.cos(angle)
            along = axis * (axis * offset).sum() * (1 - cosine)
            turned = offset * cosine + lib.xp.linalg.cross(axis, offset) * lib.sin(angle) + along
            image = turned[:2] / turned[2]
            radial = (image * image).sum()
            error = (
                lens[0] * image * (1 + radial * (lens[3] + radial * lens[4])) + lens[1:3] - pixel
            )
            return error, error

        for_each = lib.func.vmap(lib.func.jacrev(miss, (0, 1), has_aux=True))
        blocks, errors = for_each(p[0][seen_by], p[1][seen], pixels)
        return (errors * errors).sum(), errors, blocks

    cameras, points = doubles(50, 11) / 10, doubles(2000, 3)
    cameras[:, 6] += 2
    points[:, 2] += 10
    data = [*(numbers.integers(count, size=10_000) for count in (50, 2000)), doubles(10_000, 2)]
    return Workload(results, [cameras, points], data, differentiates_itself=True)


def vae() -> Workload:
    """Adam on a 784-128-16 variational autoencoder, batch 128"""

    def loss(lib: Any, p: list[Any], pixels: Any, noise: Any) -> Any:
        centre, width = lib.split(network(lib, p[:4], pixels, lib.relu), 2, 1)
        width = lib.softplus(width)
        odds = network(lib, p[4:], centre + width * noise, lib.relu)
        from_prior = (centre * centre + width * width - 1) / 2 - lib.log(width)
        return (from_prior.sum() + (lib.softplus(odds) - pixels * odds).sum()) / 128

    data = [numbers.integers(2, size=(128, 784)).astype("f4"), normal(128, 16)]
    return Workload(loss, layers(784, 128, 32) + layers(16, 128, 784), data, trains=True)


def special_likelihood() -> Workload:
    """Negative binomial regression on 20,000 x 10 float64"""

    def loss(lib: Any, p: list[Any], features: Any, counts: Any) -> Any:
        log_mean, log_shape = features @ p[0] + 2, features @ p[1] + 1
        shape, log_sum = lib.exp(log_shape), lib.xp.logaddexp(log_mean, log_shape)
        ways = lib.lgamma(counts + shape) - lib.lgamma(shape) - lib.lgamma(counts + 1)
        return -(ways + shape * (log_shape - log_sum) + counts * (log_mean - log_sum)).mean()

    data = [doubles(20_000, 10), numbers.integers(30, size=20_000).astype("f8")]
    return Workload(loss, list(doubles(2, 10) / 10), data)


def graph_net() -> Workload:
    """Adam on two rounds of messages: 5,000 nodes of width 32, 40,000 edges"""

    def loss(lib: Any, p: list[Any], x: Any, edges: Any, strengths: Any, labels: Any) -> Any:
        senders, receivers = edges
        for block in (p[:4], p[4:8]):
            messages = lib.linear(x, *block[:2])[senders] * strengths
            x = lib.relu(lib.linear(x, *block[2:]) + lib.add_by_index(messages, receivers, 5000))
        return lib.cross_entropy(lib.linear(x, *p[8:]), labels)

    edges, labels = numbers.integers(5000, size=(2, 40_000)), numbers.integers(10, size=5000)
    data = [normal(5000, 32), edges, abs(normal(40_000, 1)) / 8, labels]
    return Workload(loss, layers(32, 32, 32, 32, 32, 10), data, trains=True)


def sort_loss() -> Workload:
    """A sliced Wasserstein distance: 2,000 points on 64 lines"""

    def loss(lib: Any, p: list[Any], targets: Any, directions: Any) -> Any:
        return ((lib.sort(directions @ p[0].T) - lib.sort(directions @ targets.T)) ** 2).mean()

    return Workload(loss, [normal(2000, 16)], [normal(2000, 16) * 1.5 + 0.5, normal(64, 16) / 4])


def nn_lstm() -> Workload:
    """Adam on the library's LSTM: 2 layers of 128, 64 steps, batch 32"""

    def loss(lib: Any, p: list[Any], sequence: Any, labels: Any) -> Any:
        states = lib.lstm(sequence, p[:8]).reshape(-1, 128)
        return lib.cross_entropy(lib.linear(states, *p[8:]), labels)

    start = []
    for width in (32, 128):
        (from_input, zeros), (from_state, _) = layer(512, width), layer(512, 128)
        start += [from_input, from_state, zeros, zeros]
    data = [normal(64, 32, 32), numbers.integers(10, size=64 * 32)]
    return Workload(loss, start + layer(10, 128), data, trains=True)


def resnet_block() -> Workload:
    """Adam on a residual block with batch norm: 32 images of 32 x 32 x 32"""

    def loss(lib: Any, p: list[Any], images: Any, labels: Any) -> Any:
        x = lib.in_own_layout(images)
        change = lib.convolve_and_normalize(x, *p[:3])
        change = lib.convolve_and_normalize(lib.relu(change), *p[3:6])
        features = lib.relu(x + change).mean(lib.pixel_dims)
        return lib.cross_entropy(lib.linear(features, *p[6:]), labels)

    start = []
    for _ in range(2):
        filters, zeros = layer(32, 32, 3, 3)
        start += [filters, zeros + 1, zeros]
    data = [normal(32, 32, 32, 32) + normal(32, 32, 1, 1), numbers.integers(10, size=32)]
    return Workload(loss, start + layer(10, 32), data, trains=True)


def optics() -> Workload:
    """A phase mask of 256 x 256, through six complex FFTs"""

    def loss(lib: Any, p: list[Any], delays: Any, wanted: Any) -> Any:
        mask, travel = lib.exp(1j * p[0]), lib.exp(1j * delays)
        wave = mask
        for _ in range(3):
            wave = lib.xp.fft.ifft2(lib.xp.fft.fft2(wave) * travel) * mask
        return ((wave.real**2 + wave.imag**2 - wanted) ** 2).mean()

    return Workload(loss, [normal(256, 256)], [normal(256, 256), abs(normal(256, 256))])


ALL = (
    *(kalman, heat_control, hmm, gp, gmm_full, per_sample_grads, hessian, bundle, vae),
    *(special_likelihood, graph_net, sort_loss, nn_lstm, resnet_block, optics),
)
