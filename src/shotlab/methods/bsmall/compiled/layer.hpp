// What all layers share: their weights, their noise and their memory.
#pragma once
#include "arrays.hpp"

constexpr float VARIANCE_FLOOR = 1e-8;

// Standard normal numbers, which the layers take in turn. Dropout keeps a unit, and multiplies it
// by `gain`, if its number is above `drop_below`.
struct Noise {
  float* next;
  float drop_below, gain;

  float* take(long count) { return (next += count) - count; }
};

// θ, the biases or batch norm's scales and shifts, and σ², which has no data in a plain network.
template <int P>
struct Weights {
  Array<P> theta, rest, variance;

  // Those of a layer that has so many of each before it.
  Weights after(long thetas, long others) const {
    return {theta + thetas, rest + others, variance ? variance + thetas : variance};
  }
};

// What the blocks of a pass share. Batch norm takes its statistics from the first `known` images.
template <int P>
struct Context {
  Scratch& scratch;
  Tape& tape;
  Noise& noise;
  int known;

  Array<P> array(long size) const { return tape.array<P>(scratch, size); }
};
