#include "common/base/encoding.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <climits>

#include "common/base/error.h"

namespace proctor {
namespace {

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* Output(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

int Length(std::string_view text) {
  if (text.size() > INT_MAX / 2) Fail("{} bytes are too many for base64", text.size());
  return static_cast<int>(text.size());
}

}  // namespace

std::string Base64Encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(static_cast<size_t>(EVP_EncodeBlock(Output(text), Bytes(bytes), Length(bytes))));
  return text;
}

std::optional<std::string> Base64Decode(std::string_view text) {
  if (text.empty()) return "";
  // OpenSSL skips white space at either end, takes '=' anywhere and decodes padding as zeros.
  const size_t padding = text.size() - std::min(text.find('='), text.size());
  if (text.size() % 4 != 0 || padding > 2 || (padding == 2 && text.back() != '=')) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(Output(bytes), Bytes(text), Length(text)) != static_cast<int>(bytes.size())) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string Sha256Hex(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(Bytes(bytes), bytes.size(), digest.data()) == nullptr) Fail("SHA-256 is not available");
  std::string hex;
  for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

}  // namespace proctor
