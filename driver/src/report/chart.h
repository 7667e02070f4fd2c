#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "html.h"

namespace hone {

struct Point {
  double x = 0;
  double y = 0;
};

/// A plot in SVG. Its marks are styled by the page, by class.
class Chart {
 public:
  /// It shows at least from `min` to `max`, which a logarithmic one needs to be positive.
  struct Axis {
    std::string title;
    double min = 0;
    double max = 1;
    bool logarithmic = false;
  };

  Chart(Axis x, Axis y, Point size);

  [[nodiscard]] const Axis& x() const { return x_; }
  [[nodiscard]] const Axis& y() const { return y_; }

  void add_line(const std::vector<Point>& points, std::string_view style);
  /// Each value holds until the next, and the last until the axis ends.
  void add_steps(const std::vector<Point>& points, std::string_view style);
  /// Of very many, an even share is drawn.
  void add_dots(const std::vector<Point>& points);
  /// A dot that shows `label` under the pointer, and leads to the element `id`.
  void add_bubble(Point point, double radius, std::string_view label, std::string_view id);

  [[nodiscard]] Html svg() const;

 private:
  [[nodiscard]] Point place(Point point) const;

  Axis x_, y_;
  Point size_;
  Html marks_;
};

}  // namespace hone
