// proctor prepare, proctor image list and proctor image prune
#include "controller/containers/prepare.h"

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/host/table.h"
#include "common/text/text.h"
#include "controller/cli/commands.h"
#include "controller/containers/preparations.h"
#include "controller/tasks/container_source.h"

namespace proctor {
namespace {

std::string MegabytesText(uintmax_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20)); }

// Sets the line's "status", and whatever else is known.
void PrepareOne(const std::filesystem::path& dir, const Options& options, const RunPolicies& policies,
                std::optional<Backend>& backend, Json& line) {
  line["status"] = "refused";
  const bool is_task = !containers::IsFileOrImage(dir);
  const Task task =
      is_task ? LoadTask(dir, policies, options.values) : containers::LoadSource(dir, policies, options.values);
  line["status"] = options.dry_run ? "loads" : "needs nothing";
  if (options.dry_run || task.image_sources.empty()) return;
  const containers::PrepareOptions asked{options.stand_ins, options.hosts, task.HasVerifier() ? options.verifier : "",
                                         options.time_scale, options.refresh};
  line["status"] = "failed";
  std::optional<containers::Prepared> prepared = containers::FindPreparation(task);
  const bool cached = is_task && prepared && containers::Suffices(*prepared, asked);
  if (!cached) {
    fmt::print(stderr, "{}: preparing\n", Printable(task.name));
    if (!backend) backend.emplace(options.backend);
    prepared = containers::Prepare(task, *backend, asked);
    containers::SavePreparation(task, *prepared);
  }
  const containers::Prepared& found = prepared.value();
  line.update({{"status", !found.problem.empty() ? "unsound"
                          : cached               ? "cached"
                                                 : "prepared"},
               {"downloads", found.downloads.size()}});
  if (task.HasVerifier()) line["verifier"] = found.view;
  if (!found.problem.empty()) line["problem"] = found.problem;
}

}  // namespace

int PrepareCommand(const Options& options) {
  const RunPolicies policies(options.policy, options.runner_policy, options.trust_task_policy);
  std::optional<Backend> backend;
  std::vector<Row> rows = {{"TASK", "VERIFIER", "DOWNLOADS", "RESULT"}};
  int status = 0;
  std::vector<std::string> folders = options.tasks;
  std::erase_if(folders, containers::IsFileOrImage);
  std::vector<std::filesystem::path> sources = FindTasks(folders);
  std::ranges::copy_if(options.tasks, std::back_inserter(sources), containers::IsFileOrImage);
  for (const std::filesystem::path& dir : sources) {
    ThrowIfInterrupted();
    Json line = {{"task", containers::IsFileOrImage(dir) ? Printable(dir.native()) : TaskName(dir)},
                 {"verifier", nullptr},
                 {"downloads", 0},
                 {"problem", nullptr}};
    try {
      PrepareOne(dir, options, policies, backend, line);
      if (!line["problem"].is_null()) status = std::max(status, kExitProblemFound);
    } catch (const std::exception& error) {
      line["problem"] = Printable(error.what(), 1000);
      status = std::max(status, dynamic_cast<const InputError*>(&error) != nullptr ? kExitBadInput : kExitFault);
    }
    if (options.json) PrintResult(DumpJson(line) + "\n");
    rows.push_back({line["task"], line["verifier"].is_null() ? "-" : line["verifier"], line["downloads"].dump(),
                    line["status"].get<std::string>() +
                        (line["problem"].is_null() ? "" : ": " + line["problem"].get<std::string>())});
  }
  if (!options.json) PrintResult(FormatTable(rows));
  return status;
}

int ImageListCommand(const Options& options) {
  std::vector<Row> rows = {{"IMAGE", "SIZE", "LAST USED", "TASKS"}};
  for (const containers::CachedImage& image : containers::ListCachedImages()) {
    const Json days = image.tasks.empty() ? Json() : Json(image.idle_days);
    if (options.json)
      PrintResult(
          DumpJson({{"sha256", image.sha256}, {"bytes", image.bytes}, {"idle_days", days}, {"tasks", image.tasks}}) +
          "\n");
    rows.push_back({image.sha256.substr(0, 12), MegabytesText(image.bytes),
                    days.is_null() ? "-"
                    : days == 0    ? "today"
                                   : days.dump() + " days ago",
                    Printable(Join({image.tasks.begin(), image.tasks.end()}, ", "), 100)});
  }
  if (!options.json) PrintResult(FormatTable(rows));
  return 0;
}

int ImagePruneCommand(const Options& options) {
  const uintmax_t freed = containers::PruneCache(options.prune_days);
  PrintResult(options.json ? DumpJson({{"bytes", freed}}) + "\n"
                           : fmt::format("Removed {} of images and downloads\n", MegabytesText(freed)));
  return 0;
}

}  // namespace proctor
