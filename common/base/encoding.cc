#include "common/base/encoding.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <climits>
#include <memory>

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

std::string Hex(std::string_view bytes) {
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

std::string Sha256Hex(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (SHA256(Bytes(bytes), bytes.size(), Output(digest)) == nullptr) Fail("SHA-256 is not available");
  return Hex(digest);
}

std::string Sha256HexOfFile(int fd) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool good = state && EVP_DigestInit(state.get(), EVP_sha256()) == 1;
  for (std::string chunk; good && !(chunk = ReadUpTo(fd, size_t{1} << 20)).empty();) {
    good = EVP_DigestUpdate(state.get(), chunk.data(), chunk.size()) == 1;
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (!good || EVP_DigestFinal(state.get(), Output(digest), nullptr) != 1) Fail("SHA-256 is not available");
  return Hex(digest);
}

std::string RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  if (RAND_bytes(Output(random), Length(random)) != 1) Fail("no random numbers are available");
  return Hex(random);
}

}  // namespace proctor
