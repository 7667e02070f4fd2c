#include "hone/runtime/model.h"

#include <elf.h>

#include <cmath>
#include <cstring>
#include <thread>

#include "hone/core/host.h"
#include "model_fixture.h"
#include "support/error_of.h"

namespace hone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Loading = ModelFixture;
using Running = ModelFixture;
using Manifests = ModelFixture;

std::string load_error(const std::filesystem::path& library) {
  return error_of([&] { return Model(library); });
}

Array counting(std::vector<int64_t> shape, double step) {
  Array array = Array::zeros(DType::F32, std::move(shape));
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, static_cast<double>(i) * step);
  return array;
}

std::vector<Array> inputs_of(int64_t n, int64_t index = 1) {
  Array scalar = Array::zeros(DType::I64, {});
  scalar.set(0, index);
  return {counting({n, 2}, 1), counting({n, 2}, 10), scalar};
}

std::vector<double> values(const Array& array) {
  std::vector<double> all(array.size());
  for (int64_t i = 0; i < array.size(); ++i) all[i] = to_double(array.get(i));
  return all;
}

void expect_right_at(Context& context, int64_t n) {
  std::vector<double> sums(2 * n);
  for (int64_t i = 0; i < 2 * n; ++i) sums[i] = static_cast<double>(11 * i + i % 2);
  const std::vector<Array> outputs = context.run(inputs_of(n));
  EXPECT_THAT(outputs[0].shape, ElementsAre(n, 2));
  EXPECT_EQ(values(outputs[0]), sums);
  EXPECT_NEAR(values(outputs[1]).at(0), std::exp(1.0), 1e-6);
}

TEST(Formulas, RoundDownAndRefuseWhatHasNoValue) {
  using enum SizeFormula::Op;
  const auto evaluate = [](SizeFormula::Op op, int64_t a, int64_t b) {
    return SizeFormula::binary(op, SizeFormula::symbol(0), b).evaluate(std::array{a});
  };
  const std::vector<std::pair<SizeFormula::Op, int64_t>> of_minus_seven_and_two = {
      {Add, -5}, {Sub, -9}, {Mul, -14}, {Div, -4}, {Mod, 1}, {Min, -7},
      {Max, 2},  {Eq, 0},   {Ne, 1},    {Lt, 1},   {Le, 1}};
  for (const auto& [op, value] : of_minus_seven_and_two) EXPECT_EQ(evaluate(op, -7, 2), value);
  EXPECT_THROW(evaluate(Mod, 1, 0), Error);
  EXPECT_THROW(evaluate(Mul, INT64_MAX, 2), Error);
  EXPECT_THROW(evaluate(Div, INT64_MIN, -1), Error);
}

TEST_F(Manifests, SurviveJson) {
  SizeFormula all = SizeFormula::symbol(0);
  for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Mod, Op::Min, Op::Max}) {
    all = SizeFormula::binary(op, all, INT64_MAX);
  }
  const program::Place input{Space::Input, 2};
  manifest.program.computed = {"count"};
  manifest.defaults = {{{"gain", DType::F32, {2}}, {2}, 64, 1}};
  manifest.program.variants.push_back(
      {program::While{1, {program::Read{1, input, DType::I64, 0}}}});
  steps().emplace_back(program::Check{all, "a \"quoted\"\nmessage", 1});
  steps().emplace_back(program::If{
      SizeFormula::select(all, 0, 1),
      {program::Let{1, all}, program::Copy{input, 8, 0, 1, all}},
      {program::Host{program::Operation::Normal, {}, {1, 2, 0}, {{input, DType::F32, 4}}}}});
  EXPECT_EQ(parse_manifest(to_json(manifest)), manifest);
}

TEST_F(Manifests, AreRefusedWhenMalformed) {
  const auto parse_error = [](const std::string& json) {
    return error_of([&] { return parse_manifest(json); });
  };
  EXPECT_THAT(parse_error(R"({"version": 99})"), HasSubstr("version 99"));
  EXPECT_THAT(parse_error(to_json(manifest).substr(0, 100)), HasSubstr("malformed"));
  EXPECT_THAT(parse_error(std::string(100000, '[')), HasSubstr("nested"));
  steps().emplace_back(program::Check{1, "", 0});
  EXPECT_THAT(parse_error(to_json(manifest)), HasSubstr("lead back"));
  manifest.calls[0].arguments[2].index = 2;
  EXPECT_THAT(parse_error(to_json(manifest)), HasSubstr("arena slot 2"));
  manifest.outputs[0].shape[0] = SizeFormula::symbol(-1);
  EXPECT_THAT(parse_error(to_json(manifest)), HasSubstr("symbol -1"));
  manifest.symbols.push_back({"loose"});
  EXPECT_THAT(parse_error(to_json(manifest)), HasSubstr("'loose' is no input's extent"));
}

TEST_F(Running, IsRightAtEverySizeAndThreadCount) {
  const Model model(write_model());
  for (const int threads : {1, 2, 5}) {
    Context context(model, threads);
    for (const int64_t n : {3, 0, 1, 50000, 3, 3}) expect_right_at(context, n);
  }
}

TEST_F(Running, ServesSeveralThreadsFromOneModel) {
  const Model model(write_model());
  std::vector<std::jthread> callers(4);
  for (int64_t caller = 0; caller < std::ssize(callers); ++caller) {
    callers[caller] = std::jthread([&model, caller] {
      Context context(model);
      for (int64_t n = 0; n < 20; ++n) expect_right_at(context, n * caller);
    });
  }
}

TEST_F(Running, TakesNoMoreThreadsThanTheModelOrTheMachineHas) {
  manifest.target.threads = 1;
  EXPECT_EQ(Context(Model(write_model())).threads(), 1);
  manifest.target.threads = 100000;
  EXPECT_EQ(Context(Model(write_model())).threads(), available_cores());
  EXPECT_THROW(Context(Model(library), -1), Error);
}

TEST_F(Running, LetsALaterCallReadPartOfAnOutput) {
  manifest.calls[2].arguments[0] = {Space::Output, 0, 4};
  const auto outputs = Context(Model(write_model({0, -9}))).run(inputs_of(2, 0));
  EXPECT_NEAR(values(outputs[1]).at(0), std::exp(11.0 - 9), 1e-6);
}

TEST_F(Running, RefusesInputsByNameAndCarriesOn) {
  const SizeFormula rest = SizeFormula::binary(Op::Mod, SizeFormula::symbol(0), 3);
  steps().insert(steps().begin() + 1, program::Check{SizeFormula::binary(Op::Eq, rest, 0),
                                                     "Reshape_7 needs whole triples"});
  Context context{Model(write_model())};
  const auto error_with = [&](size_t position, Array input) {
    std::vector<Array> inputs = inputs_of(3);
    inputs[position] = std::move(input);
    return error_of([&] { return context.run(inputs); });
  };
  expect_right_at(context, 3);
  EXPECT_EQ(error_with(1, counting({6, 2}, 1)), "input 'b' has n = 6, but input 'a' has n = 3");
  EXPECT_EQ(error_with(1, counting({3, 4}, 1)), "input 'b' must have shape [n, 2], not [3, 4]");
  EXPECT_EQ(error_with(0, counting({3}, 1)), "input 'a' must have shape [n, 2], not [3]");
  EXPECT_EQ(error_with(2, counting({}, 1)), "input 'index' must have type i64, not f32");
  EXPECT_THAT(error_with(0, Array::zeros(DType::F32, {100001, 2})),
              HasSubstr("'a' has n = 100001, outside the range 0..100000"));
  EXPECT_EQ(error_of([&] { return context.run({}); }), "the model has 3 inputs, but was given 0");
  for (int twice = 0; twice < 2; ++twice) {
    EXPECT_THAT(error_of([&] { return context.run(inputs_of(4)); }), HasSubstr("whole triples"));
  }
  EXPECT_EQ(error_of([&] { return context.run(inputs_of(3, 2)); }),
            "the kernel for Gather_2, Exp_3 met an index that is out of range");
  expect_right_at(context, 6);
}

TEST_F(Running, ChecksExtentsThatFollowFromOthers) {
  manifest.inputs[1].shape[0] = SizeFormula::binary(Op::Add, SizeFormula::symbol(0), 1);
  steps()[1] = program::Deliver{0, {SizeFormula::binary(Op::Sub, SizeFormula::symbol(0), 4), 2}};
  Context context{Model(write_model())};
  std::vector<Array> inputs = inputs_of(3);
  EXPECT_THAT(error_of([&] { return context.run(inputs); }), HasSubstr("'b' has shape [3, 2]"));
  inputs[1] = counting({4, 2}, 1);
  EXPECT_THAT(error_of([&] { return context.run(inputs); }), HasSubstr("shape [-1, 2]"));
}

TEST_F(Running, StartsAgainWithAnotherVariantWhenACheckFails) {
  program::Steps other = steps();
  other.back() = program::Call{3};
  manifest.calls.push_back(manifest.calls[2]);
  manifest.calls[3].arguments[0] = {Space::Input, 1};
  manifest.program.variants.push_back(other);
  steps().emplace_back(
      program::Check{SizeFormula::binary(Op::Lt, SizeFormula::symbol(0), 3), "", 1});
  Context context{Model(write_model())};
  expect_right_at(context, 2);
  EXPECT_NEAR(values(context.run(inputs_of(3, 0))[1]).at(0), 1, 1e-6);
  EXPECT_NEAR(values(context.run(inputs_of(3))[1]).at(0), std::exp(10.0), 1e-1);
}

TEST_F(Running, ProfilesEveryCall) {
  Context context{Model(write_model())};
  const std::vector<Array> in = inputs_of(2);
  const std::vector<Array> out = context.run(in);
  std::vector<double> seconds(3, -1);
  context.run(std::array{view_of(in[0]), view_of(in[1]), view_of(in[2])},
              std::array{view_of(out[0]), view_of(out[1])}, seconds);
  EXPECT_GE(std::ranges::min(seconds), 0);
}

TEST_F(Loading, SeesAReplacedFileWhileTheOldOneKeepsWorking) {
  Context old_context{Model(write_model())};
  for (const float bias : {5.0F, 6.0F}) {
    EXPECT_EQ(values(Context(Model(write_model({bias, 0}))).run(inputs_of(1))[0])[0], bias);
  }
  expect_right_at(old_context, 2);
}

TEST_F(Loading, TakesABareRelativeName) {
  write_model();
  const auto previous = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  EXPECT_EQ(load_error("model.so"), "no error");
  std::filesystem::current_path(previous);
}

TEST_F(Loading, RefusesWhatIsNotAWholeModel) {
  EXPECT_THAT(load_error(library), HasSubstr("model.so: No such file"));
  EXPECT_THAT(load_error(folder.path()), HasSubstr("directory"));
  const std::string image = file_bytes(write_model());
  for (const std::string& other : {std::string(), std::string("text"), image.substr(0, 64)}) {
    write_file(library, other);
    EXPECT_THAT(load_error(library), HasSubstr("not a model that Hone compiled"));
  }
  write_file(library, image.substr(0, image.find("weights_hash")));
  EXPECT_THAT(load_error(library), HasSubstr("truncated"));
  manifest.calls[0].kernel = "absent";
  EXPECT_THAT(load_error(write_model()), HasSubstr("no kernel named 'absent'"));
}

TEST_F(Loading, RefusesAnotherMachineByName) {
  std::string image = file_bytes(write_model());
  const bool on_x86 = host_architecture() == Architecture::X86_64;
  image[offsetof(Elf64_Ehdr, e_machine)] = static_cast<char>(on_x86 ? EM_AARCH64 : EM_X86_64);
  write_file(library, image);
  EXPECT_THAT(load_error(library), HasSubstr(on_x86 ? "for aarch64" : "for x86_64"));

  manifest.target.name = "future-lake";
  manifest.target.features.emplace_back("avx1024");
  EXPECT_THAT(load_error(write_model()),
              HasSubstr("compiled for future-lake, but this processor lacks avx1024"));
}

TEST_F(Loading, RefusesWeightsThatAreNotItsOwn) {
  const auto path = weights_path(library);
  const std::string others = file_bytes(weights_path(write_model({7, 7})));
  std::string own = file_bytes(weights_path(write_model()));
  const auto error_with = [&](const std::string& bytes) {
    write_file(path, bytes);
    return load_error(library);
  };
  EXPECT_THAT(error_with(others), HasSubstr("belongs to another library"));
  EXPECT_THAT(error_with(own.substr(0, own.size() - 1)), HasSubstr("truncated"));
  std::string flipped = own;
  flipped.back() ^= 1;
  EXPECT_THAT(error_with(flipped), HasSubstr("model.weights is damaged"));
  EXPECT_THAT(error_with(""), HasSubstr("not a weights file"));
  own[std::strlen("hone-weights")] = 9;
  EXPECT_THAT(error_with(own), HasSubstr("version 9"));
  std::filesystem::remove(path);
  EXPECT_THAT(load_error(library), HasSubstr("model.weights: No such file"));
  EXPECT_THROW(WeightsWriter(folder / "absent" / "x.weights"), Error);
}

TEST_F(Loading, FindsWeightsBeyondALargeBlob) {
  WeightsWriter weights(weights_path(library));
  weights.append(std::vector<std::byte>((5 << 20) + 1));
  const std::array<float, 2> bias = {0, 1};
  const int64_t offset = weights.append(std::as_bytes(std::span(bias)));
  EXPECT_EQ(offset, (5 << 20) + 64);
  weights.finish("");
  manifest.weights_bytes = weights.size();
  manifest.calls[1].arguments[1].offset = manifest.calls[2].arguments[0].offset = offset;
  write_file(library, patched_library(MODEL_FIXTURE, "@manifest", to_json(manifest)));
  Context context{Model(library)};
  expect_right_at(context, 3);
}

}  // namespace
}  // namespace hone
