#pragma once
// What a kernel's text, compiled for the host, may ask of the emulated GPU.
#include <cstddef>
#include <initializer_list>

namespace emulation {

/// One of an `asm` statement's operands.
struct Operand {
  const char* constraint;
  void* value;
  size_t size;
};

class Machine {
 public:
  struct Position {
    int x;
  };

  [[nodiscard]] virtual Position thread_index() const = 0;
  [[nodiscard]] virtual Position block_index() const = 0;
  virtual void synchronise() = 0;
  virtual void synchronise_warp() = 0;
  /// The value of the lane whose number differs from this one's in the bits of `mask`.
  virtual float shuffle(float value, int mask) = 0;
  [[nodiscard]] virtual unsigned char* shared_memory() const = 0;
  virtual void execute(const char* instruction, std::initializer_list<Operand> operands) = 0;
  [[nodiscard]] virtual size_t shared_address(const void* generic) const = 0;

 protected:
  ~Machine() = default;
};

/// What a module exports for each kernel, under its name and "_entry".
struct Entry {
  /// The size of each parameter, negated for a pointer, and then 0.
  const int* sizes;
  int most_threads;
  void (*run)(Machine* machine, void** parameters);
};

}  // namespace emulation
