#include "supervisor/service/files/volume.h"

#include <chrono>

#include "common/base/error.h"
#include "common/base/strings.h"
#include "common/base/syscalls.h"
#include "supervisor/service/files/list_changes.h"
#include "supervisor/service/files/listing.h"

namespace proctor::supervisor::service {
namespace {

// So that many small things share a message. Returns whether fewer than `bytes` are left.
bool SendUnlessBelow(size_t bytes, std::string& pending, Stream& stream) {
  std::string_view unsent = pending;
  if (unsent.size() >= bytes) stream.Send(unsent);
  pending.erase(0, pending.size() - unsent.size());
  return pending.size() < bytes;
}

}  // namespace

Volume::Volume(Context& context, Folder room, const std::string& image_name, const Volume* ids_of)
    : size(std::move(room)), context_(context), id_(context.root.NewId()) {
  const VolumeSpec spec{id_, std::max(size.bytes, kPageBytes), size.entries + 1, image_name,
                        ids_of != nullptr ? ids_of->id_ : 0};
  FlatRecord made = context.root.Call(Request::kCreateVolume, spec);
  if (!image_name.empty()) {
    image = {std::move(made.fds.at(0)), std::move(made.fds.at(1)), std::move(made.fds.at(2)),
             DecodeRecord<uid_t>(made.bytes),
             std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) - 1};
  }
  root_ = image ? Duplicate(image->upper.get()) : std::move(made.fds.at(0));
}

std::shared_ptr<Volume> MakeRoot(Context& context, const RootRequest& request, const Limits& limits) {
  if (request.name.empty()) return nullptr;
  return std::make_shared<Volume>(context, Folder{"", limits.storage_mb << 20, limits.files}, request.name);
}

// Ours closes first, so that it is root that frees the files.
Volume::~Volume() {
  root_.Close();
  image.reset();
  context_.root.Release(Request::kDestroyVolume, id_);
}

Job Volume::SetOwner(uid_t owner) {
  if (std::exchange(owner_, owner) != owner) co_await ChangeOwner(root_.get(), owner);
}

Job Volume::Put(Stream& stream, PathSet* written) {
  TreeWriter files(root_.get(), owner_, written);
  co_await Receive(stream, files);
}

Job Volume::Place(std::string folder, Stream& stream) {
  const Fd top = image.value().MakeFolder(folder);
  TreeWriter files(top.get(), image.value().first_id);
  files.replaces_files = true;
  co_await Receive(stream, files);
}

Job Volume::Receive(Stream& stream, TreeWriter& files) {
  TreeDecoder decoder(files, std::bind_front(&Volume::ReadFromIso, this));
  do {
    co_await Until([&] { return !stream.received().empty() || stream.ended(); });
    decoder.Add(stream.received());
    stream.Consume(stream.received().size());
  } while (!stream.ended());
  if (!decoder.done()) Fail("a tree was cut short");
}

void Volume::ReadFromIso(const std::string& path, const OnData& on_data) {
  const Fd file(
      Check(OpenAt2(context_.data_iso.get(), path.c_str(), O_RDONLY, kBeneathNoLinks), "open the data ISO's", path));
  for (std::string chunk; !(chunk = ReadUpTo(file.get(), kChunkBytes)).empty();) {
    on_data(chunk);
    context_.root.KeepAlive();
  }
}

std::shared_ptr<bool> Volume::BeginReading() const {
  if (writer == Writer::kRunning)
    throw RequestError(kWrongStateCode, "a sandbox can write to the volume; pause or destroy it first");
  return reading_;
}

Job Volume::Read(const Selection& selection, TreeSink& sink, std::function<bool()> sink_has_room) {
  const std::shared_ptr<bool> reading = BeginReading();
  co_await CopyOut(root_.get(), selection, sink, std::move(sink_has_room));
}

Job Volume::Get(Stream& stream, const Selection& selection) {
  std::string pending;
  const std::function<bool()> has_room = [&] { return SendUnlessBelow(kChunkBytes, pending, stream); };
  TreeEncoder encoder([&](std::string_view bytes) { pending += bytes; });
  co_await Read(selection, encoder, has_room);
  encoder.End();
  co_await Until([&] { return SendUnlessBelow(1, pending, stream); });
  stream.End();
}

Job Volume::SendChanges(Stream& stream, const Selection& selection) {
  const std::shared_ptr<bool> reading = BeginReading();
  std::string pending;
  const std::function<Job(const FileChange&)> send = [&](const FileChange& change) {
    AppendRecord(pending, change);
    return Until([&] { return SendUnlessBelow(kChunkBytes, pending, stream); });
  };
  co_await ListChanges(image.value(), selection, send);
  co_await Until([&] { return SendUnlessBelow(1, pending, stream); });
  stream.End();
}

Job Volume::Apply(Stream& paths, Volume* source) {
  const std::shared_ptr<bool> writing = BeginReading();
  const std::shared_ptr<bool> reading = source != nullptr ? source->BeginReading() : nullptr;
  const ImageFiles& from = source != nullptr ? source->image.value() : image.value();
  const Fd& layer = source != nullptr ? from.upper : from.lower;
  ImageFiles::FirstNames first_names;
  for (size_t steps = 1;; ++steps) {
    co_await Until([&] { return paths.ended() || paths.received().find('\0') != std::string_view::npos; });
    if (paths.received().empty()) co_return;
    const std::string path(paths.received().substr(0, paths.received().find('\0')));
    if (!IsPlainRelativePath(path) || path.size() == paths.received().size()) Fail("a path is malformed");
    paths.Consume(path.size() + 1);
    co_await image.value().Copy(from, layer, path, first_names);
    if (steps % kStepsInARow == 0) co_await Yield();
  }
}

// Through the same distrustful walk as a submission, which also strips the last owner's modes and all times.
Job Volume::CopyFrom(Volume& source, const Selection& selection, int64_t* dropped) {
  TreeWriter files(root_.get(), owner_);
  co_await source.Read(selection, files, nullptr);
  if (dropped != nullptr) *dropped += files.dropped();
}

}  // namespace proctor::supervisor::service
