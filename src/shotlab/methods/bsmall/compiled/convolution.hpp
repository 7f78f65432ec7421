// A 3×3 convolution and its gradients, by Winograd's method: a tile of 4×4 outputs takes 36 matrix
// products in place of 144. Kernels are (3, 3, inputs, WIDTH), and outputs (tiles, 4, 4, WIDTH).
#pragma once
#include "products.hpp"

// It convolves the maps or, if SQUARED, their squares, a group of tiles at a time. On dual numbers
// it gives the last part of each result. By the product rule, that is a product of twice the depth.
template <int INPUTS, int P, bool SQUARED>
class Convolution {
  static constexpr bool FIRST = INPUTS == RGB;  // Pixels have no derivative, and get no gradient.
  static constexpr int Q = FIRST ? 1 : P, MATRIX = INPUTS * WIDTH;

 public:
  // So many tiles' points, in SPAN of the channels, fit in the cache.
  static constexpr int GROUP = FIRST ? 8 : 20, SPAN = FIRST ? PANEL : WIDTH;

  // Without a kernel it must not be used. To go `back`, the kernel is transposed.
  Convolution(Scratch& scratch, Maps<P> x, Array<P> kernel, bool back) : x(x) {
    if (!kernel) return;
    if (back) du = scratch.array<1>(POINTS * DU).zeroed()[0];
    if (back && FIRST) return;
    u = scratch.array<1>(POINTS * U)[0];
    for (int q = 0; q < Q; q++) {
      Scratch own;
      float* cells = back ? transposed(own, kernel[q]) : kernel[P - 1 - q];
      for (int i = 0; i < MATRIX; i += LANES)
        transform_tile<OF_KERNEL>(Cells<MATRIX>{cells + i}, Cells<U>{u + q * MATRIX + i});
    }
  }

  // `outputs(place)` gives what takes the 16 cells of one vector of a tile.
  template <class Outputs>
  void forward(int first, int count, Outputs outputs) const {
    Scratch scratch;
    float *v = inputs(scratch, first, count), *m = scratch.array<1>(POINTS * M)[0];
    for (int column = 0; column < WIDTH; column += SPAN) {
      if constexpr (FIRST)
        multiply_rgb<GROUP, V, U, M>(v, u + column, m);
      else
        for (int p = 0; p < POINTS; p++)
          multiply<Q * WIDTH, 1>(count, v + p * V, u + p * U, m + p * M, u + (p + 1) * U);
      for (int t = 0; t < count; t++)
        for (int c = 0; c < SPAN; c += LANES)
          transform_tile<TO_OUTPUT>(Cells<M>{m + t * SPAN + c},
                                    outputs(long(first + t) * TILE + column + c));
    }
  }

  // `errors(place)` gives the gradient of those cells, with places counted from the first tile.
  // Once an image has had all its tiles, `done(image)` is told that its gradient is in `dx(image)`.
  template <class Errors, class Target, class Done>
  void backward(int first, int count, Errors errors, Target dx, Done done) const {
    Scratch scratch;
    float *v = inputs(scratch, first, count), *dm = scratch.array<1>(POINTS * M)[0];
    for (int column = 0; column < WIDTH; column += SPAN) {
      for (int t = 0; t < count; t++)
        for (int c = 0; c < SPAN; c += LANES) {
          auto cells = errors(t * TILE + column + c);
          float* to = dm + t * Q * SPAN + c;
          transform_tile<TO_OUTPUT, true>([=](int i) { return cells(i).last(); }, Cells<M>{to});
          if constexpr (Q == 2)
            transform_tile<TO_OUTPUT, true>([=](int i) { return cells(i).value(); },
                                            Cells<M>{to + SPAN});
        }
      if constexpr (FIRST) correlate_rgb<V, DU, M>(count, v, du + column, dm);
    }
    if constexpr (!FIRST) {
      for (int p = 0; p < POINTS; p++) {
        multiply<1, WIDTH>(WIDTH, v + p * V, dm + p * M, du + p * DU, u + p * U, count * Q);
        multiply<Q * WIDTH, 1>(count, dm + p * M, u + p * U, v + p * V, du + (p + 1) * DU);
      }
      for (int t = 0; t < count; t++) {
        Grid::Tile tile = x.grid.tile(first + t);
        overlap(v + t * WIDTH, tile, dx(tile.image));
        if ((first + t + 1) % x.grid.tiles(1) == 0) done(tile.image);
      }
    }
  }

  // Writes the kernel's gradient, once every tile has gone backward.
  void finish(float* gradient) const {
    for (int i = 0; i < MATRIX; i += LANES)
      transform_tile<OF_KERNEL, true>(Cells<DU>{du + i}, Cells<MATRIX>{gradient + i});
  }

 private:
  // From one point to the next, for the kernel, its gradient, the products and the inputs. The odd
  // line spreads them over the cache's sets.
  static constexpr int U = Q * MATRIX + 16, DU = MATRIX + 16, M = GROUP * Q * SPAN + 16;
  static constexpr int V = FIRST ? GROUP * RGB + LANES : M;
  Maps<P> x;
  float *u = nullptr, *du = nullptr;

  static float* transposed(Scratch& scratch, const float* kernel) {
    float* turned = scratch.array<1>(9 * MATRIX)[0];
    for (int cell = 0; cell < 9 * MATRIX; cell += MATRIX)
      for (int o = 0; o < WIDTH; o++)
        UNROLL for (int i = 0; i < INPUTS; i++)
          turned[cell + o * INPUTS + i] = kernel[cell + i * WIDTH + o];
    return turned;
  }

  // The points of some tiles' inputs. Of RGB it takes all the tiles `along` a row at once.
  float* inputs(Scratch& scratch, int first, int count) const {
    float* v = scratch.array<1>(POINTS * V)[0];
    const long line = x.grid.line * INPUTS;
    for (int t = 0, along = 1; t < count; t += along) {
      auto [image, top, left] = x.grid.tile(first + t);
      Array<P> corner = x + (x.grid.at(image, top - 1, -1) + (FIRST ? left / 4 : left) * INPUTS);
      if (FIRST) along = std::min(count - t, x.grid.across - left / 4);
      for (int c = 0; c < along * INPUTS; c += LANES) {
        auto pixel = [line, own = corner + c](int i) {
          long across = FIRST ? i % 6 % 4 * (line / 4) + i % 6 / 4 * RGB : i % 6 * WIDTH;
          auto one = own.get(i / 6 * line + across);
          return SQUARED ? one * one : one;
        };
        float* to = v + t * Q * INPUTS + c;
        transform_tile<OF_INPUT>([=](int i) { return pixel(i).value(); }, Cells<V>{to});
        if constexpr (Q == 2)
          transform_tile<OF_INPUT>([=](int i) { return pixel(i).last(); }, Cells<V>{to + WIDTH});
      }
    }
    return v;
  }

  // Adds a tile's share to the gradient of its image, whose border gets rubbish.
  void overlap(float* points, Grid::Tile tile, float* image) const {
    if (!tile.top && !tile.left) std::fill_n(image, x.grid.area(), 0.f);
    for (int c = 0; c < WIDTH; c += LANES) {
      float* corner = image + x.grid.at(0, tile.top - 1, tile.left - 1) + c;
      auto add = [corner, line = long(x.grid.line) * WIDTH](int i, Vec share) {
        float* to = corner + i / 6 * line + i % 6 * WIDTH;
        store(to, i / 6 < 2 || i % 6 < 2 ? load(to) + share : share);  // No tile has had the rest.
      };
      transform_tile<OF_INPUT, true>(Cells<V>{points + c}, add);
    }
  }
};
