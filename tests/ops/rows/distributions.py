"""The primitives that only distributions use."""

from support.op_table import rows

D = "T.distributions."
OFF = "validate_args=False"
SHAPES = [[(2, 1), (3,)]]

# Concentrations lie on both sides of 16, where the formulas change.
ROWS = rows(
    f"{D}Pareto(x, y).entropy(), {D}Cauchy(x, y).log_prob(y * y), {D}Laplace(x, y).cdf(y * y),"
    f"{D}Bernoulli(x / 3).logits;"
    f"{D}Gamma(15 * x, y).entropy(), {D}Gamma(15 * x, y).log_prob(18 / y),"
    f"{D}Beta(15 * x, 15 * y).log_prob(y / 2.1),"
    f"{D}Dirichlet(15 * x * y, {OFF}).log_prob(y / 4)",
    SHAPES,
    (0.5, 2.0),
)
