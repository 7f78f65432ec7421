// A linear layer with its noise. It reads its inputs a T at a time, which is a float or a Vec.
#pragma once
#include "layer.hpp"

template <class T, int P>
class Dense {
  static constexpr int STEP = sizeof(T) / sizeof(float);
  Array<P> x, factors;
  Weights<P> weights;
  long rows, outputs, inputs = x.size / rows;

  template <int Q>
  static INLINE Dual<T, Q> read(Array<Q> array, long i) {
    if constexpr (STEP == 1)
      return array.one(i);
    else
      return array.get(i);
  }
  template <int Q>
  static INLINE void add(Array<Q> array, long i, Dual<T, Q> x) {
    array.set(i, read(array, i) + x);
  }

 public:
  Array<P> y;

  // Runs forward. Each output is drawn, and `factors` has its derivative in its variance.
  Dense(Scratch& scratch, Array<P> x, Weights<P> weights, Noise& noise, int rows, int outputs)
      : x(x), weights(weights), rows(rows), outputs(outputs) {
    y = scratch.array<P>(rows * outputs), factors = scratch.array<P>(y.size);
    for (long row = 0, at = 0; row < rows; row++)
      for (long k = 0; k < outputs; k++, at++) {
        Dual<T, P> means{}, variances{};
        for (long i = 0; i < inputs; i += STEP) {
          auto input = read(x, row * inputs + i);
          means += input * read(weights.theta, k * inputs + i);
          if (weights.variance)
            variances += input * input * read(weights.variance, k * inputs + i);
        }
        y.set(at, total(means) + weights.rest.one(k));
        if (weights.variance) factors.set(at, total(variances));
      }
    for (long at = 0; weights.variance && at < y.size; at++) {
      auto variance = factors.one(at);
      auto factor = variance.inverse_root(VARIANCE_FLOOR).times(*noise.take(1));
      y.set(at, y.one(at) + variance.plus(VARIANCE_FLOOR) * factor);
      factors.set(at, factor.times(.5f));
    }
  }

  // Adds the last part of the weights' gradients, and returns the input's.
  Array<P> backward(Scratch& scratch, Array<P> dy, Weights<1> gradients) const {
    auto dx = scratch.array<P>(x.size).zeroed();
    send<false>(dy, weights.theta, dx, gradients.theta);
    if (weights.variance) send<true>(dy, weights.variance, dx, gradients.variance);
    for (long at = 0; at < y.size; at += outputs)
      for (long k = 0; k < outputs; k++) gradients.rest[0][k] += dy[P - 1][at + k];
    return dx;
  }

 private:
  template <bool OF_VARIANCE>
  void send(Array<P> dy, Array<P> matrix, Array<P> dx, Array<1> gradient) const {
    for (long row = 0, inputs = this->inputs, outputs = this->outputs; row < rows; row++)
      for (long i = 0; i < inputs; i += STEP) {
        Dual<T, P> input = read(x, row * inputs + i), seen = OF_VARIANCE ? input * input : input,
                   sum{};
        const Array<P> errors = dy + row * outputs, scales = factors + row * outputs;
        for (long k = 0; k < outputs; k++) {
          auto error = OF_VARIANCE ? errors.one(k) * scales.one(k) : errors.one(k);
          auto lanes = Dual<T, P>::each([&](int p) { return error.part[p] - T{}; });
          add(gradient, k * inputs + i, {(lanes * seen).part[P - 1]});
          sum += lanes * read(matrix, k * inputs + i);
        }
        add(dx, row * inputs + i, OF_VARIANCE ? sum * input.times(2.f) : sum);
      }
  }
};
