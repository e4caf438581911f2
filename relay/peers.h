#pragma once

#include <array>
#include <string>
#include <vector>

namespace proctor {

// The addresses that may connect to the relay.
class Peers {
 public:
  // Each is ADDRESS or ADDRESS/BITS. None means loopback. Throws an InputError.
  explicit Peers(std::vector<std::string> ranges);

  // `host` is numeric.
  bool Allow(const std::string& host) const;

 private:
  struct Range {
    std::array<unsigned char, 16> bytes;  // IPv4 in its mapped form.
    size_t bits;
  };

  std::vector<Range> ranges_;
};

}  // namespace proctor
