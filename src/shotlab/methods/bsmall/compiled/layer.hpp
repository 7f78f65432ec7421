// What all layers share: their weights and their noise.
#pragma once
#include "numbers.hpp"

constexpr float VARIANCE_FLOOR = 1e-8;

// Standard normal numbers, which the layers take in turn. Dropout keeps a unit, and multiplies it
// by `gain`, if its number is above `drop_below`.
struct Noise {
  const float* next;
  float drop_below, gain;

  const float* take(long count) { return (next += count) - count; }
};

// θ, the biases or batch norm's scales and shifts, and σ², which has no data in a plain network.
template <int P>
struct Weights {
  Array<P> theta, rest, variance;

  // Those of a layer that has so many of each before it.
  Weights after(long thetas, long others) const {
    return {theta + thetas, rest + others, variance.data ? variance + thetas : variance};
  }
};

// Turns means into draws (local reparameterisation), and variances into d draw / d variance.
template <class T, int P>
INLINE void draw(Dual<T, P>& mean, Dual<T, P>& variance, T normal) {
  auto factor = variance.inverse_root(VARIANCE_FLOOR).times(normal);
  mean += variance.plus(VARIANCE_FLOOR) * factor;
  variance = factor.times(.5f);
}
