#include "controller/evidence/witness.h"

#include <fcntl.h>

#include <tuple>

#include "controller/seal/user_folder.h"

namespace proctor {

Witness::Witness(const std::string& run_id) {
  std::error_code read_only;
  std::filesystem::create_directories(File(run_id).parent_path(), read_only);
  file_ = Fd(::open(File(run_id).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

// Not flushed: one that lags behind is still in the ledger.
void Witness::Note(const std::string& hash) const {
  if (file_) std::ignore = ::pwrite(file_.get(), hash.data(), hash.size(), 0);
}

std::filesystem::path Witness::File(const std::string& run_id) { return StateFolder() / "heads" / run_id; }

std::string Witness::Latest(const std::string& run_id) {
  const Fd file(::open(File(run_id).c_str(), O_RDONLY | O_CLOEXEC));
  return file ? ReadUpTo(file.get(), 64) : "";
}

}  // namespace proctor
