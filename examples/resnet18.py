"""ResNet-18 (He et al., 2016) with published weights: its logits, and their input gradient.

It is written for PyTorch. `wengert run examples/resnet18.py` runs it on wengert, unchanged.
The weights are timm's `resnet18.a1_in1k` (Wightman et al., 2021; Apache 2.0), 47 MB, which
`huggingface_hub` downloads once.
"""

import argparse

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torch import nn

try:
    from torch.safetensors import load_file
except ImportError:  # on PyTorch
    from safetensors.torch import load_file


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(inputs, outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


class ResNet18(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        return self.fc(self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3)))


def ring_image() -> torch.Tensor:
    """Coloured rings with some noise, between 0 and 1."""
    y, x = np.mgrid[-1:1:224j, -1:1:224j]
    rings = np.sin(np.hypot(x, y) * np.array([9, 14, 20])[:, None, None])
    noise = np.random.RandomState(0).uniform(-0.1, 0.1, rings.shape)
    return torch.tensor(0.5 + 0.4 * rings + noise, dtype=torch.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", help="a safetensors file to use instead of downloading")
    parser.add_argument("--out", help="save the logits and the gradient to this file")
    options = parser.parse_args()

    model = ResNet18().eval()
    weights = options.weights or hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    model.load_state_dict(load_file(weights))
    image = ring_image().requires_grad_()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    logits = model(((image - mean) / deviation)[None])[0]
    (gradient,) = torch.autograd.grad(logits.max(), image)

    for chance, label in zip(*logits.detach().softmax(0).topk(3), strict=True):
        print(f"ImageNet class {int(label)}: {chance:.4f}")
    print(f"norm of the top logit's gradient: {gradient.norm():.4f}")
    if options.out:
        torch.save({"logits": logits.detach(), "gradient": gradient}, options.out)


if __name__ == "__main__":
    main()
