// One block of Conv-4: a convolution with its noise, batch norm, max pooling, ReLU and dropout.
#pragma once
#include <type_traits>

#include "convolution.hpp"
#include "layer.hpp"

constexpr float NORM_FLOOR = 1e-5;

template <class Layer, int P>
class Block {
  using Number = Dual<Vec, P>;
  static constexpr bool FIRST = std::is_same_v<Layer, FirstLayer>;
  Layer layer;
  Weights<P> weights;
  int images, side, stride;
  long area = long(side) * side * WIDTH;
  // z is the convolution's output, and `factors` its derivative in the variance. Of each window,
  // `corners` has the one that won, and `chosen` its normalised value.
  Array<P> x, squares, z, factors, chosen, means, scales;
  float* corners;
  float gain = 1;

 public:
  int pooled = (side - 2) / stride + 1;
  long outputs = long(images) * pooled * pooled * WIDTH;
  Array<P> y;

  // Runs forward. Batch norm takes its statistics from the first `known` images.
  Block(Scratch& scratch, Array<P> x, Weights<P> weights, Noise& noise, int images, int known,
        int side, int stride)
      : layer{images, side}, weights(weights), images(images), side(side), stride(stride), x(x) {
    layer.convolve(x, weights.theta, z = scratch.array<P>(images * area));
    if (weights.variance.data) add_noise(scratch, noise.take(z.size));
    measure(scratch, known);
    pool(scratch);
    if ((gain = noise.gain) != 1) {
      const float* normal = noise.take(outputs);
      for (long i = 0; i < outputs; i += LANES)
        y.set(i, y.get(i).times(gain).only(load(normal + i) > noise.drop_below));
    }
  }

  // Writes the last part of the weights' gradients, and returns the input's.
  Array<P> backward(Scratch& scratch, Array<P> dy, Weights<1> gradients) {
    back_to_convolution(dy, gradients.rest[0]);
    layer.correlate(x, z, gradients.theta[0]);
    if (weights.variance.data) {
      for (long i = 0; i < z.size; i += LANES) factors.set(i, factors.get(i) * z.get(i));
      layer.correlate(squares, factors, gradients.variance[0]);
    }
    Array<P> dx;
    if constexpr (!FIRST) {
      layer.send_back(z, weights.theta, dx = scratch.array<P>(x.size));
      if (weights.variance.data) {
        layer.send_back(factors, weights.variance, squares);
        for (long i = 0; i < x.size; i += LANES) dx.add(i, squares.get(i) * x.get(i).times(2.f));
      }
    }
    return dx;
  }

 private:
  void add_noise(Scratch& scratch, const float* normal) {
    squares = scratch.array<P>(x.size);
    for (long i = 0; i < x.size; i += LANES) squares.set(i, x.get(i) * x.get(i));
    layer.convolve(squares, weights.variance, factors = scratch.array<P>(z.size));
    for (long i = 0; i < z.size; i += LANES) {
      Number mean = z.get(i), variance = factors.get(i);
      draw(mean, variance, load(normal + i));
      z.set(i, mean), factors.set(i, variance);
    }
  }

  // Each channel's mean and 1 / deviation. Sums go image by image, to keep their digits.
  void measure(Scratch& scratch, int known) {
    means = scratch.array<P>(WIDTH).zeroed(), scales = scratch.array<P>(WIDTH).zeroed();
    float share = 1.f / (known * side * side);
    for (long start = 0; start < known * area; start += area)
      for (int c = 0; c < WIDTH; c += LANES) {
        Number sum{}, sum_of_squares{};
        for (long i = start + c; i < start + area; i += WIDTH)
          sum += z.get(i), sum_of_squares += z.get(i) * z.get(i);
        means.add(c, sum.times(share)), scales.add(c, sum_of_squares.times(share));
      }
    for (int c = 0; c < WIDTH; c += LANES)
      scales.set(c, (scales.get(c) - means.get(c) * means.get(c)).inverse_root(NORM_FLOOR));
  }

  // Calls `visit(output, input, channel)` for each window of an image, at its first corner.
  template <class Visit>
  INLINE void windows(long image, Visit visit) const {
    for (int row = 0; row < pooled; row++)
      for (int column = 0; column < pooled; column++)
        for (int c = 0; c < WIDTH; c += LANES)
          visit(((image * pooled + row) * pooled + column) * WIDTH + c,
                image * area + stride * (row * side + column) * WIDTH + c, c);
  }
  INLINE long corner(int number) const { return (number / 2 * side + number % 2) * WIDTH; }

  // Only the corner that wins is normalised. Under a negative scale that is the least.
  void pool(Scratch& scratch) {
    y = scratch.array<P>(outputs), chosen = scratch.array<P>(outputs);
    corners = scratch.array<1>(outputs).data;
    for (int image = 0; image < images; image++)
      windows(image, [*this](long out, long in, int c) {
        Number scale = weights.rest.get(c), best = z.get(in);
        Vec winner{};
        UNROLL for (int k = 1; k < 4; k++) {
          Number other = z.get(in + corner(k));
          auto wins = (other.value() - best.value()) * scale.value() > 0;
          best = other.only(wins, best), winner = wins ? Vec{} + float(k) : winner;
        }
        Number normal = (best - means.get(c)) * scales.get(c);
        Number result = normal * scale + weights.rest.get(WIDTH + c);
        store(corners + out, winner), chosen.set(out, normal);
        y.set(out, result.only(result.value() > 0));
      });
  }

  // Replaces z by its gradient.
  void back_to_convolution(Array<P> dy, float* of_norm) {
    Number slope[WIDTH / LANES], offset[WIDTH / LANES], gains[WIDTH / LANES];
    for (int c = 0; c < WIDTH; c += LANES) {
      Number of_scale{}, of_shift{};
      for (long i = c; i < outputs; i += WIDTH) {
        Number passed = dy.get(i).times(gain).only(y.get(i).value() > 0);
        dy.set(i, passed), of_shift += passed, of_scale += passed * chosen.get(i);
      }
      store(of_norm + c, of_scale.part[P - 1]), store(of_norm + WIDTH + c, of_shift.part[P - 1]);
      int v = c / LANES;
      gains[v] = weights.rest.get(c) * scales.get(c);
      Number each = gains[v].times(-1.f / (images * side * side));
      slope[v] = each * of_scale * scales.get(c);
      offset[v] = each * of_shift - slope[v] * means.get(c);
    }
    for (long image = 0; image < images; image++) {
      const Array<P> dz = z;
      for (long i = image * area, end = i + area; i < end; i += WIDTH)
        UNROLL for (int v = 0; v < WIDTH / LANES; v++)
          dz.set(i + v * LANES, dz.get(i + v * LANES) * slope[v] + offset[v]);
      windows(image, [*this, dy, &gains](long out, long in, int c) {
        Number passed = dy.get(out) * gains[c / LANES];
        UNROLL for (int k = 0; k < 4; k++)
          z.add(in + corner(k), passed.only(load(corners + out) == float(k)));
      });
    }
  }
};
