#include "hone/codegen/nvrtc_places.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "hone/core/system_library.h"
#include "support/environment_variable.h"
#include "support/scratch_folder.h"

namespace hone {
namespace {

using namespace testing;

class NvrtcPlaces : public Test {
 protected:
  [[nodiscard]] std::string install(const std::string& file) const {
    std::filesystem::create_directories((folder / file).parent_path());
    return folder.write(file, "");
  }

  ScratchFolder folder;
};

TEST_F(NvrtcPlaces, IncludeTheWheelsOfThePythonInUse) {
  const std::vector wheels{
      install(".local/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13"),
      install(".local/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")};
  EXPECT_THAT(places_of_nvrtc(), Not(Contains(AnyOfArray(wheels))));
  for (const auto& [name, value] : {std::pair("VIRTUAL_ENV", ".local"),
                                    {"CONDA_PREFIX", ".local"},
                                    {"PATH", ".local/bin/"},
                                    {"HOME", ""},
                                    {"PYTHONPATH", ".local/lib/python3.12/site-packages"}}) {
    const EnvironmentVariable variable(name, folder / value);
    EXPECT_THAT(places_of_nvrtc(), IsSupersetOf(wheels)) << name;
  }
}

TEST_F(NvrtcPlaces, StartWithWhatTheUserChoseThoughItIsOlder) {
  const std::string chosen = install("cuda_nvrtc/lib/libnvrtc.so.12");
  const EnvironmentVariable path("LD_LIBRARY_PATH", "");
  const EnvironmentVariable home("CUDA_HOME", folder / "cuda_nvrtc");
  EXPECT_EQ(places_of_nvrtc().at(0), chosen);
}

TEST_F(NvrtcPlaces, MayHoldANeighbourToLoadToo) {
  for (const char* name : {"libnvrtc.so.13", "builtins"})
    std::filesystem::copy_file(OPENCL_STAND_IN, folder / name);
  const SystemLibrary library({folder / "libnvrtc.so.13"}, "");
  EXPECT_EQ(dlopen((folder / "builtins").c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
  library.load_neighbour("builtins");
  EXPECT_NE(dlopen((folder / "builtins").c_str(), RTLD_NOW | RTLD_NOLOAD), nullptr);
}

}  // namespace
}  // namespace hone
