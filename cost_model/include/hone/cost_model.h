#pragma once
// Guessing which candidates are worth measuring.
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace hone {

/// A number for each value of an enumeration that ends in `Count`.
template <class Name>
struct Tally {
  static constexpr size_t size = static_cast<size_t>(Name::Count);
  std::array<float, size> values{};

  float operator[](Name name) const { return values[static_cast<size_t>(name)]; }
  void set(Name name, double value) {
    values[static_cast<size_t>(name)] = static_cast<float>(value);
  }
  void add(Name name, double amount) { set(name, (*this)[name] + amount); }
};

/// What takes time, counted on the busiest thread. Vectors are of the target's width.
enum class Event : uint8_t {
  VectorOperation,  // a multiply-add is one; a division or an exponential is several
  ScalarOperation,
  IndexOperation,  // conditions and divisions; linear addresses are free
  Load,
  Broadcast,
  GatheredLane,  // or scattered
  MaskedAccess,
  Store,
  Prefetch,
  Spill,         // a vector that finds no register, each time that it is used
  MemoryStall,   // a cycle in which arithmetic waits for loads or stores to issue
  LatencyStall,  // a cycle in which too few accumulators leave the arithmetic units idle
  LoopEntry,
  LoopIteration,
  Branch,
  UncachedInstruction,  // run in a loop too long for the cache of decoded instructions
  L1Miss,               // this and the following misses count cache lines
  L1Conflict,           // a further miss, due to strides that use few of the cache's sets
  L2Miss,
  L2Jump,  // a miss that does not follow the previous line, so that the hardware cannot foresee it
  L3Miss,
  ColdMiss,            // the first use of a line of a cold buffer
  PrefetchedColdMiss,  // the same, for a buffer that the nest prefetches
  Launch,
  // On a GPU, they are counted on the busiest multiprocessor.
  WarpInstruction,
  IdleIssue,  // a turn in which too few warps are resident for one to be ready
  MatrixInstruction,
  SharedWavefront,  // a pass through shared memory; a bank conflict makes another
  GlobalSector,     // 32 bytes
  BlockBarrier,
  MemoryWait,  // a trip to the device's memory that no other block's work can hide
  DeviceLine,  // a multiprocessor's share of the buffers, in cache lines
  GpuLaunch,
  Count
};

/// The shape of a nest. "Hot" is said of the statement that does the most work.
enum class Trait : uint8_t {
  ElementOperations,  // on all threads, in lanes that are used
  LaneUse,
  Instructions,  // the size of the code
  ScratchBytes,
  PrefetchBytesAhead,
  ParallelIterations,  // of the hot statement's launch
  Imbalance,           // the busiest thread's share of them, over an even share
  HotShare,
  HotAccumulators,
  HotRegisterUse,
  HotOperations,  // this and the next two are per iteration of the innermost rolled loop
  HotLoads,
  HotBroadcasts,
  HotTrips,        // of that loop
  HotOuterTrips,   // of the rolled loop around it
  HotChainLength,  // the updates of one element before the loops move on to others
  // These are of the GPU kernel that takes longest.
  BlocksPerProcessor,
  ThreadsPerBlock,
  ResidentWarps,
  SharedBytes,
  Registers,
  Count
};

/// What a cost model knows of a candidate. It is read off the loops alone, so any space will do.
/// Later releases may add events and traits, and estimate them differently.
struct Features {
  Tally<Event> events;
  Tally<Trait> traits;
};

/// A measured candidate. Times are comparable only within a task, so any unit will do for each.
struct Observation {
  size_t task = 0;
  Features features;
  double time = 0;
};

/// Ranks candidates before they are measured. One model serves all the tasks of a run, and is
/// called by one thread at a time. If it throws, or predicts a time that is not positive and
/// finite, the search says so and goes on unguided.
class CostModel {
 public:
  virtual ~CostModel() = default;

  /// Adds to what it knows. It is called after every few measurements, so it must pace its
  /// training.
  virtual void learn(std::span<const Observation> observations) = 0;
  /// A number for each candidate of one task, in proportion to its expected time.
  [[nodiscard]] virtual std::vector<double> predict(std::span<const Features> candidates) = 0;
};

/// A price in cycles for each event, refitted to the observations.
std::unique_ptr<CostModel> make_analytic_model();

/// The analytic model, corrected for a CPU by the gradient-boosted trees that Hone comes with.
std::unique_ptr<CostModel> make_trained_model();

/// The trained model, corrected by further trees once there is enough to train them on.
std::unique_ptr<CostModel> make_boosted_model();

}  // namespace hone
