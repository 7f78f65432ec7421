"""A task's whole meta-gradient, in C++ for the CPU."""
