#include "backends/image/root_image.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "backends/image/file_hash.h"
#include "backends/image/image.h"
#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/base/install.h"
#include "common/host/durable.h"
#include "common/host/process.h"
#include "common/text/encoding.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnImage = "proctor:debian";  // The script makes it.
constexpr size_t kShownBuildLines = 12;
constexpr size_t kMaxBuildRecordBytes = size_t{64} << 20;

std::vector<std::string> BuildScript(const fs::path& out, const char* action) {
  return {InstallPrefix() / "share/proctor/images/build-image", CacheDir() / "layers", out, action};
}

const StandIn* FindStandIn(const std::string& name, const std::vector<StandIn>& stand_ins) {
  const auto found = std::ranges::find_if(
      stand_ins, [&](const StandIn& one) { return ::fnmatch(one.pattern.c_str(), name.c_str(), 0) == 0; });
  return found != stand_ins.end() ? &*found : nullptr;
}

// buildah is told each name that it is to replace, so these are the words that follow FROM or --from=, less the stages.
std::set<std::string> NamedImages(const fs::path& dockerfile) {
  std::string text = ReadUpTo(Open(dockerfile, O_RDONLY).get(), kMaxBuildRecordBytes);
  std::ranges::replace_if(
      text, [](char c) { return c == '\t' || c == '\r'; }, ' ');
  std::set<std::string> names;
  std::set<std::string> stages = {"scratch"};
  for (const std::string& line : Split(StripBom(text), '\n')) {
    std::vector<std::string> words = Split(line, ' ');
    for (const std::string& word : words) {
      if (word.starts_with("--from=") && word.find_first_not_of("0123456789", 7) != std::string::npos)
        names.insert(word.substr(7));
    }
    std::erase_if(words, [](const std::string& word) { return word.empty() || word.starts_with("--"); });
    if (words.size() < 2 || LowerCase(words[0]) != "from") continue;
    names.insert(words[1]);
    if (words.size() > 3) stages.insert(words[3]);
  }
  std::erase_if(names, [&](const std::string& name) { return stages.contains(name); });
  return names;
}

struct BuildOrder {
  RootImage image;  // Its name and its stand-ins.
  const char* action = "pull";
  std::vector<std::string> arguments = {};
  std::string key = {};  // Of all that it is made from.
};

BuildOrder PlanBuild(const ImageSource& source, const std::vector<StandIn>& stand_ins) {
  BuildOrder order;
  const StandIn* whole = source.reference.empty() ? nullptr : FindStandIn(source.reference, stand_ins);
  if (source.dockerfile.empty() || (!source.reference.empty() && (whole != nullptr || stand_ins.empty()))) {
    order.image.name = source.reference;
    if (whole != nullptr) order.image.stand_ins[source.reference] = whole->reference;
    order.arguments = {whole != nullptr ? whole->reference : source.reference};
    order.key = DumpJson({order.image.name, order.arguments});
    return order;
  }
  order.image.name = "Dockerfile";
  order.action = "build";
  order.arguments = {fmt::format("{:.0f}", std::max(source.timeout_sec, 1.0))};
  for (const std::string& name : NamedImages(source.dockerfile)) {
    const StandIn* stand_in = FindStandIn(name, stand_ins);
    if (stand_in != nullptr)
      order.arguments.push_back(name + "=" + (order.image.stand_ins[name] = stand_in->reference));
    if (stand_in == nullptr && name == kOwnImage) order.arguments.push_back(fmt::format("{0}={0}", kOwnImage));
  }
  order.arguments.emplace_back("--");
  for (const auto& [name, value] : source.arguments)
    order.arguments.push_back(fmt::format("--build-arg={}={}", name, value));
  if (!source.target.empty()) order.arguments.push_back("--target=" + source.target);
  order.arguments.insert(order.arguments.end(),
                         {"--file", fs::absolute(source.dockerfile), fs::absolute(source.context)});
  order.key = DumpJson({HashOfFolder(source.context), HashOfFile(source.dockerfile), order.image.stand_ins,
                        source.arguments, source.target});
  return order;
}

void RunBuild(const BuildOrder& order, const fs::path& draft) {
  std::vector<std::string> argv = BuildScript(draft, order.action);
  argv.insert(argv.end(), order.arguments.begin(), order.arguments.end());
  const double started = Now();
  std::string pending;
  std::string step = "the start";
  Process process(argv, {.inherit_environment = true});
  const int status = process.Wait([&](const std::string& text) {
    std::vector<std::string> lines = Split(pending + text, '\n');
    pending = lines.back().substr(0, 1000);
    lines.pop_back();
    for (const std::string& line : lines) {
      if (!line.starts_with("STEP") && !(line.starts_with('[') && line.find("] STEP ") != std::string::npos)) continue;
      step = Printable(line, 100);
      fmt::print(stderr, "  [{:3.0f} s] {}\n", Now() - started, step);
    }
  });
  if (status == 0) return;
  const std::vector<std::string> lines = Split(TrimRight(process.output_tail()), '\n');
  for (size_t i = lines.size() - std::min(lines.size(), kShownBuildLines); i < lines.size(); ++i)
    fmt::print(stderr, "  | {}\n", Printable(TrimRight(lines[i]), 300));
  Reject("the image failed at {}", step);
}

RootImage Pack(const BuildOrder& order, const fs::path& draft) {
  RunBuild(order, draft);
  RootImage image = order.image;
  const Json facts = ParseJsonObject(ReadRegular(draft / "config.json", kMaxBuildRecordBytes));
  if (facts.at("Docker").value("architecture", "amd64") != "amd64") Reject("the image is not for x86-64");
  image.config = facts["Docker"].value("config", Json::object());
  for (const std::string& name : Split(ReadRegular(draft / "modules.txt", kMaxBuildRecordBytes), '\n'))
    image.modules.insert(name.substr(0, name.find('.')));
  image.sha256 = Sha256HexOfFile(Open(draft / "root.erofs", O_RDONLY).get());
  if (IsWhole(image)) return image;  // A run may be using it.
  Flush(draft / "root.erofs");
  fs::create_directories(RootImagesDir());
  fs::rename(draft / "root.erofs", image.File());
  if (!IsWhole(image)) Fail("{} changed as it was written", image.File().native());
  return image;
}

}  // namespace

fs::path RootImagesDir() { return CacheDir() / "roots"; }

fs::path RootImage::File() const { return RootImagesDir() / sha256; }

std::string RootImage::Text(const char* key) const {
  return config.contains(key) && config[key].is_string() ? config[key] : "";
}

std::vector<std::string> RootImage::Words(const char* key) const {
  return config.contains(key) && config[key].is_array() ? config[key].get<std::vector<std::string>>()
                                                        : std::vector<std::string>();
}

std::map<std::string, std::string> RootImage::Variables() const {
  std::map<std::string, std::string> variables;
  for (const std::string& line : Words("Env")) {
    const size_t equals = line.find('=');
    if (equals != 0 && equals != std::string::npos) variables[line.substr(0, equals)] = line.substr(equals + 1);
  }
  return variables;
}

bool IsWhole(const RootImage& image) { return HashOfFile(image.File()) == image.sha256; }

RootImage EnsureRootImage(const ImageSource& source, const std::vector<StandIn>& stand_ins, bool refresh) {
  const BuildOrder order = PlanBuild(source, stand_ins);
  const fs::path record = CacheDir() / "built" / (Sha256Hex(order.key) + ".json");
  const Fd lock = LockCache();
  if (!refresh && fs::exists(record)) {
    auto image = ParseJsonObject(ReadRegular(record, kMaxBuildRecordBytes)).get<RootImage>();
    if (IsWhole(image)) return image;
  }
  if (const auto obstacles = ImageBuildObstacles(); !obstacles.empty()) Fail("{}", Join(obstacles, "; "));
  const fs::path draft = NewDraft();
  try {
    RootImage image = Pack(order, draft);
    fs::remove_all(draft);
    fs::create_directories(record.parent_path());
    ReplaceFile(record, DumpJson(image));
    return image;
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

void ForgetBaseImages() {
  if (fs::exists(CacheDir() / "layers")) RunProgram(BuildScript("-", "forget"), {.inherit_environment = true});
}

std::vector<std::string> ImageBuildObstacles() {
  std::vector<std::string> obstacles = MissingPrograms(
      {{"buildah", "buildah"}, {"mkfs.erofs", "erofs-utils"}, {"unshare", "util-linux"}, {"newuidmap", "uidmap"}});
  if (const std::string problem = SubordinateIdProblem(); !problem.empty()) obstacles.push_back(problem);
  return obstacles;
}

}  // namespace proctor
