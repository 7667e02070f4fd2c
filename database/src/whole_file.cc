#include "whole_file.h"

namespace hone {

void WholeFile::add_line(std::string_view text) {
  constexpr size_t block = size_t{1} << 20;
  if (!file_) file_.emplace(path_).share_with_folder();
  buffer_.append(text).push_back('\n');
  if (buffer_.size() >= block) file_->write(std::exchange(buffer_, {}));
}

void WholeFile::commit() {
  if (!file_) return;
  file_->write(buffer_);
  file_->commit();
}

}  // namespace hone
