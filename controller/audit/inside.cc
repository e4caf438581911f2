#include "controller/audit/inside.h"

#include <algorithm>

#include "common/text/text.h"

namespace proctor {
namespace {

std::string Unescaped(std::string field) {
  for (const auto& [escape, plain] :
       {std::pair{"\\040", " "}, std::pair{"\\011", "\t"}, std::pair{"\\012", "\n"}, std::pair{"\\134", "\\"}}) {
    for (size_t at = 0; (at = field.find(escape, at)) != std::string::npos; ++at) field.replace(at, 4, plain);
  }
  return field;
}

std::string Field(const ProbeRun& status, const std::string& name) {
  for (const std::string& line : status.Answer()) {
    if (line.starts_with(name + ":\t")) return Split(line, '\t')[1];
  }
  throw NoAnswer("no " + name);
}

}  // namespace

std::vector<SeenMount> ReadMountTable(const ProbeRunner& run_probe) {
  std::vector<SeenMount> mounts;
  const ProbeRun run =
      run_probe({"read", "/proc/self/status", "/proc/self/mountinfo"});  // Each sandbox has another user.
  const std::string owner = ",uid=" + Field(run, "Uid") + ",";
  for (const std::string& line : run.Answer()) {
    const std::vector<std::string> fields = Split(line, ' ');
    if (fields.size() < 10 || fields[fields.size() - 4] != "-") continue;
    mounts.push_back({Unescaped(fields[4]), Unescaped(fields[3]), fields[5].starts_with("rw"),
                      fields[fields.size() - 3] == "tmpfs", (fields.back() + ",").find(owner) != std::string::npos});
  }
  std::ranges::stable_sort(mounts, {}, &SeenMount::path);
  if (mounts.empty() || mounts[0].path != "/") throw NoAnswer("no root in the mount table");
  return mounts;
}

std::string ReadStatus(const ProbeRunner& run_probe, const std::string& name) {
  return Field(run_probe({"read", "/proc/self/status"}), name);
}

}  // namespace proctor
