// One block of Conv-4: a convolution with its noise, then batch norm and pooling.
#pragma once
#include "convolution.hpp"
#include "pooled_norm.hpp"

// Given the variances of a tile, turns its means into draws (local reparameterisation). `factors`
// gets each draw's derivative in its variance, which is noise / (2 deviation).
template <int P>
struct Draw {
  Array<P> z, factors;
  const float* normal;

  INLINE void operator()(int cell, Vec variance) const {
    int i = cell * WIDTH;
    Vec noise = load(normal + i), factor;
    if constexpr (P == 1) {
      variance = Vec(Bits(variance) & 0x7fffffff) + VARIANCE_FLOOR;  // It may be rounded below 0.
      factor = noise * inverse_root(variance);
      store(factors[0] + i, factor / 2);
    } else {  // Here `variance` is a derivative.
      factor = load(factors[0] + i);
      store(factors[1] + i, -2 * variance * factor * factor * factor / (noise * noise + 1e-30f));
    }
    store(z.last() + i, load(z.last() + i) + variance * factor);
  }
};

// It works on a group of tiles at a time, so that each step finds them in the cache.
template <int INPUTS, int P, bool LAST = false>
class Block {
  using Means = Convolution<INPUTS, P, false>;
  using Variances = Convolution<INPUTS, P, true>;
  static constexpr int GROUP = Means::GROUP;
  Context<P> context;
  Maps<P> x;
  Weights<P> weights;
  long tiles = x.grid.tiles(x.grid.images);
  Array<P> z = context.array(tiles * TILE);  // The convolution's output.
  Array<P> factors = weights.variance ? context.array(z.size) : Array<P>{};
  PooledNorm<P, LAST> norm{context, z, x.grid, weights.rest};

 public:
  Maps<P> y = norm.y;

  // Runs forward.
  Block(Context<P> context, Maps<P> x, Weights<P> weights)
      : context(context), x(x), weights(weights) {
    float* normal = factors ? context.noise.take(z.size) : nullptr;
    Scratch scratch;
    Means means(scratch, x, weights.theta, false);
    Variances variances(scratch, x, weights.variance, false);
    auto of_means = [&](long i) { return fetch(z, i), Cells<WIDTH>{z.last() + i}; };
    auto of_variances = [&](long i) {
      fetch(factors, i), fetch(Array<1>{{normal}}, i);
      return Draw<P>{z + i, factors + i, normal + i};
    };
    for (long first = 0; first < tiles; first += GROUP) {
      int count = std::min<long>(GROUP, tiles - first);
      means.forward(first, count, of_means);
      if (factors) variances.forward(first, count, of_variances);
      for (int t = 0; t < count; t++) norm.take(first + t);
    }
    norm.finish();
  }

  // Writes the last part of the weights' gradients, and returns the input's.
  Array<P> backward(Array<P> dy, Weights<1> gradients) {
    // The gradient of x² is kept only if a pass on dual numbers will need it.
    const long area = x.grid.area(), step = context.tape.kept ? area : 0;
    Array<P> dx, of_squares;
    if (INPUTS != RGB) dx = context.array(x.size);
    if (dx && factors) of_squares = context.array(step ? x.size : area);
    auto in_dx = [&](long image) { return dx.last() + image * area; };
    auto in_squares = [&](long image) { return of_squares.last() + image * step; };
    auto add_squares = [&](long image) {
      const Array<P> own = of_squares + image * step, input = x + image * area;
      float* to = in_dx(image);
      for (long i = 0; i < area; i += LANES)
        store(to + i, load(to + i) + 2 * (own.get(i) * input.get(i)).last());
    };

    norm.backward(dy, gradients.rest[0]);
    Scratch scratch;
    Means means(scratch, x, weights.theta, true);
    Variances variances(scratch, x, weights.variance, true);
    auto dz = scratch.array<P>(GROUP * TILE);
    for (long first = 0; first < tiles; first += GROUP) {
      auto of_means = [&](long i) {
        fetch(z, first * TILE + i);
        return [own = dz + i](int cell) { return own.get(cell * WIDTH); };
      };
      auto of_variances = [&](long i) {
        fetch(factors, first * TILE + i);
        return [own = dz + i, by = factors + (first * TILE + i)](int cell) {
          return own.get(cell * WIDTH) * by.get(cell * WIDTH);
        };
      };
      int count = std::min<long>(GROUP, tiles - first);
      for (int t = 0; t < count; t++) norm.send_back(first + t, dy, dz + t * TILE);
      means.backward(first, count, of_means, in_dx, [](long) {});
      if (factors) variances.backward(first, count, of_variances, in_squares, add_squares);
    }
    means.finish(gradients.theta[0]);
    if (factors) variances.finish(gradients.variance[0]);
    return dx;
  }

 private:
  // While one vector of a tile is worked on, fetches as much of the next group.
  template <int Q>
  static INLINE void fetch(Array<Q> array, unsigned long place) {
    for (float* part : array.part)
      prefetch(part + (place / TILE + GROUP) * TILE + place % TILE * 16, 16 * LANES);
  }
};
