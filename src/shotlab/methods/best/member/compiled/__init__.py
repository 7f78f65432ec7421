"""A member's layers, in C++ for the CPU."""
