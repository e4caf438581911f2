#include "common/base/strings.h"
#include "common/wire/changes.h"
#include "supervisor/service/session/operations.h"

namespace proctor::supervisor::service {
namespace {

constexpr int64_t kMaxVolumeBytes = int64_t{1} << 40;
constexpr int64_t kMaxVolumeFiles = int64_t{1} << 24;

// Whatever goes wrong with the files is the request's failure, and not the session's, unless a disk is at fault.
Job OnFiles(Job work) {
  try {
    co_await work;
  } catch (const RequestError&) {
    throw;
  } catch (const std::system_error& error) {
    const int number = error.code().value();
    if (number == EIO || number == EUCLEAN) throw;
    throw RequestError(number == ENOSPC   ? kLimitCode
                       : number == EEXIST ? kExistsCode
                       : number == ENOENT ? kNotFoundCode
                                          : kInvalidCode,
                       error.what());
  } catch (const std::runtime_error& error) {
    throw RequestError(kInvalidCode, error.what());
  }
}

// By default, as much as the volume can hold. Holes and hard links count in full.
Selection ReadSelection(const Node& arguments, const Volume& source) {
  const Node* bytes = arguments.Find("bytes");
  const Node* files = arguments.Find("files");
  Selection selection{{bytes != nullptr ? bytes->Integer(0, kMaxVolumeBytes) : source.size.bytes,
                       files != nullptr ? files->Integer(0, kMaxVolumeFiles) : source.size.entries}};
  if (const Node* paths = arguments.Find("paths")) {
    selection.paths = paths->Strings();
    if (!std::ranges::all_of(*selection.paths, IsPlainRelativePath))
      paths->Reject("each of 'paths' must be relative, with no empty, '.' or '..' part");
  }
  return selection;
}

Job PutFrom(Session& session, const Node& arguments, StreamPointer stream) {
  const std::shared_ptr<Volume> volume = Find(session.volumes, arguments.Get("volume"), "volume");
  co_await OnFiles(volume->Put(*stream));
}

Job GetInto(Session& session, const Node& arguments, StreamPointer stream) {
  const std::shared_ptr<Volume> volume = Find(session.volumes, arguments.Get("volume"), "volume");
  const Selection selection = ReadSelection(arguments, *volume);
  co_await OnFiles(volume->Get(*stream, selection));
}

Job PlaceFrom(Session& session, const Node& arguments, StreamPointer stream) {
  const std::shared_ptr<Volume> volume = FindImageVolume(session, arguments.Get("volume"));
  const std::string path = arguments.Get("path").String() == "/" ? "/" : ReadAbsolutePath(arguments.Get("path"));
  if (ReadFlag(arguments, "fresh")) co_await volume->image.value().MakeFreshFolder(path);
  if (stream) co_await volume->Place(path, *stream);
  volume->image.value().MakeFolder(path);
}

Job ChangesInto(Session& session, const Node& arguments, StreamPointer stream) {
  const std::shared_ptr<Volume> volume = FindImageVolume(session, arguments.Get("volume"));
  Selection selection = ReadSelection(arguments, *volume);
  selection.budget.entries = kMaxChanges;
  selection.hashes = ReadFlag(arguments, "hashes");
  co_await volume->SendChanges(*stream, selection);
}

Job ApplyFrom(Session& session, const Node& arguments, StreamPointer stream) {
  const std::shared_ptr<Volume> volume = FindImageVolume(session, arguments.Get("volume"));
  std::shared_ptr<Volume> source;
  if (const Node* name = arguments.Find("source")) source = FindImageVolume(session, *name);
  co_await volume->Apply(*stream, source.get());
}

}  // namespace

std::shared_ptr<Volume> FindImageVolume(Session& session, const Node& name) {
  std::shared_ptr<Volume> volume = Find(session.volumes, name, "volume");
  if (!volume->image) name.Reject("the volume has no image");
  return volume;
}

Job PlaceInVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "path", "stream", "fresh"});
  const Node* stream = arguments.Find("stream");
  return OnFiles(PlaceFrom(session, arguments,
                           stream != nullptr ? session.OpenStream(ReadName(*stream), kBulkWindowBytes) : nullptr));
}

Job ListVolumeChanges(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "stream", "paths", "hashes"});
  return OnFiles(ChangesInto(session, arguments, session.OpenStream(ReadName(arguments.Get("stream")))));
}

Job ApplyToVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "stream", "source"});
  return OnFiles(ApplyFrom(session, arguments, session.OpenStream(ReadName(arguments.Get("stream")))));
}

Job CreateVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "bytes", "files", "image", "ids_of"});
  const std::string& name = ReadName(arguments.Get("volume"));
  // As the kernel rounds it, or what fits the volume would be over the default budget of a copy.
  const int64_t pages = (arguments.Get("bytes").Integer(1, kMaxVolumeBytes) + kPageBytes - 1) / kPageBytes;
  const Folder size{"", pages * kPageBytes, arguments.Get("files").Integer(1, kMaxVolumeFiles)};
  if (session.volumes.contains(name)) throw RequestError(kExistsCode, fmt::format("the volume '{}' exists", name));
  if (session.volumes.size() >= kMaxVolumes)
    throw RequestError(kLimitCode, fmt::format("a session has at most {} volumes", kMaxVolumes));
  session.fresh = false;
  const Node* image = arguments.Find("image");
  const Node* sibling = arguments.Find("ids_of");
  const Volume* ids_of = sibling != nullptr ? FindImageVolume(session, *sibling).get() : nullptr;
  session.volumes.emplace(
      name, std::make_shared<Volume>(session.context, size, image != nullptr ? image->String() : "", ids_of));
  co_return;
}

Job PutVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "stream"});
  return PutFrom(session, arguments, session.OpenStream(ReadName(arguments.Get("stream")), kBulkWindowBytes));
}

Job GetVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume", "stream", "paths", "bytes", "files"});
  return GetInto(session, arguments, session.OpenStream(ReadName(arguments.Get("stream"))));
}

Job CopyVolume(Session& session, const Node& arguments, Json& result) {
  arguments.AllowKeys({"volume", "sources", "paths", "bytes", "files"});
  const std::shared_ptr<Volume> volume = Find(session.volumes, arguments.Get("volume"), "volume");
  int64_t dropped = 0;
  for (const Node& name : arguments.Get("sources").Items()) {
    const std::shared_ptr<Volume> source = Find(session.volumes, name, "volume");
    if (source == volume) name.Reject("a volume cannot be copied into itself");
    const Selection selection = ReadSelection(arguments, *source);
    co_await OnFiles(volume->CopyFrom(*source, selection, &dropped));
  }
  result["dropped"] = dropped;
}

Job DestroyVolume(Session& session, const Node& arguments, Json& /*result*/) {
  arguments.AllowKeys({"volume"});
  const Node& name = arguments.Get("volume");
  // Besides the table, and the pointer that we have just been given.
  if (Find(session.volumes, name, "volume").use_count() > 2)
    throw RequestError(kWrongStateCode, "a sandbox or a request still uses the volume");
  session.volumes.erase(name.String());
  co_return;
}

}  // namespace proctor::supervisor::service
