#include "supervisor/service/files/tree_writer.h"

#include <sys/stat.h>

#include "common/base/error.h"
#include "common/base/syscalls.h"

namespace proctor::supervisor::service {

void TreeWriter::Entry(const std::string& path, EntryKind kind, const std::string& detail) {
  if (written_ != nullptr) written_->insert(path);
  file_.Close();
  if (kind == EntryKind::kDropped) return void(++dropped_);
  const size_t name_at = path.rfind('/') + 1;
  const std::string parent = "./" + path.substr(0, name_at);
  const char* name = path.c_str() + name_at;
  const Fd dir(Check(OpenAt2(root_, parent.c_str(), O_PATH, kBeneathNoLinks), "open the folder of", path));
  if (replaces_files && ::unlinkat(dir.get(), name, 0) != 0 && errno != ENOENT && errno != EISDIR)
    Check(-1, "replace", path);
  if (kind == EntryKind::kDirectory) {
    if (::mkdirat(dir.get(), name, 0755) != 0 && errno != EEXIST) Check(-1, "create", path);  // Trees may be merged.
  } else if (kind == EntryKind::kLink) {
    Check(::symlinkat(detail.c_str(), dir.get(), name), "create", path);
  } else {
    const mode_t mode = kind == EntryKind::kExecutable ? 0755 : 0644;
    file_ = Fd(Check(OpenAt2(dir.get(), name, O_WRONLY | O_CREAT | O_EXCL, kBeneathNoLinks, mode), "create", path));
  }
  Check(::fchownat(dir.get(), name, owner_, owner_, AT_SYMLINK_NOFOLLOW), "set the owner of", path);
}

}  // namespace proctor::supervisor::service
