#pragma once
#include <fmt/format.h>

#include "expressions.h"
#include "hone/lower/gpu_kernel.h"

namespace hone {

/// Spells one kernel.
class KernelWriter {
 public:
  KernelWriter(const GpuKernel& kernel, Prelude& prelude)
      : kernel_(kernel),
        prelude_(prelude),
        dialect_(prelude.dialect()),
        exprs_(prelude, lines_),
        thread_("thread", kernel.threads) {}

  std::string run();

 private:
  template <class... Parts>
  static std::string spell(std::string_view form, const Parts&... parts) {
    return fmt::format(fmt::runtime(form), parts...);
  }
  /// Whether several of its elements share a register, when an instruction takes them.
  static bool is_narrow(const Tensor& tensor) { return size_of(tensor.type()) < word_bytes; }

  // kernel_writer.cc: declarations, loops and stores.
  std::string declare_parameters(std::vector<std::string>& setup);
  void declare_shared();
  void declare_registers(const Allocate& allocation);
  void declare_position();
  void define(const std::vector<Var>& loops, const Substitution& values);
  void write(const Stmt& stmt);
  void write_branch(const Expr& condition, const std::function<void()>& then);
  void write(const Store& store);
  void write(const For& loop);
  void write_loop(const Var& counter, bool unrolled, const std::function<void()>& body);
  void write(const ThreadNest& nest);
  void write_packed(const Var& lane, Store store);
  [[nodiscard]] bool is_global(const Tensor& tensor) const;
  [[nodiscard]] bool is_private(const Tensor& tensor) const;

  // instruction_writer.cc: instructions, and what orders them.
  [[nodiscard]] const InstructionDialect& instructions() const { return *dialect_.instructions; }
  void write(const Block& block);
  /// Returns false unless each iteration is a turn that only starts products.
  bool write_overlapped_products(const For& loop);
  void pin_registers(const Stmt& products);
  void write(const Intrinsic& call);
  void write_bulk_copy(const Intrinsic& call);
  void write(const Roles& roles);
  void write(const Turn& turn);

  const GpuKernel& kernel_;
  Prelude& prelude_;
  const Dialect& dialect_;
  Lines lines_;
  ExpressionWriter exprs_;
  Var thread_;
  /// The names of the registers that instructions take as words.
  std::unordered_map<Tensor, std::string> unions_;
  /// That of the innermost turn.
  std::string ring_;
};

}  // namespace hone
