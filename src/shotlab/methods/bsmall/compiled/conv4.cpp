// Conv-4 under the mean cross-entropy.
#include "block.hpp"
#include "dense.hpp"
#include "meta.hpp"

// The pixels, centred as in `Conv4`, with a border of zeros.
template <int P>
Array<P> bordered(Scratch& scratch, const float* pixels, long images, long side) {
  long line = 3 * (side + 2);
  auto x = scratch.array<P>((images * (side + 2) * line / LANES + 1) * LANES).zeroed();
  for (long row = 0; row < images * side; row++) {
    float* to = x[0] + (row + row / side * 2 + 1) * line + 3;
    SIMD for (long i = 0; i < 3 * side; i++) to[i] = (pixels[row * 3 * side + i] - 127.5f) / 64;
  }
  return x;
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
  return all.after(FirstLayer::WEIGHTS + (layer - 1) * LaterLayer::WEIGHTS, 2 * WIDTH * layer);
}

template <int P>
void pass(const Call& call, Examples examples, Noise noise, Weights<P> weights,
          Weights<1> gradients) {
  const int count = examples.count, known = examples.known, way = call.way;
  Scratch scratch;
  auto after = [&](auto& block, int layer, int stride) {
    return Block<LaterLayer, P>(scratch, block.y, of_layer(layer, weights), noise, count, known,
                                block.pooled, stride);
  };
  auto x = bordered<P>(scratch, examples.inputs, count, call.side);
  Block<FirstLayer, P> first(scratch, x, weights, noise, count, known, call.side, 2);
  auto second = after(first, 1, 2), third = after(second, 2, 2), fourth = after(third, 3, 1);
  Dense<Vec, P> classifier(scratch, fourth.y, of_layer(4, weights), noise, count, way);
  if (examples.outputs) std::copy_n(classifier.y.data, count * way, examples.outputs);
  if (!examples.targets) return;

  for (int i = 0; i < count; i++)
    cross_entropy(classifier.y + i * way, way, examples.targets[i], 1.f / count);
  auto back = classifier.backward(scratch, classifier.y, of_layer(4, gradients));
  back = fourth.backward(scratch, back, of_layer(3, gradients));
  back = third.backward(scratch, back, of_layer(2, gradients));
  back = second.backward(scratch, back, of_layer(1, gradients));
  first.backward(scratch, back, gradients);
}
