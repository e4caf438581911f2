#include "controller/signing/keys.h"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdlib>

#include "common/base/error.h"
#include "common/config/node.h"
#include "common/host/durable.h"
#include "common/host/openssl.h"
#include "common/host/user_folder.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

// Otherwise OpenSSL would ask on the terminal, in the middle of a batch job.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::shared_ptr<EVP_PKEY> ReadKey(const fs::path& file, bool secret) {
  const std::string text = ReadConfigFile(file);
  const auto input = Own(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  std::shared_ptr<EVP_PKEY> key(
      (secret ? PEM_read_bio_PrivateKey : PEM_read_bio_PUBKEY)(input.get(), nullptr, NoPassphrase, nullptr),
      EVP_PKEY_free);
  if (!key || EVP_PKEY_get_id(key.get()) != EVP_PKEY_ED25519 ||
      (!secret && text.find("PRIVATE KEY") != std::string::npos)) {
    Reject("{}: not an {} in PEM; `proctor keygen` makes one", file.native(),
           secret ? "unencrypted Ed25519 private key" : "Ed25519 public key");
  }
  return key;
}

}  // namespace

PublicKey PublicKey::Load(const fs::path& file) { return PublicKey(ReadKey(file, /*secret=*/false)); }

bool PublicKey::Verifies(std::string_view message, std::string_view signature) const {
  const auto context = Own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1) Fail("Ed25519 is not available");
  return EVP_DigestVerify(context.get(), Unsigned(signature), signature.size(), Unsigned(message), message.size()) == 1;
}

std::string PublicKey::Fingerprint() const {
  return Sha256Hex(Written([&](BIO* out) { return i2d_PUBKEY_bio(out, key_.get()); }));
}

std::string PublicKey::Pem() const {
  return Written([&](BIO* out) { return PEM_write_bio_PUBKEY(out, key_.get()); });
}

SigningKey SigningKey::Load(const fs::path& file) {
  rlimit core{};
  Check(::getrlimit(RLIMIT_CORE, &core), "read the limit on core dumps");
  core.rlim_cur = 0;
  Check(::setrlimit(RLIMIT_CORE, &core), "turn off core dumps");
  SigningKey key(ReadKey(file, /*secret=*/true));
  const auto mode = static_cast<unsigned>(fs::status(file).permissions());
  if ((mode & 077) != 0)
    Reject("{}: others can read or change it (mode {:o}); run chmod 600 on it", file.native(), mode);
  return key;
}

SigningKey SigningKey::Generate() {
  return SigningKey(Own(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free));
}

std::string SigningKey::Sign(std::string_view message) const {
  std::string signature(kSignatureBytes, '\0');
  size_t size = signature.size();
  const auto context = Own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size, Unsigned(message),
                     message.size()) != 1) {
    Fail("cannot sign");
  }
  return signature;
}

bool SigningKey::Save(const fs::path& file) const {
  const auto write = [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key_.get(), nullptr, nullptr, 0, nullptr, nullptr);
  };
  if (!CreateFile(file, Written(write), 0600)) return false;
  ReplaceFile(file.native() + ".pub", Pem());
  return true;
}

fs::path OwnKeyFile() { return ConfigFolder() / "signing-key"; }

SigningKey OwnSigningKey() {
  const fs::path file = OwnKeyFile();
  try {
    if (!fs::exists(file)) {
      fs::create_directories(file.parent_path());
      if (SigningKey::Generate().Save(file)) {
        fmt::print(stderr, "proctor: made your signing key, {0}. Others verify your runs with {0}.pub\n",
                   Printable(file.native()));
      }
    }
  } catch (const std::system_error& error) {
    Reject("{}: cannot make your signing key: {}; pass --signing-key, or set XDG_CONFIG_HOME", file.native(),
           error.code().message());
  }
  return SigningKey::Load(file);
}

}  // namespace proctor
