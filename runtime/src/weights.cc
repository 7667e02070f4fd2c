#include "hone/runtime/weights.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "hone/core/arithmetic.h"
#include "hone/core/fail.h"
#include "hone/core/files.h"
#include "mapped_weights.h"

namespace hone {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t data_offset = 4096;

struct Header {
  std::array<char, 12> magic = {'h', 'o', 'n', 'e', '-', 'w', 'e', 'i', 'g', 'h', 't', 's'};
  uint32_t version = 1;
  int64_t data_bytes = 0;
  std::array<char, 128> hash = {};  // padded with NULs
  uint64_t checksum = 0;

  [[nodiscard]] std::string_view hash_text() const {
    return {hash.begin(), std::ranges::find(hash, '\0')};
  }
};

/// Returns the checksum that the data should have.
uint64_t check_file(int file, const std::string& name, std::string_view hash, int64_t bytes) {
  const Header expected;
  Header header;
  if (pread(file, &header, sizeof header, 0) != sizeof header || header.magic != expected.magic) {
    fail("{} is not a weights file", name);
  }
  if (header.version != expected.version) {
    fail("{} has version {}, but this runtime reads version {}", name, header.version,
         expected.version);
  }
  if (header.hash_text() != hash || header.data_bytes != bytes) {
    fail("{} belongs to another library; ship the two files from one compilation", name);
  }
  struct stat status = {};
  if (fstat(file, &status) != 0) fail("cannot read {}: {}", name, errno_text());
  if (bytes < 0 || status.st_size - data_offset < bytes) {
    fail("{} is truncated: it has {} of its {} bytes of weights", name,
         std::max<int64_t>(status.st_size - data_offset, 0), bytes);
  }
  return header.checksum;
}

/// Lets go of each page that it has read, so that only the weights that runs use take memory.
uint64_t checksum_of(const Pages& file, int64_t bytes) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (int64_t begin = 0; begin < data_offset + bytes; begin += huge_page_bytes) {
    const int64_t first = std::max(begin, data_offset);
    const int64_t end = std::min(begin + huge_page_bytes, data_offset + bytes);
    XXH3_64bits_update(&state, file.data() + first, end - first);
    madvise(file.data() + begin, end - begin, MADV_DONTNEED);
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace

struct WeightsWriter::Checksum {
  Checksum() { XXH3_64bits_reset(&state); }
  XXH3_state_t state{};
};

std::filesystem::path weights_path(const std::filesystem::path& library) {
  return std::filesystem::path(library).replace_extension(".weights");
}

std::filesystem::path stage_path(const std::filesystem::path& library) {
  return library.parent_path() / ("." + library.stem().string() + ".hone-stage");
}

std::optional<std::string> hash_in_weights_file(const std::filesystem::path& file) {
  const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  Header header;
  const ssize_t count = opened ? pread(opened.get(), &header, sizeof header, 0) : -1;
  if (count < 0 && !is_gone(errno)) fail("cannot read {}: {}", file.string(), errno_text());
  if (count != sizeof header || header.magic != Header().magic) return std::nullopt;
  return std::string(header.hash_text());
}

WeightsWriter::WeightsWriter(std::filesystem::path path)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)),
      checksum_(std::make_unique<Checksum>()) {
  if (!file_) fail("cannot write {}: {}", path_.string(), errno_text());
  pending_.resize(data_offset);
}

WeightsWriter::~WeightsWriter() = default;

int64_t WeightsWriter::append(std::span<const std::byte> blob) {
  static constexpr std::array<std::byte, cache_line_bytes> padding = {};
  const int64_t offset = round_up(size_, cache_line_bytes);
  put(std::span(padding).first(offset - size_));
  put(blob);
  size_ = offset + std::ssize(blob);
  return offset;
}

void WeightsWriter::finish(std::string_view hash) {
  Header header;
  ensure(hash.size() <= header.hash.size(), "the weights' hash '{}' is too long", hash);
  header.data_bytes = size_;
  header.checksum = XXH3_64bits_digest(&checksum_->state);
  std::ranges::copy(hash, header.hash.begin());
  flush();
  write_at(0, std::as_bytes(std::span(&header, 1)));
  if (fsync(file_.get()) != 0 || close(file_.release()) != 0) {
    fail("cannot write {}: {}", path_.string(), errno_text());
  }
}

// Writing whole, aligned huge pages lets the page cache keep them as such.
void WeightsWriter::put(std::span<const std::byte> bytes) {
  XXH3_64bits_update(&checksum_->state, bytes.data(), bytes.size());
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), huge_page_bytes - pending_.size()));
    pending_.insert(pending_.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
    if (std::ssize(pending_) == huge_page_bytes) flush();
  }
}

void WeightsWriter::flush() {
  write_at(written_, pending_);
  written_ += std::ssize(pending_);
  pending_.clear();
}

void WeightsWriter::write_at(int64_t position, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file_.get(), bytes.data(), bytes.size(), position);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot write {}: {}", path_.string(), errno_text());
    bytes = bytes.subspan(count);
    position += count;
  }
}

MappedWeights::MappedWeights(const std::filesystem::path& path, std::string_view hash,
                             int64_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail("cannot read {}: {}", path.string(), errno_text());
  const uint64_t checksum = check_file(file.get(), path.string(), hash, bytes);

  pages_ = Pages::reserve(data_offset + bytes);
  if (mmap(pages_.data(), pages_.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) ==
      MAP_FAILED) {
    fail("cannot map {}: {}", path.string(), errno_text());
  }
  // Weights stream through the TLB in every inference. The hint may be declined.
  madvise(pages_.data(), pages_.size(), MADV_HUGEPAGE);
  if (checksum_of(pages_, bytes) != checksum) {
    fail("{} is damaged: its contents have changed since it was written", path.string());
  }
}

std::byte* MappedWeights::data() const { return pages_.data() + data_offset; }

}  // namespace hone
