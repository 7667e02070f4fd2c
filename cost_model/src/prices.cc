#include "prices.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <map>

namespace hone {
namespace {

constexpr int event_count = Prices::size;
using Vector = Eigen::Matrix<double, event_count, 1>;
using Matrix = Eigen::Matrix<double, event_count, event_count>;

/// Doubling a price must explain as much as an error of 15% in one observation.
constexpr double pull_of_priors = 0.02;
/// Errors beyond this count linearly, since a noisy machine gives the odd wild time.
constexpr double typical_error = 0.15;

constexpr double prior_price(Event event) {
  switch (event) {
    case Event::VectorOperation:
    case Event::ScalarOperation: return 0.5;
    case Event::IndexOperation: return 0.25;
    case Event::Load:
    case Event::Broadcast: return 0.08;
    case Event::GatheredLane: return 1;
    case Event::MaskedAccess:
    case Event::Store: return 0.3;
    case Event::Prefetch: return 0.15;
    case Event::Spill: return 1;
    case Event::MemoryStall:
    case Event::LatencyStall: return 0.9;
    case Event::LoopEntry: return 3;
    case Event::LoopIteration:
    case Event::Branch: return 0.4;
    case Event::UncachedInstruction: return 0.15;
    case Event::L1Miss:
    case Event::L1Conflict: return 0.4;
    case Event::L2Miss: return 1.5;
    case Event::L2Jump: return 4;
    case Event::L3Miss: return 8;
    case Event::ColdMiss: return 10;
    case Event::PrefetchedColdMiss: return 7;
    case Event::Launch: return 2000;
    case Event::WarpInstruction: return 0.3;
    case Event::IdleIssue: return 0.2;
    case Event::MatrixInstruction: return 2;
    case Event::SharedWavefront: return 0.7;
    case Event::GlobalSector: return 0.6;
    case Event::BlockBarrier: return 40;
    case Event::MemoryWait: return 300;
    case Event::DeviceLine: return 4;
    case Event::GpuLaunch: return 3000;
    case Event::Count: break;
  }
  return 0;
}

Vector to_vector(const Tally<Event>& tally) {
  return Eigen::Matrix<float, event_count, 1>::Map(tally.values.data()).cast<double>();
}

/// Minimises x'Ax / 2 - b'x over x >= 0, by coordinate descent from `x`.
Vector solve_non_negative(const Matrix& a, const Vector& b, Vector x) {
  constexpr int sweeps = 200;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (int i = 0; i < event_count; ++i) {
      x[i] = std::max(0.0, x[i] + (b[i] - a.col(i).dot(x)) / a(i, i));
    }
  }
  return x;
}

/// One Gauss-Newton step on the logarithmic errors. The unknowns are prices over their priors.
Prices improve(std::span<const Observation> observations, const Prices& prices) {
  const Vector priors = to_vector(prior_prices());
  const Vector current = to_vector(prices).cwiseQuotient(priors);
  const Residuals residual = residuals(observations, prices);
  const auto gradient = [&](const Features& features) -> Vector {
    return to_vector(features.events).cwiseProduct(priors) / estimate(features, prices);
  };
  // What all of a task's candidates have in common is lost in its unit.
  std::map<size_t, std::pair<Vector, double>> sums;
  for (size_t i = 0; i < observations.size(); ++i) {
    auto& [sum, weight] = sums.try_emplace(observations[i].task, Vector::Zero(), 0).first->second;
    sum += residual.weights[i] * gradient(observations[i].features);
    weight += residual.weights[i];
  }

  Matrix a = pull_of_priors * Matrix::Identity();
  Vector b = Vector::Constant(pull_of_priors);
  for (size_t i = 0; i < observations.size(); ++i) {
    const auto& [sum, total] = sums.at(observations[i].task);
    const Vector row = gradient(observations[i].features) - sum / total;
    const double error = residual.errors[i];
    const double weight = residual.weights[i] / std::max(1.0, std::abs(error) / typical_error);
    for (int j = 0; j < event_count; ++j) a.col(j) += weight * row[j] * row;
    b += weight * (error + row.dot(current)) * row;
  }
  const Vector solved = solve_non_negative(a, b, current).cwiseProduct(priors);
  Prices improved;
  for (int i = 0; i < event_count; ++i) improved.set(static_cast<Event>(i), solved[i]);
  return improved;
}

}  // namespace

Prices prior_prices() {
  Prices prices;
  for (int i = 0; i < event_count; ++i) {
    prices.set(static_cast<Event>(i), prior_price(static_cast<Event>(i)));
  }
  return prices;
}

double estimate(const Features& features, const Prices& prices) {
  constexpr double call_cycles = 20;
  return call_cycles + to_vector(features.events).dot(to_vector(prices));
}

Residuals residuals(std::span<const Observation> observations, const Prices& prices) {
  struct Task {
    double fastest = HUGE_VAL;
    double error = 0;
    double weight = 0;
  };
  std::map<size_t, Task> tasks;
  for (const Observation& seen : observations) {
    tasks[seen.task].fastest = std::min(tasks[seen.task].fastest, seen.time);
  }
  Residuals result;
  for (const Observation& seen : observations) {
    Task& task = tasks[seen.task];
    const double weight = std::max(0.01, task.fastest / seen.time);
    const double error = std::log(seen.time) - std::log(estimate(seen.features, prices));
    task.error += weight * error;
    task.weight += weight;
    result.errors.push_back(static_cast<float>(error));
    result.weights.push_back(static_cast<float>(weight));
  }
  for (size_t i = 0; i < observations.size(); ++i) {
    const Task& task = tasks[observations[i].task];
    result.errors[i] -= static_cast<float>(task.error / task.weight);
  }
  return result;
}

Prices fit_prices(std::span<const Observation> observations) {
  constexpr int steps = 4;
  Prices prices = prior_prices();
  for (int step = 0; step < steps; ++step) prices = improve(observations, prices);
  return prices;
}

}  // namespace hone
