"""Special functions: gamma, error and Bessel functions, and orthogonal polynomials."""
