#include "hone/runtime/host_operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace hone {
namespace {

template <class Element>
Element* as(std::byte* tensor) {
  return reinterpret_cast<Element*>(tensor);
}

int64_t find_true(const std::byte* flags, int64_t count, int64_t* positions) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    positions[found] = i;
    found += flags[i] != std::byte{0} ? 1 : 0;
  }
  return found;
}

/// An element and its position. NaN is greater than any number.
template <class Key>
struct Ranked {
  Key key;
  int64_t position;
};

/// Of equal elements, the earlier comes first.
template <bool Largest>
constexpr auto comes_first = []<class Key>(const Ranked<Key>& a, const Ranked<Key>& b) {
  if (a.key < b.key) return !Largest;
  if (b.key < a.key) return Largest;
  const bool a_is_nan = std::isnan(a.key);
  return a_is_nan == std::isnan(b.key) ? a.position < b.position : a_is_nan == Largest;
};

/// Leaves the `k` elements of `row` that come first in `best`, in order. It holds at most 2k at a
/// time, so that most elements of a long row cost one comparison with the worst that was kept.
template <class Key, class Order>
void select_first(std::span<const Key> row, int64_t k, Order order,
                  std::vector<Ranked<Key>>& best) {
  const auto trim = [&] {
    std::nth_element(best.begin(), best.begin() + k - 1, best.end(), order);
    best.resize(k);
  };
  best.clear();
  bool is_trimmed = false;
  for (int64_t i = 0; i < std::ssize(row); ++i) {
    const Ranked<Key> element{row[i], i};
    if (is_trimmed && !order(element, best[k - 1])) continue;
    best.push_back(element);
    if (std::ssize(best) < 2 * k) continue;
    trim();
    is_trimmed = true;
  }
  trim();
  std::sort(best.begin(), best.end(), order);
}

template <class Key>
void top_k(const Key* keys, std::span<const int64_t> numbers, int64_t* positions) {
  const int64_t length = numbers[1];
  const int64_t k = numbers[2];
  std::vector<Ranked<Key>> best;
  for (int64_t row = 0; k > 0 && row < numbers[0]; ++row) {
    const std::span<const Key> elements(keys + row * length, length);
    if (numbers[3] != 0) {
      select_first(elements, k, comes_first<true>, best);
    } else {
      select_first(elements, k, comes_first<false>, best);
    }
    for (const Ranked<Key>& element : best) *positions++ = element.position;
  }
}

struct Box {
  float top, left, bottom, right;
  [[nodiscard]] float area() const { return (bottom - top) * (right - left); }
};

/// Whether their intersection is more than `share` of their union.
bool overlap(const Box& a, const Box& b, float share) {
  const float height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  if (height <= 0) return false;
  const float width = std::min(a.right, b.right) - std::max(a.left, b.left);
  const float common = height * width;
  return width > 0 && common / (a.area() + b.area() - common) > share;
}

/// Takes boxes from a heap by score, and compares each with those that were kept, until there are
/// `most` of those.
std::vector<int64_t> suppress(const Box* boxes, std::vector<Ranked<float>> candidates,
                              float most_overlap, int64_t most) {
  const auto comes_later = [](const auto& a, const auto& b) { return comes_first<true>(b, a); };
  std::vector<int64_t> positions;
  std::vector<Box> kept;
  std::ranges::make_heap(candidates, comes_later);
  for (; !candidates.empty() && std::ssize(kept) < most; candidates.pop_back()) {
    std::ranges::pop_heap(candidates, comes_later);
    const Box& box = boxes[candidates.back().position];
    if (std::ranges::any_of(kept,
                            [&](const Box& other) { return overlap(box, other, most_overlap); }))
      continue;
    kept.push_back(box);
    positions.push_back(candidates.back().position);
  }
  return positions;
}

void suppress_in_each_class(std::span<std::byte* const> tensors, std::span<const int64_t> numbers) {
  const int64_t classes = numbers[1];
  const int64_t count = numbers[2];
  const float most_overlap = *as<float>(tensors[2]);
  const float least_score = *as<float>(tensors[3]);  // NaN if there is none
  int64_t* next = as<int64_t>(tensors[4]);
  for (int64_t row = 0; row < numbers[0] * classes; ++row) {
    const float* scores = as<float>(tensors[1]) + row * count;
    std::vector<Ranked<float>> candidates;
    for (int64_t i = 0; i < count; ++i) {
      if (scores[i] > least_score || std::isnan(least_score)) candidates.push_back({scores[i], i});
    }
    const Box* boxes = as<Box>(tensors[0]) + row / classes * count;
    for (const int64_t box : suppress(boxes, std::move(candidates), most_overlap, numbers[3])) {
      next = std::ranges::copy(std::array{row / classes, row % classes, box}, next).out;
    }
  }
  *as<int64_t>(tensors[5]) = (next - as<int64_t>(tensors[4])) / 3;
}

}  // namespace

std::mt19937 HostOperations::generator_for(int64_t stream, bool is_seed) {
  std::seed_seq seed{is_seed ? 0 : entropy_, static_cast<uint32_t>(stream),
                     static_cast<uint32_t>(stream >> 32), runs_, draws_[stream]++};
  return std::mt19937(seed);
}

void HostOperations::compute(const program::Host& step, std::span<std::byte* const> tensors,
                             std::span<const int64_t> numbers) {
  const auto draw = [&](auto distribution) {
    std::mt19937 generator = generator_for(numbers[1], numbers[2] != 0);
    std::generate_n(as<float>(tensors[0]), numbers[0], [&] { return distribution(generator); });
  };
  switch (step.operation) {
    using enum program::Operation;
    case FindTrue:
      *as<int64_t>(tensors[2]) = find_true(tensors[0], numbers[0], as<int64_t>(tensors[1]));
      return;
    case TopK:
      switch (step.operands[0].type) {
        case DType::F32: return top_k(as<float>(tensors[0]), numbers, as<int64_t>(tensors[1]));
        case DType::F64: return top_k(as<double>(tensors[0]), numbers, as<int64_t>(tensors[1]));
        default: return top_k(as<int64_t>(tensors[0]), numbers, as<int64_t>(tensors[1]));
      }
    case Suppress: return suppress_in_each_class(tensors, numbers);
    case Uniform: return draw(std::uniform_real_distribution<float>());
    case Normal: return draw(std::normal_distribution<float>());
  }
}

}  // namespace hone
