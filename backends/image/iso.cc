#include "backends/image/iso.h"

#include <sys/types.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

#define LIBISOFS_WITHOUT_LIBBURN
#include <libisofs/libisofs.h>

#include "common/base/error.h"
#include "common/base/fd.h"
#include "common/host/interrupt.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

constexpr time_t kIsoTime = 1'000'000'000;
constexpr int kBlockBytes = 2048;

void CheckIso(int result, std::string_view object) {
  if (result < 0) Fail("cannot put {} on an ISO: {}", Printable(object), iso_error_to_msg(result));
}

void Normalise(IsoNode* node, mode_t mode) {
  iso_node_set_permissions(node, mode);
  iso_node_set_uid(node, 0);
  iso_node_set_gid(node, 0);
  for (const auto set : {iso_node_set_atime, iso_node_set_ctime, iso_node_set_mtime}) set(node, kIsoTime);
}

class IsoTree {
 public:
  explicit IsoTree(const char* label) {
    CheckIso(iso_image_new(label, &image_), "a label");
    iso_image_set_ignore_aclea(image_, 3);
    dirs_[""] = iso_image_get_root(image_);
    Normalise(ISO_NODE(dirs_[""]), 0555);
  }
  IsoTree(const IsoTree&) = delete;
  IsoTree& operator=(const IsoTree&) = delete;
  ~IsoTree() { iso_image_unref(image_); }

  IsoImage* image() const { return image_; }

  void Add(const std::string& path, const IsoEntry& entry) {
    const size_t name_at = path.rfind('/') + 1;
    const std::string above = path.substr(0, name_at == 0 ? 0 : name_at - 1);
    if (!dirs_.contains(above)) Add(above, {});
    IsoDir* parent = dirs_.at(above);
    const char* name = path.c_str() + name_at;
    if (entry.kind == EntryKind::kDirectory) {
      if (!dirs_.contains(path)) CheckIso(iso_tree_add_new_dir(parent, name, &dirs_[path]), path);
    } else if (entry.kind == EntryKind::kLink) {
      CheckIso(iso_tree_add_new_symlink(parent, name, std::string(entry.data).c_str(), nullptr), path);
    } else if (!entry.file.empty()) {
      CheckIso(iso_tree_add_new_node(image_, parent, name, entry.file.c_str(), nullptr), path);
    } else {
      IsoStream* stream = nullptr;  // It frees the copy, and the file frees it.
      auto* copy = static_cast<unsigned char*>(std::malloc(entry.data.size() + 1));
      if (copy == nullptr) throw std::bad_alloc();
      std::ranges::copy(entry.data, copy);
      CheckIso(iso_memory_stream_new(copy, entry.data.size(), &stream), path);  // NOLINT(clang-analyzer-unix.Malloc)
      CheckIso(iso_tree_add_new_file(parent, name, stream, nullptr), path);
    }
    IsoNode* node = nullptr;
    if (iso_dir_get_node(parent, name, &node) != 1) Fail("cannot put {} on an ISO", Printable(path));
    Normalise(node, entry.kind == EntryKind::kFile ? 0444 : 0555);
  }

 private:
  IsoImage* image_ = nullptr;
  std::map<std::string, IsoDir*> dirs_;
};

std::unique_ptr<IsoWriteOpts, void (*)(IsoWriteOpts*)> IsoOptions() {
  IsoWriteOpts* options = nullptr;
  CheckIso(iso_write_opts_new(&options, 0), "options");
  iso_write_opts_set_iso_level(options, 3);
  iso_write_opts_set_rockridge(options, 1);
  iso_write_opts_set_rrip_version_1_10(options, 1);  // The later one has inode numbers, which vary from run to run.
  iso_write_opts_set_allow_deep_paths(options, 1);
  iso_write_opts_set_allow_longer_paths(options, 1);
  iso_write_opts_set_always_gmt(options, 1);
  std::string no_uuid;
  iso_write_opts_set_pvd_times(options, kIsoTime, kIsoTime, 0, 0, no_uuid.data());
  iso_write_opts_set_tail_blocks(options, 150);  // Linux reads ahead, past the end of a CD.
  return {options, iso_write_opts_free};
}

}  // namespace

std::string WriteIso(const std::map<std::string, IsoEntry>& entries, const char* label, int out) {
  static std::mutex library;
  const std::scoped_lock lock(library);
  static const int started = iso_init_with_flag(/*keep the locale*/ 1);
  CheckIso(started, "anything");
  time_t now = kIsoTime;
  iso_nowtime(&now, /*set*/ 1);

  IsoTree tree(label);
  for (const auto& [path, entry] : entries) tree.Add(path, entry);
  burn_source* made = nullptr;
  CheckIso(iso_image_create_burn_source(tree.image(), IsoOptions().get(), &made), "its files");
  const std::unique_ptr<burn_source, void (*)(burn_source*)> source(made, [](burn_source* done) {
    done->cancel(done);
    done->free_data(done);
    std::free(done);
  });
  Sha256 hash;
  std::vector<unsigned char> buffer(size_t{256} * kBlockBytes);
  for (off_t left = source->get_size(made); left > 0;) {
    ThrowIfInterrupted();
    const int size = static_cast<int>(std::min<off_t>(left, std::ssize(buffer)));
    if (source->read_xt(made, buffer.data(), size) != size) Fail("a file could not be read onto the ISO");
    const std::string_view bytes(reinterpret_cast<const char*>(buffer.data()), static_cast<size_t>(size));
    hash.Add(bytes);
    WriteAll(out, bytes, "the ISO");
    left -= size;
  }
  return hash.Hex();
}

}  // namespace proctor
