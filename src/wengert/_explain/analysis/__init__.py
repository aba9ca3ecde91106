"""The numbers of an explanation: local derivatives, sweeps, paths and the Jacobian."""
