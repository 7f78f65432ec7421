// Conv-4 under the mean cross-entropy.
#include <cstring>

#include "block.hpp"
#include "dense.hpp"
#include "meta.hpp"

// The pixels, centred as in `Conv4`. A vector that is read at the last one stays inside.
template <int P>
Maps<P> centred(Scratch& scratch, const float* pixels, int images, int side) {
  Grid grid = Grid::bordered(images, side, RGB);
  auto x = scratch.array<1>(grid.size() + LANES).zeroed();
  float* line = scratch.array<1>(RGB * grid.line + LANES).zeroed()[0];
  for (long row = 0; row < images * side; row++, pixels += RGB * side) {
    SIMD for (int i = 0; i < RGB * side; i++) line[RGB + i] = (pixels[i] - 127.5f) / 64;
    float* to = x[0] + grid.at(row / side, row % side, -1);
    for (int first = 0; first < 4; first++)
      for (int i = first; i < grid.line; i += 4, to += RGB) std::memcpy(to, line + RGB * i, 4 * RGB);
  }
  Maps<P> maps{{}, grid};
  std::fill_n(maps.part, P, x[0]);  // Only the value is used.
  return maps;
}

// Replaces one image's logits by the gradient of its `share` of the loss.
template <int P>
void cross_entropy(Array<P> logits, int way, int label, float share) {
  float most = *std::max_element(logits[0], logits[0] + way);
  Dual<float, P> sum{};
  for (int k = 0; k < way; k++)
    logits.set(k, logits.one(k).plus(-most).exp()), sum += logits.one(k);
  for (int k = 0; k < way; k++)
    logits.set(k, (logits.one(k) * sum.inverse()).plus(-(k == label)).times(share));
}

// The weights of layer 1 to 4. Layer 0's come first.
template <int P>
Weights<P> of_layer(int layer, Weights<P> all) {
  return all.after(9 * WIDTH * (RGB + (layer - 1) * WIDTH), 2 * WIDTH * layer);
}

template <int P>
void pass(const Call& call, Examples examples, Noise noise, Tape& tape, Weights<P> weights,
          Weights<1> gradients) {
  const int count = examples.count, known = examples.known, way = call.way;
  Scratch scratch;
  Context<P> context{scratch, tape, noise, known};
  Block<RGB, P> first(context, centred<P>(scratch, examples.inputs, count, call.side), weights);
  Block<WIDTH, P> second(context, first.y, of_layer(1, weights));
  Block<WIDTH, P> third(context, second.y, of_layer(2, weights));
  Block<WIDTH, P, true> fourth(context, third.y, of_layer(3, weights));
  Dense<Vec, P> classifier(scratch, fourth.y, of_layer(4, weights), noise, count, way);
  if (examples.outputs) std::copy_n(classifier.y[0], count * way, examples.outputs);
  if (!examples.targets) return;

  for (int i = 0; i < count; i++)
    cross_entropy(classifier.y + i * way, way, examples.targets[i], 1.f / count);
  auto back = classifier.backward(scratch, classifier.y, of_layer(4, gradients));
  back = fourth.backward(back, of_layer(3, gradients));
  back = third.backward(back, of_layer(2, gradients));
  back = second.backward(back, of_layer(1, gradients));
  first.backward(back, gradients);
}
