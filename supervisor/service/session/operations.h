#pragma once

#include "common/base/error.h"
#include "supervisor/service/session/session.h"

// The session protocol's requests, each an Operation, and what reading their arguments has in common.
namespace proctor::supervisor::service {

Job CreateVolume(Session& session, const Node& arguments, Json& result);
Job PutVolume(Session& session, const Node& arguments, Json& result);
Job GetVolume(Session& session, const Node& arguments, Json& result);
Job CopyVolume(Session& session, const Node& arguments, Json& result);
Job PlaceInVolume(Session& session, const Node& arguments, Json& result);
Job ListVolumeChanges(Session& session, const Node& arguments, Json& result);
Job ApplyToVolume(Session& session, const Node& arguments, Json& result);
Job DestroyVolume(Session& session, const Node& arguments, Json& result);

Job CreateSandbox(Session& session, const Node& arguments, Json& result);
Job ListenInSandbox(Session& session, const Node& arguments, Json& result);
Job ConnectSandbox(Session& session, const Node& arguments, Json& result);
Job PauseSandbox(Session& session, const Node& arguments, Json& result);
Job ResumeSandbox(Session& session, const Node& arguments, Json& result);
Job StopSandbox(Session& session, const Node& arguments, Json& result);
Job DestroySandbox(Session& session, const Node& arguments, Json& result);

Job StartExec(Session& session, const Node& arguments, Json& result);
Job KillExec(Session& session, const Node& arguments, Json& result);
Job ResizeExec(Session& session, const Node& arguments, Json& result);

const std::string& ReadName(const Node& node);
bool ReadFlag(const Node& table, const char* key);
const std::string& ReadAbsolutePath(const Node& node);
std::vector<std::string> ReadArgv(const Node& node);
Variables ReadEnvironment(const Node& arguments);

template <typename Object>
std::shared_ptr<Object> Find(const std::map<std::string, std::shared_ptr<Object>>& objects, const Node& name,
                             const char* kind) {
  const auto found = objects.find(ReadName(name));
  if (found == objects.end())
    throw RequestError(kNotFoundCode, fmt::format("there is no {} '{}'", kind, name.String()));
  return found->second;
}

std::shared_ptr<Volume> FindImageVolume(Session& session, const Node& name);

// One that has started, and not ended.
std::shared_ptr<NamedSandbox> FindRunningSandbox(Session& session, const Node& arguments);

// Those of a command. Any may be null, and for a terminal the first two are the same.
struct CommandStreams {
  StreamPointer in;
  StreamPointer out;
  StreamPointer err;
};
CommandStreams OpenCommandStreams(Session& session, const Node& arguments);

// Runs a command in a joinable sandbox, with the arguments of "exec". It finishes once the command has started.
Job Join(Session& session, std::string name, std::shared_ptr<Sandbox> sandbox, const Node& arguments,
         CommandStreams streams);

// Throws a RequestError if the command or the sandbox's state was the cause. Otherwise a guard failed, which is a
// fault.
[[noreturn]] void ThrowLaunchFailure(const RootError& error);

}  // namespace proctor::supervisor::service
