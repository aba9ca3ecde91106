"""Every layer beside PyTorch's: initialization, keys, repr, outputs, gradients and buffers.

A row is `layer | call`. The call has the layer as `m`, and makes its inputs with `x(*shape)`.
"""

import numpy as np
import pytest

import wengert
from wengert._support.pytree import leaves

TABLE = """
Bilinear(3, 4, 2) | m(x(5, 3), x(5, 4))
Conv1d(4, 6, 3, 2, 1, groups=2) | m(x(2, 4, 9))
Conv1d(2, 3, 4, padding='same', dilation=3, padding_mode='circular') | m(x(2, 11))
Conv2d(3, 4, (2, 3), (2, 1), (1, 2), (1, 2)) | m(x(9, 3, 6, 7))
Conv2d(4, 4, 3, padding=1, groups=4, bias=False, padding_mode='reflect') | m(x(2, 4, 5, 5))
Conv2d(2, 3, 1, 2, padding='valid') | m(x(3, 2, 6, 6).transpose(2, 3))
Conv2d(8, 2, 5) | m(x(33, 8, 20, 20))
Conv3d(2, 2, 2, padding=(1, 0, 2), padding_mode='replicate') | m(x(1, 2, 3, 4, 3))
ConvTranspose1d(4, 2, 3, 2, 1, 1, groups=2) | m(x(2, 4, 5))
ConvTranspose2d(2, 3, 4, 2, 1) | m(x(9, 2, 3, 4)), m(x(2, 3, 4), output_size=(7, 8))
ConvTranspose3d(2, 1, 2, 3, dilation=2) | m(x(1, 2, 2, 2, 2))
MaxPool1d(3, 2, 1, ceil_mode=True) | m(x(2, 3, 8).relu())
MaxPool2d(2) | m(x(2, 3, 5, 6).round())
MaxPool2d(3, 2, 1, 2, return_indices=True) | m(x(2, 7, 7)), m(T.full((1, 5, 5), -T.inf))
MaxPool3d((1, 2, 2)) | m(x(1, 2, 2, 4, 4))
MaxUnpool2d(2) | m(*F.max_pool2d(x(1, 2, 5, 4), 2, return_indices=True), output_size=(5, 4))
AvgPool1d(3, 2, 1, True, False) | m(x(2, 2, 8))
AvgPool2d(3, 2, 1, ceil_mode=True) | m(x(2, 2, 6, 7))
AvgPool3d(2, divisor_override=3) | m(x(1, 2, 4, 4))
LPPool2d(2, 2) | m(x(1, 2, 4, 4).relu()), F.lp_pool1d(x(2, 6), T.inf, 2)
AdaptiveAvgPool2d((3, None)) | m(x(2, 2, 7, 4)), F.adaptive_avg_pool2d(x(1, 2, 4, 4), 1)
AdaptiveMaxPool2d((2, 3), True) | m(x(2, 2, 5, 7))
AdaptiveAvgPool1d(3) | m(x(2, 2, 7))
AdaptiveAvgPool3d((2, None, 1)) | m(x(1, 2, 3, 2, 4))
AdaptiveMaxPool1d(3, True) | m(x(2, 2, 7))
AdaptiveMaxPool3d(2) | m(x(2, 3, 2, 5))
LPPool1d(3, 2, 1) | m(x(2, 2, 5).abs())
LPPool3d(2, 2, ceil_mode=True) | m(x(1, 2, 2, 3, 4))
MaxUnpool1d(2) | m(*F.max_pool1d(x(1, 2, 6), 2, return_indices=True))
MaxUnpool3d(2) | m(*F.max_pool3d(x(1, 1, 2, 4, 4), 2, return_indices=True))
FractionalMaxPool2d((2, 3), (4, 3), return_indices=True) | m(x(2, 2, 9, 8))
FractionalMaxPool3d(2, output_ratio=0.6) | m(x(2, 5, 6, 7))
AdaptiveLogSoftmaxWithLoss(8, 7, [2, 4, 5], 2.0, True) | m(x(4, 8), T.tensor([6, 0, 2, 3])), m(x(8), T.tensor(1)), m.log_prob(x(2, 8))
SyncBatchNorm(3) | m(x(4, 3)), m(x(2, 3, 2, 2))
BatchNorm1d(3, momentum=None) | m(x(4, 3)), m(x(4, 3, 2))
BatchNorm2d(3, affine=False) | m(x(4, 3, 2, 2) + 5)
BatchNorm3d(2, track_running_stats=False) | m(x(2, 2, 2, 1, 2))
InstanceNorm1d(3, affine=True, track_running_stats=True) | m(x(2, 3, 5))
InstanceNorm2d(2) | m(x(2, 3, 3))
InstanceNorm3d(2, affine=True) | m(x(2, 2, 2, 3, 2))
LayerNorm((2, 3)) | m(x(4, 2, 3))
LayerNorm(5, bias=False) | m(x(5))
RMSNorm(4) | m(x(3, 4))
GroupNorm(2, 4) | m(x(2, 4, 3))
LocalResponseNorm(2, 0.5) | m(x(2, 4, 3))
Dropout(0.3) | m(x(5, 9)), m(x(4, 6).T)
Dropout(0.5, True) | m(x(30) + 0)
Dropout1d(0.4) | m(x(3, 4, 2)), m(x(6, 2))
Dropout2d(0.4) | m(x(3, 4, 2, 2))
Dropout3d(0.4) | m(x(3, 4, 1, 2, 2))
AlphaDropout(0.2) | m(x(4, 8))
FeatureAlphaDropout(0.5) | m(x(3, 4, 2))
Embedding(5, 3, padding_idx=-1) | m(T.tensor([[0, 4], [2, 2]]))
Embedding(5, 3, max_norm=1.0, scale_grad_by_freq=True) | m(T.tensor([1, 1, 3], dtype=T.int32))
EmbeddingBag(6, 3, padding_idx=2) | m(T.tensor([1, 2, 4, 5, 2]), T.tensor([0, 0, 3, 4]))
EmbeddingBag(6, 3, mode='max') | m(T.tensor([[1, 1, 4], [5, 0, 2]]))
RNN(3, 4, 2, 'relu', batch_first=True) | m(x(2, 5, 3))
GRU(3, 4, 2, dropout=0.5, bidirectional=True) | m(x(5, 2, 3), x(4, 2, 4))
LSTM(3, 4, bias=False) | m(x(5, 3), (x(1, 4), x(1, 4)))
LSTM(3, 4, 2, bidirectional=True, proj_size=2) | m(x(5, 2, 3))
LSTM(3, 4, bidirectional=True) | unpacked(*m(packed(x(4, 3, 3), [2, 4, 1]), (x(2, 3, 4),) * 2))
RNNCell(3, 4, False, 'relu') | m(x(2, 3))
GRUCell(3, 4) | m(x(3), x(4))
LSTMCell(3, 4) | m(x(2, 3), (x(2, 4), x(2, 4)))
MultiheadAttention(6, 2, 0.2, batch_first=True) | m(*[x(2, 4, 6)] * 3, attn_mask=later(4, 4))
MultiheadAttention(6, 3) | m(x(3, 6), x(4, 6), x(4, 6), later(1, 4, 3)[0], False)
MultiheadAttention(4, 2, 0, True, True, True, 3, 5) | m(x(2, 3, 4), x(3, 3, 3), x(3, 3, 5), later(3, 3))
TransformerEncoderLayer(4, 2, 8, 0.1, 'gelu', norm_first=True) | m(x(3, 2, 4), later(3, 3))
TransformerDecoderLayer(4, 2, 8, 0.0, T.nn.SiLU(), bias=False) | m(x(3, 4), x(5, 4))
Transformer(4, 2, 2, 1, 8, 0.1, batch_first=True) | m(x(2, 5, 4), x(2, 3, 4), tgt_mask=later(3, 3))
Upsample(scale_factor=2) | m(x(1, 2, 3, 3)), F.interpolate(x(1, 1, 7), 5, mode='nearest-exact')
Upsample((5, 3), mode='bicubic') | m(x(1, 2, 3, 4))
UpsamplingNearest2d((3, 7)) | m(x(1, 2, 2, 3))
UpsamplingBilinear2d(scale_factor=1.7) | m(x(1, 2, 3, 4))
Identity() | [F.interpolate(x(1, 1, 9, 4), (4, 6), None, k, antialias=True) for k in ('bilinear', 'bicubic')]
Identity() | F.grid_sample(x(2, 2, 3, 4), F.affine_grid(x(2, 2, 3), (2, 2, 3, 2), False), align_corners=False)
Identity() | F.scaled_dot_product_attention(x(1, 4, 3, 2), x(1, 2, 3, 2), x(1, 2, 3, 2), later(3, 3), enable_gqa=True)
Identity() | F.gumbel_softmax(x(3, 4), 0.5, True), F.normalize(x(3, 4))
ZeroPad2d((1, 0, -1, 2)) | m(x(1, 3, 3))
ConstantPad1d(2, 0.5) | m(x(3))
ReflectionPad2d(2) | m(x(1, 3, 3))
ReplicationPad3d(1) | m(x(1, 1, 2, 2))
CircularPad1d((1, 2)) | m(x(2, 3))
ZeroPad1d((2, 1)) | m(x(2, 3))
ZeroPad3d((1, 0, 0, 2, 1, 1)) | m(x(1, 1, 2, 2))
ConstantPad2d((0, 1, 2, 0), -1.5) | m(x(2, 2))
ConstantPad3d(1, 2.0) | m(x(1, 1, 2, 2))
ReflectionPad3d((1, 2, 0, 1, 1, 0)) | m(x(1, 2, 2, 3))
ReplicationPad1d((3, 1)) | m(x(2, 3))
ReplicationPad2d((1, 0, 2, 1)) | m(x(1, 2, 3))
CircularPad2d((1, 2, 1, 0)) | m(x(1, 2, 3))
CircularPad3d(1) | m(x(1, 2, 2, 3))
Unfold(2, 2, 1) | m(x(2, 2, 3, 4))
Fold((3, 4), 2) | m(x(2, 8, 6))
PixelShuffle(2) | m(x(8, 1, 2))
PixelUnshuffle(2) | m(x(1, 1, 4, 2))
ChannelShuffle(2) | m(x(1, 6, 2))
CosineSimilarity() | m(x(3, 4), x(1, 4))
PairwiseDistance(3) | m(x(3, 4), x(3, 4))
PReLU(3) | m(x(2, 3, 2))
GLU(0) | m(x(4, 2))
Softmin(1) | m(x(2, 3))
Softmax2d() | m(x(3, 2, 2))
BCELoss(T.tensor([1.0, 2.0])) | m(x(3, 2).sigmoid(), x(3, 2).detach().sigmoid())
BCELoss() | m(T.cat([x(1) * 0, x(1) * 0 + 1]), T.tensor([1.0, 1.0]).to(x(1)))
Identity() | F.linear_cross_entropy(x(3, 2), x(4, 2), T.tensor([3, 0, 1]), linear_bias=x(4), label_smoothing=0.1)
KLDivLoss(reduction='batchmean') | m(x(3, 4).log_softmax(1), x(3, 4).softmax(1))
HuberLoss(delta=0.5) | m(x(9), x(9))
SmoothL1Loss(beta=0.5) | m(x(9), x(9)), F.mse_loss(x(3), x(3), weight=x(3).exp())
PoissonNLLLoss(full=True) | m(x(5), T.arange(5).to(x(1)))
GaussianNLLLoss(full=True) | m(x(3, 2), x(3, 2), x(3).exp())
CTCLoss() | m(x(6, 2, 4).log_softmax(2), T.tensor([[1, 1, 2], [3, 0, 0]]), [6, 4], [3, 1])
CTCLoss(3, 'none', True) | m(x(3, 2, 4).log_softmax(2), T.tensor([1, 1, 2, 0]), [3, 3], [3, 1])
MarginRankingLoss(0.5) | m(x(4), x(4), x(4).detach().sign())
HingeEmbeddingLoss() | m(x(4), x(4).detach().sign())
CosineEmbeddingLoss() | m(x(4, 3), x(4, 3), x(4).detach().sign())
TripletMarginLoss(swap=True) | m(x(4, 3), x(4, 3), x(4, 3))
TripletMarginWithDistanceLoss() | m(x(4, 3), x(4, 3), x(4, 3))
SoftMarginLoss() | m(x(4), x(4).detach().sign())
MultiMarginLoss(2) | m(x(2, 3), T.tensor([2, 0]))
MultiLabelMarginLoss() | m(x(2, 3), T.tensor([[2, -1, 0], [0, 1, -1]]))
MultiLabelSoftMarginLoss() | m(x(2, 3), x(2, 3).detach().gt(0).to(x(1)))
"""
ACTIVATIONS = """
    ReLU6(True) SELU() CELU(0.5) Mish() Hardsigmoid() Hardswish() Hardtanh(-3.0,1.0) Hardshrink()
    Threshold(1.0,2.0) Softshrink(1.0) Softsign() Tanhshrink() SiLU(True)
"""
ROWS = TABLE.strip().splitlines()
ROWS += [f"{each} | m(T.cat([x(9), x(13) * 0 + T.arange(-6, 7)]))" for each in ACTIVATIONS.split()]
# The values of their lengths or targets decide shapes.
EAGER_ONLY = ("packed(", "CTCLoss", "AdaptiveLogSoftmax")


class Trial:
    def __init__(self, t, row, dtype="float64"):
        t.manual_seed(0)
        layer, call = row.split(" | ")
        self.t, self.dtype, self.inputs = t, getattr(t, dtype), []
        self.m = eval(f"T.nn.{layer}", {"T": t}).to(self.dtype)
        rnn = t.nn.utils.rnn
        names = {
            "T": t,
            "F": t.nn.functional,
            "later": lambda rows, columns, gap=1: t.ones(rows, columns).triu(gap).bool(),
            "packed": lambda x, lengths: rnn.pack_padded_sequence(x, lengths, False, False),
            "unpacked": lambda y, state: (rnn.pad_packed_sequence(y), y.data, state),
        }
        self.call = eval(f"lambda m, x: ({call})", names)

    def new_input(self, *shape):
        values = np.random.RandomState(len(self.inputs)).randn(*shape)
        self.inputs.append(self.t.tensor(values, dtype=self.dtype, requires_grad=True))
        return self.inputs[-1]

    def run(self, make_input):
        self.m.zero_grad()
        outputs = [y for y in leaves(self.call(self.m, make_input)) if y is not None]
        weighted = [
            y * self.t.arange(y.numel()).to(y).view(y.shape).cos()
            for y in outputs
            if y.requires_grad
        ]
        sources = [*self.inputs, *self.m.parameters()]
        gradients = self.t.autograd.grad(
            sum(y.sum() for y in weighted), sources, materialize_grads=True
        )
        return [each.detach().clone() for each in (*outputs, *gradients, *self.m.buffers())]


def assert_close(got, wanted, tolerance):
    for a, b in zip(got, wanted, strict=True):
        a, b = a.numpy(), b.numpy()
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        scale = np.abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, tolerance, tolerance * scale)


@pytest.mark.filterwarnings("ignore:::torch")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-7), ("float32", 2e-5)])
@pytest.mark.parametrize("row", ROWS)
def test_layers_match_pytorch(row, dtype, tolerance, torch):
    ours, theirs = Trial(wengert, row, dtype), Trial(torch, row, dtype)
    assert repr(ours.m) == repr(theirs.m)
    state = theirs.m.state_dict()
    assert list(ours.m.state_dict()) == list(state)
    assert_close(ours.m.state_dict().values(), state.values(), 1e-6)
    ours.m.load_state_dict({name: wengert.tensor(each.numpy()) for name, each in state.items()})
    for training in (True, False):
        results = []
        for trial in (ours, theirs):
            trial.t.manual_seed(1)
            trial.m.train(training)
            trial.inputs.clear()
            results.append(trial.run(trial.new_input))
        assert_close(*results, tolerance)


@pytest.mark.parametrize("row", [row for row in ROWS if not any(map(row.__contains__, EAGER_ONLY))])
@pytest.mark.slow
def test_compiled_layers_match_eager(row):
    results = []
    for disable in (True, False):
        trial = Trial(wengert, row)
        trial.run(trial.new_input)

        @wengert.compile(fullgraph=True, disable=disable)
        def step(trial):
            inputs = iter(trial.inputs)
            return trial.run(lambda *shape: next(inputs))

        for _ in range(2):
            step(trial)
        for each in trial.inputs:
            each.data *= 0.8
        results.append(step(trial))
    assert step.report().replays
    assert_close(*results, 1e-9)


@pytest.mark.parametrize(
    ("row", "error", "phrase"),
    [
        ("Conv2d(3, 4, 3) | m(x(1, 2, 5, 5))", RuntimeError, "to have 3 channels, but got 2"),
        ("Conv2d(1, 4, 3) | m(x(1, 1, 2, 5))", RuntimeError, "Kernel size can't be greater"),
        ("Conv2d(1, 4, 3) | m(x(5, 5))", RuntimeError, r"Expected 3D \(unbatched\) or 4D"),
        ("Conv1d(1, 4, 3) | m(x(1, 5).float())", RuntimeError, "Input type"),
        ("MaxPool2d(2, padding=2) | m(x(1, 5, 5))", RuntimeError, "at most half"),
        ("BatchNorm2d(3) | m(x(2, 3))", ValueError, "expected 4D input"),
        ("LayerNorm(3) | m(x(3, 2))", RuntimeError, "Given normalized_shape"),
        ("Embedding(3, 2) | m(T.tensor([3]))", IndexError, "index out of range in self"),
        ("Embedding(3, 2) | m(T.tensor([-1]))", IndexError, "index out of range in self"),
        ("Embedding(3, 2) | m(x(2))", RuntimeError, "Long, Int"),
        ("GRU(3, 2) | m(x(4, 1, 2))", RuntimeError, "must be equal to input_size"),
        ("GRU(3, 2) | m(x(4, 1, 3), x(1, 2, 2))", RuntimeError, "Expected hidden size"),
        ("BCELoss() | m(x(3) + 5, x(3).sigmoid())", RuntimeError, "between 0 and 1"),
        ("ReflectionPad1d(3) | m(x(1, 3))", RuntimeError, "Padding size should be less"),
    ],
)
def test_bad_inputs_get_pytorchs_error(t, row, error, phrase):
    trial = Trial(t, row)
    with pytest.raises(error, match=phrase):
        trial.run(trial.new_input)


def test_rrelu_draws_slopes_between_its_bounds():
    layer, x = wengert.nn.RReLU(0.1, 0.3), wengert.tensor([-1.0] * 500 + [2.0])
    y = layer(x)
    assert y[-1] == 2
    assert -0.3 <= y.min() < -0.29 < -0.11 < y[:-1].max() <= -0.1
    assert layer.eval()(x)[0].item() == pytest.approx(-0.2)
    assert repr(layer) == "RReLU(lower=0.1, upper=0.3)"


@pytest.mark.parametrize(
    "text",
    [
        "U.clip_grad_norm_(ps, 1.0), [p.grad for p in ps]",
        "U.clip_grad_norm_(iter(ps), 100, 'inf'), [p.grad for p in ps]",
        "[U.clip_grad_value_(ps[0], 0.5), ps[0].grad][1]",
        "[U.vector_to_parameters(T.arange(12.0), ps), U.parameters_to_vector(ps[::-1])][1]",
        "U.rnn.pad_sequence([ps[0][0], ps[1], ps[0][1, :1]], True, -1, 'left')",
        "U.rnn.unpack_sequence(U.rnn.pack_sequence([ps[1][:2], ps[1], ps[1][:2] * 2], False))",
        "U.rnn.pad_packed_sequence(U.rnn.pack_sequence([ps[0], ps[0][:1]]), True, 9, 3)",
        "I.trunc_normal_(T.empty(50), 0, 1, -1, 2), I.orthogonal_(T.empty(3, 2, 2), 2)",
        "I.eye_(ps[0]), I.dirac_(T.empty(4, 3, 3), 2), I.sparse_(T.empty(5, 3), 0.5)",
        "F.mse_loss(ps[0], ps[0] > 0), F.huber_loss(ps[0], ps[0] > 0)",
        "T.nn.Conv2d(1, 2, np.array([1, 2]))(ps[0][None])",
    ],
)
def test_utilities_match_pytorch(text, torch):
    def result(t):
        t.manual_seed(0)
        ps = [t.randn(2, 4, requires_grad=True), t.randn(4, requires_grad=True)]
        (ps[0] @ ps[1]).exp().sum().backward()
        names = {"T": t, "U": t.nn.utils, "I": t.nn.init, "F": t.nn.functional, "np": np, "ps": ps}
        found = eval(text, names)
        return [each.detach() for each in leaves(found)]

    assert_close(result(wengert), result(torch), 1e-5)


def test_a_truncated_normal_far_in_the_tail():
    wengert.manual_seed(0)
    sample = wengert.nn.init.trunc_normal_(wengert.empty(4000), 0, 1, 8, 9)
    assert 8 <= sample.min() <= sample.max() <= 9
    assert sample.mean().item() == pytest.approx(8.1212, abs=0.01)  # by scipy.stats.truncnorm


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_an_image_of_bytes_is_resized_to_pytorchs_bytes(mode, antialias, torch):
    image = np.random.RandomState(0).randint(0, 256, (1, 3, 9, 12), np.uint8)
    ours, theirs = (
        t.nn.functional.interpolate(
            t.tensor(image), (13, 5), mode=mode, antialias=antialias
        ).numpy()
        for t in (wengert, torch)
    )
    assert ours.dtype == np.uint8
    np.testing.assert_array_equal(ours, theirs)
