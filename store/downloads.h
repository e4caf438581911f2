#pragma once

#include <filesystem>

#include "common/base/fd.h"
#include "common/wire/store.h"

namespace proctor {

inline constexpr const char* kPypiJson = "application/vnd.pypi.simple.v1+json";

struct Wanted {
  std::string scheme;
  std::string host;
  std::string target;
  std::string accept = {};

  std::string Url() const { return scheme + "://" + host + target; }
};

// A trial's log, which every connection's process reads and adds to, and the files that it names.
class Downloads {
 public:
  explicit Downloads(const StoreSettings& settings);

  // What the log says of it. If that is nothing, it is fetched where that is allowed, and the outcome is logged.
  Download Get(const Wanted& wanted);
  Download Refuse(const Wanted& wanted, const std::string& reason);
  std::filesystem::path FileOf(const Download& download) const;

 private:
  using Key = std::pair<std::string, std::string>;

  Download FindOrAdd(const Wanted& wanted, const std::string& refusal);
  void ReadNewLines();
  void Fetch(const std::string& url, Download& download) const;

  const StoreSettings& settings_;
  Fd log_;
  std::map<Key, Download> known_;
  size_t added_ = 0;
  int64_t fetched_bytes_ = 0;
};

}  // namespace proctor
