"""The usual shape of a training script: a loader, a function for an epoch, running statistics."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
images, labels = load_digits(return_X_y=True)
loader = DataLoader(
    TensorDataset(torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)),
    batch_size=32,
    shuffle=True,
)
model = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Dropout(0.1), nn.Linear(64, 10))
criterion, optimizer = nn.CrossEntropyLoss(), torch.optim.Adam(model.parameters(), lr=1e-3)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 30, 0.5)


def train(epoch):
    model.train()
    total, seen = 0.0, 0
    for batch, (x, y) in enumerate(loader):
        optimizer.zero_grad()
        loss = criterion(model(x), y)
        loss.backward()
        optimizer.step()
        total += loss.item() * len(x)
        seen += len(x)
        if epoch % 20 == 0 and batch == 40:
            print(f"epoch {epoch}, batch {batch}: {total / seen:.4f}")
    return total / seen


for epoch in range(120):
    mean = train(epoch)
    scheduler.step()
print(f"{mean:.4f}")
