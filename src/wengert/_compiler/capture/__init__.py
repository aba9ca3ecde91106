"""Running a step eagerly, and turning the primitives that it runs into an `ir.Graph`."""
