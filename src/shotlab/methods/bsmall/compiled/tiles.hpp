// Maps that are cut into tiles of 4×4 pixels, and Winograd's transforms of one vector of a tile.
#pragma once
#include "arrays.hpp"
#include "winograd.hpp"

// Inlined in a loop, a transform would have its 36 addresses spilled to memory.
#define APART __attribute__((noinline, flatten))

constexpr int RGB = 3, TILE = 16 * WIDTH;

// Where the pixels of (images, line, line, channels) lie. All but `side` by `side` are border.
struct Grid {
  int images, side, channels, border = 0, line = side, across = (side + 3) / 4;

  // With room for the 6×6 pixels that each tile reads. A line of RGB has four equal parts, each
  // with every fourth pixel, so that one vector serves several tiles.
  static Grid bordered(int images, int side, int channels) {
    return {images, side, channels, 1, (side + 3) / 4 * 4 + (channels == RGB ? 4 : 2)};
  }
  INLINE long area() const { return long(line) * line * channels; }
  INLINE long size() const { return images * area(); }
  INLINE long at(long image, int y, int x) const {
    return ((image * line + y + border) * line + x + border) * channels;
  }

  struct Tile {
    int image, top, left;
  };
  INLINE int tiles(int images) const { return images * across * across; }
  INLINE Tile tile(int t) const { return {t / tiles(1), t / across % across * 4, t % across * 4}; }
};

template <int P>
struct Maps : Array<P> {
  Grid grid;
};

// Vectors that lie STEP apart.
template <int STEP>
struct Cells {
  float* first;

  INLINE Vec operator()(int i) const { return load(first + i * STEP); }
  INLINE void operator()(int i, Vec x) const { store(first + i * STEP, x); }
};

template <auto& M, bool BACK = false, class Get, class Put>
APART void transform_tile(Get get, Put put) {
  transform_vectors<M, BACK>(get, put);
}

INLINE void prefetch(const float* from, int count) {
  UNROLL for (int i = 0; i < count; i += 16) __builtin_prefetch(from + i, 0, 2);
}
