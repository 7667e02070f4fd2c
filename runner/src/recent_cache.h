#pragma once
#include <algorithm>
#include <cstdint>
#include <list>
#include <string>
#include <utility>

namespace hone {

/// Holds a few large values within a budget of bytes, and forgets the least recently used first.
template <class Value>
class RecentCache {
 public:
  explicit RecentCache(int64_t budget) : budget_(budget) {}

  Value* find(const std::string& key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &found->value;
  }

  /// Forgets until `bytes` more would fit, or nothing is left.
  void make_room(int64_t bytes) {
    while (!entries_.empty() && used_ + bytes > budget_) {
      used_ -= entries_.back().bytes;
      entries_.pop_back();
    }
  }

  /// A value that exceeds the whole budget is kept too, alone.
  Value& insert(std::string key, Value value, int64_t bytes) {
    make_room(bytes);
    used_ += bytes;
    entries_.push_front({std::move(key), std::move(value), bytes});
    return entries_.front().value;
  }

 private:
  struct Entry {
    std::string key;
    Value value;
    int64_t bytes;
  };

  int64_t budget_;
  int64_t used_ = 0;
  std::list<Entry> entries_;
};

}  // namespace hone
