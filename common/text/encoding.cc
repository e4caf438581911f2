#include "common/text/encoding.h"

// The plain SHA-256 calls, unlike EVP's, load no provider and read no configuration file.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <climits>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace proctor {
namespace {

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* Output(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

int Length(std::string_view text) {
  if (text.size() > INT_MAX / 2) Fail("{} bytes are too many for base64", text.size());
  return static_cast<int>(text.size());
}

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) hex += {kDigits[static_cast<size_t>(byte >> 4 & 15)], kDigits[byte & 15]};
  return hex;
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

Sha256::Sha256() : state_(std::make_unique<SHA256_CTX>()) { SHA256_Init(state_.get()); }

Sha256::~Sha256() = default;

void Sha256::Add(std::string_view bytes) { SHA256_Update(state_.get(), bytes.data(), bytes.size()); }

std::string Sha256::Hex() const {
  SHA256_CTX copy = *state_;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_Final(Output(digest), &copy);
  return ToHex(digest);
}

std::string Sha256Hex(std::string_view bytes) {
  Sha256 hash;
  hash.Add(bytes);
  return hash.Hex();
}

std::string Sha256HexOfFile(int fd) {
  Sha256 hash;
  std::array<char, 65536> buffer;
  for (std::string_view chunk; !(chunk = ReadSome(fd, buffer).value()).empty();) hash.Add(chunk);
  return hash.Hex();
}

std::string RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  // From the kernel: OpenSSL's generator would bring all of that library into the static programs.
  constexpr size_t kMostAtOnce = 256;
  for (size_t at = 0; at < bytes; at += kMostAtOnce) {
    Check(::getentropy(&random[at], std::min(bytes - at, kMostAtOnce)), "get random numbers");
  }
  return ToHex(random);
}

}  // namespace proctor
