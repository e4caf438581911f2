#pragma once

#include <string>

#include "common/base/record.h"
#include "common/wire/remote_runner.h"

namespace proctor {

// The records at the start of `bytes`, written anew, when those arrive in pieces of that size. "!" follows a refusal.
inline std::string RereadRunnerRecords(std::string_view bytes, size_t piece_bytes = SIZE_MAX) {
  std::string reread;
  std::string arrived;
  try {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(piece_bytes, bytes.size()))) {
      arrived += bytes.substr(0, piece_bytes);
      std::string_view rest = arrived;
      while (const std::optional<RunnerRecord> record = TakeRunnerRecord(rest)) AppendRunnerRecord(reread, *record);
      arrived = std::string(rest);
    }
  } catch (const MalformedRecord&) {
    reread += "!";
  }
  return reread;
}

}  // namespace proctor
