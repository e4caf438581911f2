#include "controller/tasks/container_source.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/host/real_path.h"
#include "common/text/encoding.h"
#include "controller/tasks/container_files.h"

namespace proctor::containers {
namespace {

constexpr std::string_view kImagePrefix = "image:";

// Not of the files' contents: a framework writes its logs beside them, even between `prepare` and a session.
std::string HashOfSources(const Task& task) {
  Json sources;
  for (const auto& [name, source] : task.image_sources)
    sources[name] = {source.reference, source.dockerfile, source.context, source.arguments, source.target};
  return Sha256Hex(DumpJson(sources));
}

}  // namespace

bool IsFileOrImage(const std::string& source) {
  std::error_code absent;
  return source.starts_with(kImagePrefix) || std::filesystem::is_regular_file(source, absent);
}

Task LoadSource(const std::string& source, const RunPolicies& policies, const VariableMap& values) {
  if (!IsFileOrImage(source)) {
    if (!std::filesystem::exists(source)) Reject("{}: there is no such file or folder; an image is image:NAME", source);
    Task task = LoadTask(source, policies, values);
    if (!task.container) Reject("{}: it is no Harbor, Terminal-Bench or SWE-bench task", source);
    return task;
  }
  Task task = EmptyTask(policies);
  task.dir = task.name = source;
  BeginContainerTask(task);
  if (source.starts_with(kImagePrefix)) {
    if (source == kImagePrefix) Reject("image: needs an image's name after it");
    task.image_sources[kMainImage].reference = source.substr(kImagePrefix.size());
  } else if (source.ends_with(".yaml") || source.ends_with(".yml") || source.ends_with(".json")) {
    ReadOwnCompose(source, values, task);
  } else {
    const std::filesystem::path file = std::filesystem::absolute(source);
    task.image_sources[kMainImage] = {.dockerfile = RealPath(file), .context = RealPath(file.parent_path())};
  }
  FitPoliciesToContainers(task);
  task.container.value().sha256 = HashOfSources(task);
  return task;
}

void UseSeparateVerifier(const std::string& step_name, Task& task) {
  Definition& definition = task.container.value();
  const auto step = std::ranges::find_if(
      definition.steps, [&](const Step& one) { return one.separate && (step_name.empty() || one.name == step_name); });
  if (step == definition.steps.end()) Reject("{}: it has no such separate verifier", task.dir.native());
  Host host = step->separate.value();
  host.command = Words{"sleep", "infinity"};
  definition = {.sha256 = definition.sha256, .hosts = {std::move(host)}, .offline = step->verifier.offline};
}

}  // namespace proctor::containers
