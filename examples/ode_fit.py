"""The rates and the start of a predator-prey model, with standard errors, fitted to counts."""

import argparse

import wengert as torch

TRUE = {"growth": 1.1, "predation": 0.4, "conversion": 0.1, "death": 0.4, "prey": 6, "predators": 2}


def simulate(p: dict, times: torch.Tensor) -> torch.Tensor:
    """Both populations at these times."""

    def slope(t: torch.Tensor, state: torch.Tensor) -> torch.Tensor:
        prey, predators = state
        gains = [p["growth"] - p["predation"] * predators, p["conversion"] * prey - p["death"]]
        return state * torch.stack(gains)

    return torch.integrate.odeint(slope, torch.stack([p["prey"], p["predators"]]), times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, default=60, help="how often both were counted")
    size = parser.parse_args().counts

    # Made-up counts at uneven times, each off by about 5%.
    torch.manual_seed(0)
    times = (0.4 * torch.rand(size, dtype=torch.float64)).cumsum(0)
    true = {name: torch.tensor(value, dtype=torch.float64) for name, value in TRUE.items()}
    counts = simulate(true, times) * (0.05 * torch.randn(size, 2)).exp()

    start = {"growth": 1.0, "predation": 0.5, "conversion": 0.15, "death": 0.5}
    start["prey"], start["predators"] = counts[0].tolist()
    result = torch.fit.least_squares(lambda p: (simulate(p, times) / counts).log(), start)
    for name, value in TRUE.items():
        print(f"{name}: {result.x[name]:.3f} +/- {result.stderr[name]:.3f} (true {value})")


if __name__ == "__main__":
    main()
