#pragma once

#include "common/wire/protocol.h"
#include "common/wire/stream.h"
#include "supervisor/service/context.h"
#include "supervisor/service/files/copy_out.h"
#include "supervisor/service/files/image_files.h"

namespace proctor::supervisor::service {

// One of root's volumes. At most one sandbox writes to it at a time, and it is read only while that one cannot.
class Volume {
 public:
  enum class Writer { kNone, kRunning, kPaused };

  // With an image, `room` is for the changes to it, and those are what is read.
  Volume(Context& context, Folder room, const std::string& image_name = "", const Volume* ids_of = nullptr);
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;
  ~Volume();

  ObjectId id() const { return id_; }
  std::string path() const { return VolumePath(id_); }
  bool is_being_read() const { return reading_.use_count() > 1; }

  // Of all that is in it, and all that is put there later.
  Job SetOwner(uid_t owner);
  // A tree, as in tree_stream.h.
  Job Put(Stream& stream, PathSet* written = nullptr);
  Job Get(Stream& stream, const Selection& selection);
  Job CopyFrom(Volume& source, const Selection& selection, int64_t* dropped = nullptr);

  // These are for a volume with an image. protocol.h describes them.
  Job Place(std::string folder, Stream& stream);
  Job SendChanges(Stream& stream, const Selection& selection);
  Job Apply(Stream& paths, Volume* source);

  const Folder size;
  Writer writer = Writer::kNone;
  std::optional<ImageFiles> image;

 private:
  Job Receive(Stream& stream, TreeWriter& files);
  // For as long as the result lives, no writer can go on.
  std::shared_ptr<bool> BeginReading() const;
  Job Read(const Selection& selection, TreeSink& sink, std::function<bool()> sink_has_room);
  void ReadFromIso(const std::string& path, const OnData& on_data);

  Context& context_;
  ObjectId id_;
  Fd root_;
  uid_t owner_ = ::getuid();
  std::shared_ptr<bool> reading_ = std::make_shared<bool>();  // Each reader has a copy, also until it is cancelled.
};

// A new root for one sandbox with these limits. Null if the request names no image.
std::shared_ptr<Volume> MakeRoot(Context& context, const RootRequest& request, const Limits& limits);

// `folder`, with this much room to spare.
inline Folder RoomFor(const Folder& folder, int64_t spare_bytes, int64_t spare_files = 0) {
  return {folder.path, folder.bytes + spare_bytes, folder.entries + spare_files};
}

}  // namespace proctor::supervisor::service
