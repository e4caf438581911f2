#pragma once

#include <openssl/bio.h>

#include <memory>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace proctor {

// For an object that is null only for want of memory.
template <typename T, typename Free>
std::shared_ptr<T> Own(T* object, Free free) {
  if (object == nullptr) Fail("OpenSSL failed");
  return {object, free};
}

inline const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// What `write` puts into the BIO that it is given.
template <typename Write>
std::string Written(Write write) {
  const auto memory = Own(BIO_new(BIO_s_mem()), BIO_free);
  if (write(memory.get()) <= 0) Fail("OpenSSL failed");
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<size_t>(size)};
}

}  // namespace proctor
