#pragma once

#include <openssl/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

// Ed25519 keys, in the PEM files that `openssl genpkey` and `openssl pkey -pubout` write.
namespace proctor {

inline constexpr size_t kSignatureBytes = 64;

class PublicKey {
 public:
  // Throws an InputError.
  static PublicKey Load(const std::filesystem::path& file);

  bool Verifies(std::string_view message, std::string_view signature) const;
  // The SHA-256 of its DER form.
  std::string Fingerprint() const;
  std::string Pem() const;

 protected:
  explicit PublicKey(std::shared_ptr<EVP_PKEY> key) : key_(std::move(key)) {}

  std::shared_ptr<EVP_PKEY> key_;
};

class SigningKey : public PublicKey {
 public:
  // Throws an InputError, also if others can read the file.
  static SigningKey Load(const std::filesystem::path& file);
  static SigningKey Generate();

  std::string Sign(std::string_view message) const;
  // Also writes FILE.pub. False, with nothing written, if `file` exists.
  bool Save(const std::filesystem::path& file) const;

 private:
  using PublicKey::PublicKey;
};

// The user's own key, which need not exist yet.
std::filesystem::path OwnKeyFile();
// Makes it on first use, and says so.
SigningKey OwnSigningKey();

}  // namespace proctor
