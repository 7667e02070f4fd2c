#include "hone/database/folder.h"

#include "hone/core/fail.h"

namespace hone {

namespace fs = std::filesystem;

fs::path database_path(const std::optional<fs::path>& named) {
  if (named && named->empty()) fail<UsageError>("--db needs the name of a folder");
  return fs::weakly_canonical(fs::absolute(named.value_or("tuning-db")));
}

std::optional<fs::path> existing_database(const std::optional<fs::path>& named) {
  fs::path folder = database_path(named);
  if (fs::exists(folder)) return folder;
  if (named) fail("the database folder {} does not exist", folder.string());
  return std::nullopt;
}

}  // namespace hone
