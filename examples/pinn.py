"""A physics-informed network for the heat equation u_t = u_xx / 10, trained by Adam and L-BFGS."""

import argparse

import wengert as torch
from wengert import nn

DIFFUSIVITY = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000)
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    net = nn.Sequential(nn.Linear(2, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 1))
    x, t = torch.rand(256, requires_grad=True), torch.rand(256, requires_grad=True)

    def temperature(x: torch.Tensor, t: torch.Tensor) -> torch.Tensor:
        """It starts as a sine and stays 0 at both ends, whatever the network gives."""
        return (torch.pi * x).sin() + t * x * (1 - x) * net(torch.stack([x, t], 1))[:, 0]

    def closure() -> torch.Tensor:
        net.zero_grad()
        u_x, u_t = torch.autograd.grad(temperature(x, t).sum(), (x, t), create_graph=True)
        (u_xx,) = torch.autograd.grad(u_x.sum(), x, create_graph=True)
        loss = (u_t - DIFFUSIVITY * u_xx).square().mean()
        loss.backward(inputs=list(net.parameters()))
        return loss.detach()

    closure = torch.compile(closure)
    adam = torch.optim.Adam(net.parameters(), lr=0.005)
    for _ in range(steps):
        loss = adam.step(closure)
    print(f"after Adam: residual {loss:.2e}")
    lbfgs = torch.optim.LBFGS(
        net.parameters(), max_iter=steps // 10, tolerance_change=0, line_search_fn="strong_wolfe"
    )
    lbfgs.step(closure)
    print(f"after L-BFGS: residual {closure():.2e}")

    x_test, t_test = torch.rand(2, 1000)
    exact = (torch.pi * x_test).sin() * (-DIFFUSIVITY * torch.pi**2 * t_test).exp()
    print(f"largest error {(temperature(x_test, t_test).detach() - exact).abs().max():.5f}")


if __name__ == "__main__":
    main()
