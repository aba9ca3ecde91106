"""A convolutional network that tells rings, crosses and bars apart in noisy images."""

import argparse

import wengert as torch
from wengert import nn
from wengert.utils.data import DataLoader, TensorDataset, random_split


def drawings(count: int) -> TensorDataset:
    labels = torch.randint(3, (count,))
    x = torch.arange(16.0) - torch.empty(count, 1, 1).uniform_(5, 10)
    y = torch.arange(16.0)[:, None] - torch.empty(count, 1, 1).uniform_(5, 10)
    radius = x.hypot(y)
    ring, cross, bar = (radius - 3.5).abs(), x.abs().minimum(y.abs()), (x - y).abs()
    distance = torch.stack([ring, cross, bar])[labels, torch.arange(count)]
    images = ((distance < 0.8) & (radius < 5)) + 0.3 * torch.randn(count, 16, 16)
    return TensorDataset(images[:, None], labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    epochs = parser.parse_args().epochs

    torch.manual_seed(0)
    training, held_out = random_split(drawings(2000), [0.8, 0.2])
    net = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3),
        nn.ReLU(),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 3),
    )
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.01)

    @torch.compile
    def step(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    for epoch in range(epochs):
        net.train()
        losses = [step(*batch) for batch in DataLoader(training, 32, shuffle=True)]
        net.eval()
        with torch.no_grad():
            images, labels = held_out[list(range(len(held_out)))]
            accuracy = (net(images).argmax(1) == labels).float().mean()
        print(f"epoch {epoch + 1}: loss {torch.stack(losses).mean():.4f}, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
