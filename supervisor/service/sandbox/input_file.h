#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include "common/base/error.h"
#include "common/base/fd.h"

// A runner's standard input, where the scorer's own file cannot be passed on.
namespace proctor::supervisor::service {

inline Fd CreateInputFile() {
  return Fd(Check(::memfd_create("stdin", MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file for the input"));
}

// Once it has been written. Its descriptor is writable, so before Linux 6.7 F_SEAL_WRITE would forbid a shared mapping
// even for reading. Nobody has mapped it yet, so this seal is as strong.
inline void SealInputFile(const Fd& file) {
  Check(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE),
        "seal the input");
  Check(::lseek(file.get(), 0, SEEK_SET), "rewind the input");
}

}  // namespace proctor::supervisor::service
