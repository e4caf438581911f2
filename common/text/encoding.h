#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace proctor {

std::string Base64Encode(std::string_view bytes);
// Accepts only the padded form, with no white space.
std::optional<std::string> Base64Decode(std::string_view text);

class Sha256 {
 public:
  Sha256();
  Sha256(const Sha256&) = delete;
  Sha256& operator=(const Sha256&) = delete;
  ~Sha256();

  void Add(std::string_view bytes);
  std::string Hex() const;

 private:
  std::unique_ptr<SHA256state_st> state_;
};

std::string Sha256Hex(std::string_view bytes);
// Of all that `fd` has left to read.
std::string Sha256HexOfFile(int fd);

// From the system's generator, so fit for secrets.
std::string RandomHex(size_t bytes);

}  // namespace proctor
