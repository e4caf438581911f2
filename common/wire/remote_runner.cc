#include "common/wire/remote_runner.h"

#include "common/base/record.h"

namespace proctor {

void AppendRunnerRecord(std::string& bytes, const RunnerRecord& record) {
  bytes += EncodeRecord(record.type, record.bytes);
}

std::optional<RunnerRecord> TakeRunnerRecord(std::string_view& bytes) {
  std::string_view rest = bytes;
  if (rest.size() < sizeof(RunnerRecord::Type) + sizeof(uint32_t)) return std::nullopt;
  const auto type = TakeRecord<RunnerRecord::Type>(rest);
  const auto size = TakeRecord<uint32_t>(rest);
  if (type > RunnerRecord::Type::kHalted || size > kMaxRunnerRecordBytes) throw MalformedRecord();
  if (rest.size() < size) return std::nullopt;
  bytes = rest.substr(size);
  return RunnerRecord{type, std::string(rest.substr(0, size))};
}

}  // namespace proctor
