// Files that are unusual or bad.
#include <fmt/core.h>

#include "graph/fixture.h"

namespace hone {
namespace {

namespace fs = std::filesystem;
using enum DType;
using testing::AllOf;
using testing::HasSubstr;

class Import : public GraphTest {
 protected:
  /// A model, in a folder of its own, whose output is four external bytes.
  fs::path external_model(const std::string& location, int64_t offset = 0) {
    restart();
    model.output(model.external_constant("w", U8, {4}, location, offset));
    fs::create_directory(folder / "model");
    return model.save(folder / "model/model.onnx");
  }
};

TEST_F(Import, NamesWhatIsWrongWithAFile) {
  EXPECT_THAT(error(folder / "gone.onnx"),
              AllOf(HasSubstr("gone.onnx"), HasSubstr("No such file")));
  EXPECT_THAT(error(folder.path()), HasSubstr("is a folder"));
  EXPECT_THAT(error(folder.write("empty.onnx", "")), HasSubstr("is empty"));
  EXPECT_THAT(error(folder.write("text.onnx", "hello, world\n")), HasSubstr("not an ONNX model"));
  model.output(model.node("Add", {input({2}), weight({2})}));
  const std::string bytes = model.bytes();
  for (size_t length = 1; length < bytes.size(); ++length) {
    EXPECT_THAT(error(folder.write("cut.onnx", bytes.substr(0, length))), HasSubstr("truncated"));
  }
}

TEST_F(Import, ListsEveryUnsupportedOperatorWithItsNodes) {
  const auto x = input({2});
  model.named_node("first", "Frobnicate", {x}, {"a"});
  model.named_node("second", "Twiddle", {"a"}, {"b"});
  model.named_node("third", "Frobnicate", {"b"}, {"c"});
  model.output("c");
  EXPECT_THAT(error(), AllOf(HasSubstr("Frobnicate: first, third"), HasSubstr("Twiddle: second")));
}

TEST_F(Import, ReadsExternalDataOnlyWhenAsked) {
  const fs::path file = external_model("data.bin", 3);
  folder.write("model/data.bin", "...abcd");
  const Plan plan = make_plan(file);
  folder.write("model/data.bin", "...efgh");
  EXPECT_EQ(run_plan(plan, {})[0], array_of(U8, {4}, {'e', 'f', 'g', 'h'}));
  folder.write("model/data.bin", "...e");
  EXPECT_THROW(plan.sources.at(0).read(), std::runtime_error);
}

TEST_F(Import, RefusesExternalDataThatIsMissingShortOrElsewhere) {
  EXPECT_THAT(error(external_model("gone.bin")), AllOf(HasSubstr("'w'"), HasSubstr("gone.bin")));
  folder.write("model/short.bin", "abcd");
  EXPECT_THAT(error(external_model("short.bin", 1)), HasSubstr("too short"));
  EXPECT_THAT(error(external_model("short.bin", -1)), HasSubstr("invalid offset"));
  const fs::path outside = folder.write("model.bin", "abcd");
  fs::create_symlink(outside, folder / "model/link.bin");
  for (const std::string location : {outside.c_str(), "../model.bin", "link.bin"}) {
    EXPECT_THAT(error(external_model(location)), HasSubstr("outside the model's folder"));
  }
}

/// Hugging Face's cache. A snapshot links to its repository's blobs, and some of those link on to a
/// store that all repositories share.
class HubCache : public Import {
 protected:
  /// Downloads a file of `repository`, and returns its path in the snapshot.
  fs::path download(const std::string& repository, const std::string& name,
                    const std::string& contents, bool is_shared) {
    const std::string hash = std::to_string(++downloads_) + "f00d";
    const fs::path blob = fs::path("hub") / repository / "blobs" / hash;
    const fs::path stored = is_shared ? fs::path("hub/blobs") / hash.substr(0, 2) / hash : blob;
    fs::create_directories(folder / stored.parent_path());
    folder.write(stored, contents);
    if (is_shared) link(folder / blob, folder / stored);
    return link(folder / "hub" / repository / "snapshots/main/onnx" / name, folder / blob);
  }

  fs::path download_model(const std::string& repository, bool is_shared) {
    restart();
    model.output(model.external_constant("w", U8, {4}, "data"));
    return download(repository, "model.onnx", model.bytes(), is_shared);
  }

  static fs::path link(const fs::path& path, const fs::path& target) {
    fs::create_directories(path.parent_path());
    fs::remove(path);
    fs::create_symlink(target.lexically_relative(path.parent_path()), path);
    return path;
  }

 private:
  int downloads_ = 0;
};

TEST_F(HubCache, ReadsExternalDataWhereverEachFileIsStored) {
  for (const bool shares_model : {false, true}) {
    for (const bool shares_data : {false, true}) {
      const fs::path file = download_model("models--a", shares_model);
      download("models--a", "data", "abcd", shares_data);
      EXPECT_EQ(run_plan(make_plan(file), {})[0], array_of(U8, {4}, {'a', 'b', 'c', 'd'}));
    }
  }
}

TEST_F(HubCache, RefusesALinkToAnUnrelatedFile) {
  const fs::path file = download_model("models--a", true);
  const fs::path secret = folder.write("secret", "abcd");
  for (const fs::path& target : {secret, link(folder / "hub/models--a/blobs/planted", secret),
                                 download("models--b", "data", "abcd", true),
                                 download("models--c", "data", "abcd", false)}) {
    link(file.parent_path() / "data", target);
    EXPECT_THAT(error(file), HasSubstr("outside the model's folder")) << target;
  }
}

TEST_F(Import, RefusesOpsetsThatItDoesNotKnow) {
  for (const int64_t opset : {6, 30}) {
    const std::string message = fmt::format("opset {}, and Hone supports opsets 7 to 29", opset);
    restart(opset);
    model.output(input({2}));
    EXPECT_THAT(error(), HasSubstr(message));
    restart(29);
    model.function("F", {"in"}, {"in"}, OnnxBuilder(opset));
    model.output(model.node("local.F", {input({2})}));
    EXPECT_THAT(error(), AllOf(HasSubstr("function 'F'"), HasSubstr(message)));
  }
}

TEST_F(Import, AnInitializerListedAsAnInputIsAConstant) {
  model.input("w", F32, {2});
  model.output(model.node("Add", {input({2}), model.constant("w", random({2}))}));
  EXPECT_EQ(plan().inputs.size(), 1);
  EXPECT_TRUE(plan().tasks.at(0).workload.operands().at(1).layout_free);
}

TEST_F(Import, RefusesBrokenGraphs) {
  model.named_node("a", "Relu", {"y"}, {"x"});
  model.named_node("b", "Relu", {"x"}, {"y"});
  model.output("y");
  EXPECT_THAT(error(), HasSubstr("cycle"));
  restart();
  model.output(model.node("Relu", {"ghost"}));
  EXPECT_THAT(error(), HasSubstr("nothing defines tensor 'ghost'"));
  restart();
  model.output(model.constant("w", Array{F32, {5}, random({2}).bytes}));
  EXPECT_THAT(error(), HasSubstr("tensor 'w': its shape needs 20 bytes, but it has 8"));
  restart();
  model.output(model.input("x", F32, {1 << 30, 1 << 30, 1 << 30}));
  EXPECT_THAT(error(), HasSubstr("more than 2^40 elements"));
}

TEST_F(Import, NamesTheNodeThatMakesNoSense) {
  const auto refusal = [&](const std::string& op, const Arrays& arguments,
                           const OnnxBuilder::Attributes& attributes = {}) {
    restart();
    OnnxBuilder::Names names;
    for (const Array& argument : arguments) names.push_back(input(argument));
    model.named_node("culprit", op, names, {"y"}, attributes);
    model.output("y");
    std::string message = error();
    EXPECT_THAT(message, HasSubstr("node 'culprit' (" + op + ")"));
    return message;
  };
  const Array matrix = random({2, 3});
  const Array signal = random({1, 2, 3});
  EXPECT_THAT(refusal("MatMul", {matrix, matrix}), HasSubstr("[2, 3] and [2, 3]"));
  EXPECT_THAT(refusal("Add", {matrix, random({2})}), HasSubstr("do not broadcast"));
  EXPECT_THAT(refusal("Add", {matrix, random({3}, I8)}), HasSubstr("f32 and i8"));
  EXPECT_THAT(refusal("Add", {matrix}), HasSubstr("input 1 is missing"));
  EXPECT_THAT(refusal("Transpose", {matrix}, {{"perm", Ints{0, 0}}}), HasSubstr("permutation"));
  EXPECT_THAT(refusal("Flatten", {matrix}, {{"axis", 0.5F}}), HasSubstr("wrong type"));
  EXPECT_THAT(refusal("Unsqueeze", {matrix, random({2}, I64)}), HasSubstr("values of input"));
  EXPECT_THAT(refusal("Conv", {signal, random({1, 3, 1})}), HasSubstr("cannot convolve"));
  EXPECT_THAT(refusal("Conv", {signal, random({1, 2, 4})}), HasSubstr("does not fit"));
  EXPECT_THAT(refusal("Conv", {signal, signal}, {{"strides", Ints{0}}}), HasSubstr("strides"));
}

}  // namespace
}  // namespace hone
