"""The parts that run only inside a component."""
