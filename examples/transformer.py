"""A character transformer that learns a text, and then continues it."""

import argparse
from pathlib import Path

import wengert as torch
from wengert import nn
from wengert.nn import functional as F

CONTEXT, WIDTH, HEADS = 32, 64, 4


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self, symbols: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(symbols, WIDTH)
        self.positions = nn.Parameter(0.1 * torch.randn(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(Block(), Block())
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, symbols)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.embed(tokens) + self.positions[: tokens.size(1)]
        return self.head(self.norm(self.blocks(x)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, default=Path(__file__))
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--picture", help="draw one pass into this .html, .svg or .png file")
    options = parser.parse_args()

    torch.manual_seed(0)
    text = options.text.read_text("utf-8")
    symbols = sorted(set(text))
    tokens = torch.tensor([symbols.index(symbol) for symbol in text])
    windows = tokens.unfold(0, CONTEXT + 1, 1)
    model = Transformer(len(symbols))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, options.steps)

    def loss_on(batch: torch.Tensor) -> torch.Tensor:
        logits = model(batch[:, :-1])
        loss = F.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        return loss

    @torch.compile
    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = loss_on(windows[torch.randint(len(windows), (16,))])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.detach()

    for number in range(1, options.steps + 1):
        loss = step()
        schedule.step()
        if number % 250 == 0 or number == options.steps:
            print(f"step {number}: loss {loss:.4f}")

    written = tokens[None, :CONTEXT]
    with torch.no_grad():
        for _ in range(120):
            chances = (model(written[:, -CONTEXT:])[:, -1] / 0.5).softmax(-1)
            written = torch.cat([written, chances.multinomial(1)], 1)
    print("".join(symbols[token] for token in written[0].tolist()))
    if options.picture:
        torch.explain(loss_on, windows[:4]).save(options.picture)


if __name__ == "__main__":
    main()
