#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "common/text/json.h"

namespace proctor {

// A name server to which every name exists. Each gets a documentation address of its own, until those run out and are
// used again, so that a connection can be traced back to a name.
class Names {
 public:
  explicit Names(bool has_ipv6) : has_ipv6_(has_ipv6) {}

  // Reports the query, with what `detail` says already. Empty, with nothing reported, if `query` is none.
  std::string Answer(std::string_view query, Json detail);
  // The name that was last given `address`, or null.
  Json NameOf(const std::string& address);

 private:
  std::string AddressFor(const std::string& name, bool ipv6);

  bool has_ipv6_;
  std::mutex mutex_;
  unsigned next_ = 0;
  std::map<std::string, std::string> names_;  // By address.
};

}  // namespace proctor
