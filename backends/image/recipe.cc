#include "backends/image/recipe.h"

#include <fcntl.h>

#include "backends/image/cache.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/process.h"
#include "common/host/tree.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

std::string HashOf(const fs::path& path) {
  std::vector<Dropped> special;
  if (fs::is_directory(path)) return Digest(LoadTree(path, special));
  return Sha256Hex(path.filename().native() + '\0' + Sha256HexOfFile(Open(path, O_RDONLY).get()));
}

void Make(const fs::path& dir, const char* script, const std::vector<std::string>& arguments) {
  const fs::path draft = NewDraft();
  std::vector<std::string> argv = {RecipeDir() / script, draft};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const double started = Now();
  std::string pending;
  std::vector<std::string> errors;
  Process process(argv, {.inherit_environment = true, .stop_signal = SIGTERM});
  const int status = process.Wait([&](const std::string& text) {
    std::vector<std::string> lines = Split(pending + text, '\n');
    pending = lines.back();
    lines.pop_back();
    for (const std::string& line : lines) {
      if (line.starts_with("E: ")) errors.push_back(line.substr(3));
      if (!line.starts_with("I: ") || !line.ends_with("...")) continue;
      fmt::print(stderr, "  [{:3.0f} s] {}\n", Now() - started, Printable(line.substr(3), 100));
    }
  });
  if (status != 0) {
    fs::remove_all(draft);
    if (!errors.empty() && (errors[0].starts_with("Unable to locate package") || errors[0].ends_with("candidate"))) {
      Reject("the guest image: {}", errors[0]);
    }
    Fail("building the guest image failed in {}: {}", script,
         errors.empty() ? process.output_tail() : Join(errors, "; "));
  }
  CommitDraft(draft, dir);
}

}  // namespace

fs::path RecipeDir() { return InstallPrefix() / "share/proctor/guest"; }

fs::path CacheEntry(std::string_view kind, const std::vector<fs::path>& inputs, std::string settings) {
  for (const fs::path& input : inputs) settings += HashOf(input);
  return CacheDir() / fmt::format("{}-{}", kind, Sha256Hex(settings).substr(0, kCacheKeyDigits));
}

void EnsureEntry(const fs::path& entry, const char* script, const std::vector<std::string>& arguments, bool anew,
                 const std::string& announcement) {
  if (anew || !fs::exists(entry)) {
    const Fd lock = LockCache();
    if (anew || !fs::exists(entry)) {
      if (!announcement.empty()) fmt::print(stderr, "proctor: {}\n", Printable(announcement));
      Make(entry, script, arguments);
    }
  }
  MarkUsed(entry);
}

std::vector<fs::path> LayerInputs(std::vector<fs::path> programs) {
  programs.insert(programs.end(), {RecipeDir(), InstallPrefix() / "bin/proctord", HelpersDir(), PoliciesDir(),
                                   RelayDataDir(), InstallPrefix() / "share/proctor/report"});
  return programs;
}

std::vector<fs::path> GuestCommands() {
  return {InstallPrefix() / "bin/proctor", InstallPrefix() / "bin/proctor-call"};
}

}  // namespace proctor
