"""A recurrent model on windows of a series, in a class that keeps a history and stops early."""

import torch
from torch import nn


class Trainer:
    def __init__(self):
        self.rnn, self.head = nn.GRU(1, 16), nn.Linear(16, 1)
        self.weights = [*self.rnn.parameters(), *self.head.parameters()]
        self.optimizer = torch.optim.SGD(self.weights, lr=0.02, momentum=0.9)
        self.step, self.history = 0, []

    def fit(self, series, steps):
        while True:
            start = self.step * 7 % (len(series) - 21)
            window = series[start : start + 21]
            self.loss = nn.functional.mse_loss(self.head(self.rnn(window[:-1])[0]), window[1:])
            self.optimizer.zero_grad()
            self.loss.backward()
            nn.utils.clip_grad_norm_(self.weights, 1.0)
            self.optimizer.step()
            self.history.append(self.loss.item())
            self.step += 1
            if self.step == steps or self.history[-1] < 1e-7:
                break


if __name__ == "__main__":
    torch.manual_seed(0)
    trainer = Trainer()
    trainer.fit(
        (torch.arange(500.0)[:, None, None] * torch.linspace(0.2, 0.4, 8)[:, None]).sin(), 1500
    )
    print(trainer.step, len(trainer.history), f"{sum(trainer.history[-100:]):.3f}")
