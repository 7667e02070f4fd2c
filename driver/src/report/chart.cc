#include "chart.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// The margins.
constexpr double left = 52;
constexpr double right = 14;
constexpr double top = 10;
constexpr double bottom = 40;

using Axis = Chart::Axis;

Axis with_room(Axis axis) {
  if (axis.logarithmic) {
    axis.min /= 1.3;
    axis.max *= 1.3;
  } else if (axis.max <= axis.min) {
    axis.max = axis.min + 1;
  }
  return axis;
}

double share_along(const Axis& axis, double value) {
  const double share = axis.logarithmic ? std::log(value / axis.min) / std::log(axis.max / axis.min)
                                        : (value - axis.min) / (axis.max - axis.min);
  return std::clamp(share, 0.0, 1.0);
}

/// A few round numbers along the axis.
std::vector<double> ticks_of(const Axis& axis) {
  constexpr size_t most = 7;
  std::vector<double> ticks;
  if (axis.logarithmic && axis.max > 5 * axis.min) {
    const auto last = static_cast<int>(std::log10(axis.max));
    const auto first = static_cast<int>(std::floor(std::log10(axis.min)));
    for (int power = first; power <= last; ++power) {
      for (const int digit : {1, 2, 5}) {
        const double tick = digit * std::pow(10, power);
        const bool has_room = digit == 1 || axis.max < 300 * axis.min;
        if (has_room && axis.min <= tick && tick <= axis.max) ticks.push_back(tick);
      }
    }
    return ticks;
  }
  const double least_step = (axis.max - axis.min) / (most - 1);
  double step = std::pow(10, std::ceil(std::log10(least_step)));
  step /= step / 5 >= least_step ? 5 : step / 2 >= least_step ? 2 : 1;
  for (size_t i = 0; i < most; ++i) {
    const double tick = (std::ceil(axis.min / step) + static_cast<double>(i)) * step;
    if (tick <= axis.max) ticks.push_back(tick);
  }
  return ticks;
}

}  // namespace

Chart::Chart(Axis x, Axis y, Point size)
    : x_(with_room(std::move(x))), y_(with_room(std::move(y))), size_(size) {}

Point Chart::place(Point point) const {
  return {left + share_along(x_, point.x) * (size_.x - left - right),
          size_.y - bottom - share_along(y_, point.y) * (size_.y - top - bottom)};
}

void Chart::add_line(const std::vector<Point>& points, std::string_view style) {
  Html corners;
  for (const Point point : points)
    corners += Html("{:.1f},{:.1f} ", place(point).x, place(point).y);
  marks_ += Html(R"(<polyline class="{}" points="{}"/>)", style, corners);
}

void Chart::add_steps(const std::vector<Point>& points, std::string_view style) {
  std::vector<Point> corners;
  for (size_t i = 0; i < points.size(); ++i) {
    corners.push_back(points[i]);
    corners.push_back({i + 1 < points.size() ? points[i + 1].x : x_.max, points[i].y});
  }
  add_line(corners, style);
}

void Chart::add_dots(const std::vector<Point>& points) {
  const auto most = static_cast<size_t>(size_.x * size_.y / 40);
  for (size_t i = 0; i < points.size(); i += points.size() / most + 1) {
    const Point at = place(points[i]);
    marks_ += Html(R"(<circle class="dot" cx="{:.1f}" cy="{:.1f}" r="2"/>)", at.x, at.y);
  }
}

void Chart::add_bubble(Point point, double radius, std::string_view label, std::string_view id) {
  const Point at = place(point);
  marks_ += Html(R"(<a href="#{}"><circle class="bubble" cx="{:.1f}" cy="{:.1f}" r="{:.1f}">)"
                 "<title>{}</title></circle></a>",
                 id, at.x, at.y, radius, label);
}

Html Chart::svg() const {
  const Point low = place({x_.min, y_.min});
  const Point high = place({x_.max, y_.max});
  Html frame;
  for (const double tick : ticks_of(x_)) {
    frame +=
        Html(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}">{4:g}</text>)",
             place({tick, y_.min}).x, low.y, high.y, low.y + 15, tick);
  }
  for (const double tick : ticks_of(y_)) {
    frame += Html(R"(<path class="grid" d="M{1} {0:.1f}H{2}"/>)"
                  R"(<text class="end" x="{3}" y="{0:.1f}" dy="4">{4:g}</text>)",
                  place({x_.min, tick}).y, low.x, high.x, low.x - 6, tick);
  }
  frame += Html(R"(<text x="{}" y="{}">{}</text>)", (low.x + high.x) / 2, size_.y - 6, x_.title);
  frame += Html(R"svg(<text transform="translate(12 {}) rotate(-90)">{}</text>)svg",
                (low.y + high.y) / 2, y_.title);
  return Html(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{} against {}">{}{}</svg>)",
              size_.x, size_.y, y_.title, x_.title, frame, marks_);
}

}  // namespace hone
