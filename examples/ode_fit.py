"""The rates of a predator-prey model, with standard errors, fitted through its solver."""

import argparse

import wengert as torch

TRUE_RATES = {"growth": 1.1, "predation": 0.4, "conversion": 0.1, "death": 0.4}


def simulate(rates: dict, steps: int, h: float = 0.2) -> torch.Tensor:
    """The classical Runge-Kutta method."""

    def slope(state: torch.Tensor) -> torch.Tensor:
        prey, predators = state
        gains = [
            rates["growth"] - rates["predation"] * predators,
            rates["conversion"] * prey - rates["death"],
        ]
        return state * torch.stack(gains)

    states = [torch.tensor([6.0, 2.0], dtype=torch.float64)]
    for _ in range(steps):
        state = states[-1]
        k1 = slope(state)
        k2 = slope(state + h / 2 * k1)
        k3 = slope(state + h / 2 * k2)
        k4 = slope(state + h * k3)
        states.append(state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return torch.stack(states)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    observed = simulate(TRUE_RATES, steps).log() + 0.05 * torch.randn(steps + 1, 2)
    start = {"growth": 1.0, "predation": 0.5, "conversion": 0.15, "death": 0.5}
    result = torch.fit.least_squares(lambda rates: simulate(rates, steps).log() - observed, start)
    for name, true in TRUE_RATES.items():
        print(f"{name}: {result.x[name]:.3f} +/- {result.stderr[name]:.3f} (true {true})")


if __name__ == "__main__":
    main()
