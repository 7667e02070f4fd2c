#include "hone/driver/made_up_inputs.h"

#include "hone/random.h"

namespace hone {

std::vector<Array> made_up_inputs(const Manifest& manifest, const std::vector<int64_t>& symbols) {
  Random random(0);
  std::vector<Array> inputs;
  for (const Manifest::Port& port : manifest.inputs) {
    std::vector<int64_t> shape;
    shape.reserve(port.shape.size());
    for (const SizeFormula& extent : port.shape) shape.push_back(extent.evaluate(symbols));
    Array& input = inputs.emplace_back(Array::zeros(port.type, shape));
    for (int64_t i = 0; i < input.size(); ++i) {
      const int64_t least = shape.empty() || i % shape.back() == 0 ? 1 : 0;
      input.set(i, is_float(port.type) ? Scalar(2 * random.unit() - 1) : random.between(least, 1));
    }
  }
  return inputs;
}

}  // namespace hone
