// The matrix products of a convolution, one for each of Winograd's points.
#pragma once
#include "tiles.hpp"

// c += a · b, of some `depth`, or else c = a · b. b and c are WIDTH wide, and the numbers of `a` lie
// DOWN and ALONG apart. Meanwhile it fetches the `next` matrix.
template <int DOWN, int ALONG, int ROWS = 6>
APART void multiply(int rows, const float* a, const float* b, float* c, const float* next,
                    int depth = 0) {
  // Five or six rows at a time keep the processor busy.
  for (; rows >= ROWS && (ROWS < 6 || rows % 5); rows -= ROWS, a += ROWS * DOWN, c += ROWS * WIDTH)
    for (int column = 0; column < WIDTH; column += PANEL, next += 128) {
      prefetch(next, 128);
      multiply_panel<ROWS>(
          ROWS, DOWN == 1 ? depth : DOWN, [a](int row, int k) { return a[row * DOWN + k * ALONG]; },
          b + column, WIDTH, c + column, WIDTH, DOWN == 1);
    }
  if constexpr (ROWS > 1)
    if (rows) multiply<DOWN, ALONG, ROWS == 6 ? 5 : ROWS / 2>(rows, a, b, c, next, depth);
}

// All points' products for a panel of the first layer, whose kernel fits in registers. In v, u and
// m the points lie V, U and M apart.
template <int TILES, int V, int U, int M>
APART void multiply_rgb(const float* v, const float* u, float* m) {
  for (int point = 0; point < POINTS; point++, v += V, u += U, m += M) {
    Vec kernel[2 * RGB];
    UNROLL for (int i = 0; i < 2 * RGB; i++) kernel[i] = load(u + i / 2 * WIDTH + i % 2 * LANES);
    UNROLL for (int t = 0; t < TILES; t++) {
      Vec sums[2] = {-Vec{}, -Vec{}};
      UNROLL for (int i = 0; i < 2 * RGB; i++) sums[i % 2] += v[t * RGB + i / 2] * kernel[i];
      store(m + t * PANEL, sums[0]), store(m + t * PANEL + LANES, sums[1]);
    }
  }
}

// Adds their gradient in u to `du`.
template <int V, int U, int M>
APART void correlate_rgb(int tiles, const float* v, float* du, const float* dm) {
  for (int point = 0; point < POINTS; point++, v += V, du += U, dm += M) {
    auto inputs = [v](int k, int t) { return v[t * RGB + k]; };
    multiply_panel<RGB>(RGB, tiles, inputs, dm, PANEL, du, WIDTH, true);
  }
}
