#include "controller/evidence/head_checkpoint.h"

#include <fcntl.h>

#include "common/base/error.h"
#include "common/host/user_folder.h"
#include "common/text/encoding.h"

namespace proctor {
namespace {

constexpr size_t kHashDigits = 64;

}  // namespace

std::string HeadCheckpoint::Problem() {
  const std::string probe = "probe-" + RandomHex(8);
  std::string problem;
  try {
    HeadCheckpoint(probe).Note(std::string(kHashDigits, '0'));
  } catch (const std::system_error& error) {
    problem = fmt::format("nothing can be kept in {}: {}", File(probe).parent_path().native(), error.code().message());
  }
  ::unlink(File(probe).c_str());
  return problem;
}

HeadCheckpoint::HeadCheckpoint(const std::string& run_id) : path_(File(run_id)) {
  std::filesystem::create_directories(path_.parent_path());
  file_ = Open(path_, O_WRONLY | O_CREAT, 0600);
}

// Not flushed: one that lags behind is still in the ledger.
void HeadCheckpoint::Note(const std::string& hash) const {
  Check(::lseek(file_.get(), 0, SEEK_SET), "rewind", path_.native());
  WriteAll(file_.get(), hash, path_.native());
}

std::filesystem::path HeadCheckpoint::File(const std::string& run_id) { return StateFolder() / "heads" / run_id; }

std::string HeadCheckpoint::Latest(const std::string& run_id) try {
  return ReadUpTo(Open(File(run_id), O_RDONLY).get(), kHashDigits);
} catch (const std::system_error& error) {
  if (error.code() == std::errc::no_such_file_or_directory) return "";
  Reject("cannot resume: {}: {}, so a cut ledger would go unnoticed", File(run_id).native(), error.code().message());
}

}  // namespace proctor
