// One operation of an edge on 4×4 maps, with its gradients: any convolution, a batch norm, the
// operation's share and any leaky ReLU. Maps are (images, 4, 4, channels).
//
// The convolution is that of small_maps.py. A batch has few images, so a transformed kernel is
// larger than the maps. It is made a panel of channels at a time, and never leaves the cache.
#include <cmath>
#include <new>

#include "winograd.hpp"

struct Operation {
  // z is the convolution's result, and x itself where there is none. Gradients start with d.
  float *x, *z, *y, *dy, *dx;
  // (outputs, size, size, inputs).
  float *kernel, *dkernel;
  // A row of outputs each. `inverse` is one over the deviation.
  float *gain, *bias, *dgain, *dbias, *mean, *inverse, *running_mean, *running_variance;
  // Along one axis: (points, pixels) for a map and for the result, and (points, taps).
  float *of_map, *of_result, *of_kernel;
  int pixels, inputs, outputs, size, training;
  float share, slope, momentum, eps;
};

// M · x for a matrix of (ROWS, COLUMNS), or Mᵀ · x if BACK. Rows 1 and 2 are those of opposite
// points, as are 3 and 4, and 5 and 6. The second is the first times SIGN, with its odd columns
// negated, which saves half the products.
template <int ROWS, int COLUMNS, bool BACK, int SIGN, class Get, class Put>
INLINE void on_one_axis(const float* matrix, Get get, Put put) {
  Vec x[COLUMNS];
  UNROLL for (int j = 0; j < COLUMNS; j++) x[j] = BACK ? -Vec{} : get(j);
  UNROLL for (int i = 0; i < ROWS; i++) {
    if (i && i % 2 == 0) continue;
    bool paired = i % 2 && i + 1 < ROWS;
    const float* row = matrix + i * COLUMNS;
    if constexpr (BACK) {
      Vec one = get(i), other = paired ? float(SIGN) * get(i + 1) : Vec{};
      Vec both[] = {one + other, one - other};
      UNROLL for (int j = 0; j < COLUMNS; j++) x[j] += row[j] * both[j % 2];
    } else {
      Vec halves[] = {-Vec{}, -Vec{}};
      UNROLL for (int j = 0; j < COLUMNS; j++) halves[j % 2] += row[j] * x[j];
      put(i, halves[0] + halves[1]);
      if (paired) put(i + 1, float(SIGN) * (halves[0] - halves[1]));
    }
  }
  UNROLL for (int j = 0; BACK && j < COLUMNS; j++) put(j, x[j]);
}

// M · X · Mᵀ, or Mᵀ · X · M if BACK, for `count` numbers in each cell of X.
template <int ROWS, int COLUMNS, bool BACK = false, int SIGN = 1>
void transform_cells(const float* matrix, int count, Every from, Every to) {
  constexpr int OUT = BACK ? COLUMNS : ROWS, IN = BACK ? ROWS : COLUMNS;
  for (int lane = 0; lane < count; lane += LANES) {
    Vec half[OUT][IN];
    for (int j = 0; j < IN; j++)
      on_one_axis<ROWS, COLUMNS, BACK, SIGN>(
          matrix, [&](int i) { return load(from(i * IN + j) + lane); },
          [&](int i, Vec x) { half[i][j] = x; });
    for (int i = 0; i < OUT; i++)
      on_one_axis<ROWS, COLUMNS, BACK, SIGN>(
          matrix, [&](int j) { return half[i][j]; },
          [&](int j, Vec x) { store(to(i * OUT + j) + lane, x); });
  }
}

// For each point, a matrix of (rows, columns).
struct Matrices {
  long columns, step;
  float* data;

  template <int USE>
  static Matrices of(int points, long rows, long columns) {
    long step = rows * columns + 16;
    return {columns, step, room<USE>(points * step)};
  }
  Every row(long number) const { return {data + number * columns, step}; }
  float* point(int p) const { return data + p * step; }
};

// to = from · panel or, if TURNED, fromᵀ · panel, at every point.
template <bool TURNED = false>
void multiply(int points, int rows, int depth, Matrices from, Matrices panel, Matrices to) {
  for (int p = 0; p < points; p++) {
    auto a = [at = from.point(p), row = from.columns](int i, int k) {
      return TURNED ? at[k * row + i] : at[i * row + k];
    };
    multiply_panel(rows, depth, a, panel.point(p), PANEL, to.point(p), PANEL, false);
  }
}

// Writes y, and the statistics, for one vector of channels.
static void normalise(const Operation& o, int lane) {
  auto z = [&](long pixel) { return load(o.z + pixel * o.outputs + lane); };
  Vec mean = load(o.running_mean + lane), variance = load(o.running_variance + lane), inverse;
  if (o.training) {
    Vec sum{}, squares{}, old_mean = mean, old_variance = variance;
    for (int pixel = 0; pixel < o.pixels; pixel++) sum += z(pixel);
    mean = sum / float(o.pixels);
    for (int pixel = 0; pixel < o.pixels; pixel++) squares += (z(pixel) - mean) * (z(pixel) - mean);
    variance = squares / float(o.pixels);
    Vec unbiased = squares / float(o.pixels - 1);
    store(o.running_mean + lane, old_mean + o.momentum * (mean - old_mean));
    store(o.running_variance + lane, old_variance + o.momentum * (unbiased - old_variance));
  }
  for (int i = 0; i < LANES; i++) inverse[i] = 1 / std::sqrt(variance[i] + o.eps);
  store(o.mean + lane, mean), store(o.inverse + lane, inverse);
  Vec scale = load(o.gain + lane) * inverse, bias = load(o.bias + lane);
  for (long pixel = 0; pixel < o.pixels; pixel++) {
    Vec normed = (z(pixel) - mean) * scale + bias;
    store(o.y + pixel * o.outputs + lane, o.share * (normed > 0 ? normed : normed * o.slope));
  }
}

// For one vector of channels. Writes dgain and dbias as if the share were 1, and dz if wanted.
static void denormalise(const Operation& o, int lane, float* dz) {
  Vec mean = load(o.mean + lane), inverse = load(o.inverse + lane), bias = load(o.bias + lane);
  Vec scale = load(o.gain + lane) * inverse, dbias{}, dgain{};
  auto centred = [&](long at) { return load(o.z + at) - mean; };
  auto gradient = [&](long at) {
    return centred(at) * scale + bias > 0 ? load(o.dy + at) : load(o.dy + at) * o.slope;
  };
  long end = long(o.pixels) * o.outputs;
  for (long at = lane; at < end; at += o.outputs)
    dbias += gradient(at), dgain += gradient(at) * centred(at);
  dgain *= inverse;
  store(o.dbias + lane, dbias), store(o.dgain + lane, dgain);
  float each = float(o.training) / o.pixels;
  Vec offset = each * dbias, tilt = each * dgain * inverse;
  for (long at = lane; dz && at < end; at += o.outputs)
    store(dz + at, o.share * scale * (gradient(at) - offset - centred(at) * tilt));
}

// A kernel of SIZE × SIZE on tiles of SIDE × SIDE pixels, at ALONG × ALONG points.
template <int SIZE, int SIDE, int ALONG>
struct Convolution : Operation {
  static constexpr int TAPS = SIZE * SIZE, AREA = SIDE * SIDE, POINTS = ALONG * ALONG;
  // Of `of_result`. At 5×5 `of_kernel` has a sign of -1 as well, and the two cancel.
  static constexpr int SIGN = SIZE == 3 ? -1 : 1;

  int tiles() const { return pixels / AREA; }
  static Every tile(float* maps, int channels, long number, int channel = 0) {
    return {maps + number * AREA * channels + channel, channels};
  }
  Every taps(float* weights, long output, int input) const {
    return {weights + output * TAPS * inputs + input, inputs};
  }

  // Writes z, for the output channels from `first` to `end`.
  void forward(int first, int end) const {
    auto maps = Matrices::of<0>(POINTS, tiles(), inputs);
    auto weights = Matrices::of<1>(POINTS, inputs, PANEL);
    auto results = Matrices::of<2>(POINTS, tiles(), PANEL);
    long length = TAPS * inputs;
    float* turned = room<3>(length * PANEL);
    for (int t = 0; t < tiles(); t++)
      transform_cells<ALONG, SIDE>(of_map, inputs, tile(x, inputs, t), maps.row(t));
    for (int output = first; output < end; output += PANEL) {
      for (int lane = 0; lane < PANEL; lane += LANES)
        for (long k = 0; k < length; k++) {
          Vec gathered;
          UNROLL for (int i = 0; i < LANES; i++)
            gathered[i] = kernel[(output + lane + i) * length + k];
          store(turned + k * PANEL + lane, gathered);
        }
      for (int input = 0; input < inputs; input++)
        transform_cells<ALONG, SIZE>(of_kernel, PANEL, {turned + input * PANEL, inputs * PANEL},
                                     weights.row(input));
      multiply(POINTS, tiles(), inputs, maps, weights, results);
      for (int t = 0; t < tiles(); t++)
        transform_cells<ALONG, SIDE, true, SIGN>(of_result, PANEL, results.row(t),
                                                 tile(z, outputs, t, output));
    }
  }

  // From dz to those of dx and dkernel that have an address, for these input channels.
  void backward(int first, int end, float* dz) const {
    auto results = Matrices::of<0>(POINTS, tiles(), outputs);
    auto weights = Matrices::of<1>(POINTS, outputs, PANEL);
    auto maps = Matrices::of<2>(POINTS, tiles(), PANEL);
    for (int t = 0; t < tiles(); t++)
      transform_cells<ALONG, SIDE, false, SIGN>(of_result, outputs, tile(dz, outputs, t),
                                                results.row(t));
    for (int input = first; dkernel && input < end; input += PANEL) {
      for (int t = 0; t < tiles(); t++)
        transform_cells<ALONG, SIDE>(of_map, PANEL, tile(x, inputs, t, input), maps.row(t));
      multiply<true>(POINTS, outputs, tiles(), results, maps, weights);
      for (int output = 0; output < outputs; output++)
        transform_cells<ALONG, SIZE, true>(of_kernel, PANEL, weights.row(output),
                                           taps(dkernel, output, input));
    }
    for (int input = first; dx && input < end; input += PANEL) {
      for (int output = 0; output < outputs; output++)
        transform_cells<ALONG, SIZE>(of_kernel, PANEL, taps(kernel, output, input),
                                     weights.row(output));
      multiply(POINTS, tiles(), outputs, results, weights, maps);
      for (int t = 0; t < tiles(); t++)
        transform_cells<ALONG, SIDE, true>(of_map, PANEL, maps.row(t), tile(dx, inputs, t, input));
    }
  }
};

// Calls `work` with the operation's convolution, if it has one. Returns 1 if memory runs out.
template <class Work>
int with_convolution(const Operation& o, Work work) try {
  if (o.size == 1) work(Convolution<1, 1, 1>{o});
  if (o.size == 3) work(Convolution<3, 4, 6>{o});
  if (o.size == 5) work(Convolution<5, 4, 7>{o});
  return 0;
} catch (const std::bad_alloc&) {
  return 1;
}

// Each takes the channels from `first` to `end`, which are whole panels.
extern "C" {

int forward(const Operation& operation, int first, int end) {
  const Operation o = operation;
  if (with_convolution(o, [&](auto convolution) { convolution.forward(first, end); })) return 1;
  for (int lane = first; lane < end; lane += LANES) normalise(o, lane);
  return 0;
}

int through_norm(const Operation& operation, int first, int end, float* dz) {
  const Operation o = operation;
  for (int lane = first; lane < end; lane += LANES) denormalise(o, lane, dz);
  return 0;
}

int through_convolution(const Operation& o, int first, int end, float* dz) {
  return with_convolution(o, [&](auto convolution) { convolution.backward(first, end, dz); });
}
}
