// 3×3 convolutions and their gradients. Maps are (images, side, side, channels), and kernels
// (3, 3, inputs, outputs).
#pragma once
#include "numbers.hpp"
#include "winograd.hpp"

// `multiply_panel`, for rows of b and c that are WIDTH long.
template <class A>
INLINE void multiply(int rows, int depth, A a, const float* b, long b_step, float* c, long c_step,
                     bool add) {
  for (int column = 0; column < WIDTH; column += PANEL)
    multiply_panel(rows, depth, a, b + column, b_step, c + column, c_step, add);
}

// The first layer, which multiplies patches of RGB pixels directly. They have a border of zeros.
struct FirstLayer {
  static constexpr int PATCH = 27, WEIGHTS = PATCH * WIDTH;
  int images, side, line = 3 * (side + 2), cells[PATCH];

  FirstLayer(int images, int side) : images(images), side(side) {
    for (int k = 0; k < PATCH; k++) cells[k] = k / 9 * line + k % 9;
  }

  template <int P>
  void convolve(Array<P> x, Array<P> kernel, Array<P> y) const {
    for (int p = 0; p < P; p++)
      for (long row = 0; row < images * side; row++) {
        const float* pixels = x[0] + (row + row / side * 2) * line;
        auto patches = [&](int at, int k) { return pixels[3 * at + cells[k]]; };
        multiply(side, PATCH, patches, kernel[p], WIDTH, y[p] + row * side * WIDTH, WIDTH, false);
      }
  }

  // Adds to `gradient` the last part of the kernel's gradient.
  template <int P>
  void correlate(Array<P> x, Array<P> dy, float* gradient) const {
    for (long row = 0; row < images * side; row++) {
      const float* pixels = x[0] + (row + row / side * 2) * line;
      auto patches = [&](int k, int at) { return pixels[3 * at + cells[k]]; };
      multiply(PATCH, side, patches, dy[P - 1] + row * side * WIDTH, WIDTH, gradient, WIDTH, true);
    }
  }
};

// The other layers. A tile of 4×4 outputs takes 36 matrix products in place of 144.
struct LaterLayer {
  static constexpr int MATRIX = WIDTH * WIDTH, WEIGHTS = 9 * MATRIX;
  static constexpr int TILE = POINTS * WIDTH, GROUP = 12;  // A group's tiles fit in the cache.
  int images, side, across = (side + 3) / 4, tiles = images * across * across;

  template <int P>
  void convolve(Array<P> x, Array<P> kernel, Array<P> y) const {
    Scratch scratch;
    auto u = scratch.array<P>(POINTS * MATRIX), v = scratch.array<P>(GROUP * TILE);
    float *m = scratch.array<1>(GROUP * TILE).data, unused[WIDTH];
    for (int p = 0; p < P; p++)
      transform<OF_KERNEL>(MATRIX, Every(kernel[p], MATRIX), Every(u[p], MATRIX));
    for (int first = 0; first < tiles; first += GROUP)
      for (int p = 0, count = std::min(GROUP, tiles - first); p < P; p++) {
        spread<OF_INPUT, false>(x[p], first, count, v[p]);
        for (int point = 0; point < POINTS; point++)
          for (int q = 0; q <= p; q++) {  // The product rule.
            auto inputs = [at = v[q] + point * WIDTH](int t, int k) { return at[t * TILE + k]; };
            multiply(count, WIDTH, inputs, u[p - q] + point * MATRIX, WIDTH, m + point * WIDTH,
                     TILE, q);
          }
        for (int t = 0; t < count; t++) {
          float* cells[16];
          tiled(y[p]).template find<4>(first + t, unused, cells);
          transform<TO_OUTPUT>(WIDTH, Every(m + t * TILE, WIDTH), [&](int i) { return cells[i]; });
        }
      }
  }

  // Writes to `gradient` the last part of the kernel's gradient.
  template <int P>
  void correlate(Array<P> x, Array<P> dy, float* gradient) const {
    Scratch scratch;
    float* du = scratch.array<1>(POINTS * MATRIX).zeroed().data;
    float *v = scratch.array<1>(GROUP * TILE).data, *dm = scratch.array<1>(GROUP * TILE).data;
    for (int first = 0; first < tiles; first += GROUP)
      for (int p = 0, count = std::min(GROUP, tiles - first); p < P; p++) {
        spread<OF_INPUT, false>(x[p], first, count, v);
        spread<TO_OUTPUT, true>(dy[P - 1 - p], first, count, dm);
        for (int point = 0; point < POINTS; point++) {
          auto inputs = [at = v + point * WIDTH](int k, int t) { return at[t * TILE + k]; };
          multiply(WIDTH, count, inputs, dm + point * WIDTH, TILE, du + point * MATRIX, WIDTH,
                   true);
        }
      }
    transform<OF_KERNEL, true>(MATRIX, Every(du, MATRIX), Every(gradient, MATRIX));
  }

  // The gradient of the input: a convolution with the kernel turned round.
  template <int P>
  void send_back(Array<P> dy, Array<P> kernel, Array<P> dx) const {
    Scratch scratch;
    auto turned = scratch.array<P>(WEIGHTS);
    for (int cell = 0; cell < 9; cell++)
      for (int i = 0; i < WIDTH; i++)
        for (int o = 0; o < WIDTH; o++)
          turned.set((8 - cell) * MATRIX + o * WIDTH + i,
                     kernel.one(cell * MATRIX + i * WIDTH + o));
    convolve(dy, turned, dx);
  }

 private:
  Tiles<> tiled(float* maps) const { return {maps, side, WIDTH, across}; }

  // From the pixels of some tiles to the 36 points of each.
  template <auto& M, bool BACK>
  void spread(float* maps, int first, int count, float* points) const {
    float zeros[WIDTH] = {}, *cells[POINTS];
    for (int t = 0; t < count; t++) {
      tiled(maps).find<BACK ? 4 : 6>(first + t, zeros, cells);
      transform<M, BACK>(WIDTH, [&](int i) { return cells[i]; }, Every(points + t * TILE, WIDTH));
    }
  }
};
