#include "scorer/test_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/spawn.h"
#include "scorer/checks.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCopyDir = "/tmp/task/tests";
constexpr const char* kScratchDir = "/tmp/scratch";  // As in proctor_bridge/side.py.
constexpr const char* kJobFile = "/tmp/job.json";

// The last runner may have had the disk filled, or a pytest.ini written.
void RemoveNewFiles() {
  std::vector<fs::path> fresh = {kScratchDir};
  std::error_code stubborn;
  for (fs::recursive_directory_iterator item(kCopyDir, stubborn), end; item != end; item.increment(stubborn)) {
    if (fs::exists(fs::symlink_status(kSandboxTestsDir / item->path().lexically_relative(kCopyDir), stubborn)))
      continue;
    fresh.push_back(item->path());
    item.disable_recursion_pending();
  }
  for (const fs::path& path : fresh) fs::remove_all(path, stubborn);
  fs::create_directory(kScratchDir);
}

}  // namespace

void CopyTests() {
  fs::create_directories(kCopyDir);
  fs::copy(kSandboxTestsDir, kCopyDir, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::remove_all(fs::path(kCopyDir) / kCollectionsDir);
  ::setenv("TMPDIR", kScratchDir, 1);
}

TestProcess::TestProcess(const char* script, const ScorerPlan& plan, const Json& job) : runner_(kRunProgram) {
  RemoveNewFiles();
  Json fields = plan;
  fields.update(job);
  WriteAll(Open(kJobFile, O_WRONLY | O_CREAT | O_TRUNC, 0600).get(), DumpJson(fields), kJobFile);

  Pipe reports = MakePipe();
  Pipe prints = MakePipe();
  pid_ = Spawn({.argv = {"python3", "-Bsu", fmt::format("{}/scorer/{}", kSandboxHelpersDir, script), kJobFile},
                .search = true,
                .environment = environ,
                .fds = {STDIN_FILENO, prints.write.get(), prints.write.get(), runner_.in.get(), runner_.out.get(),
                        reports.write.get()},
                .directory = kCopyDir,
                .prepare = [] { return ::setpgid(0, 0) == 0; }});
  reports_ = std::move(reports.read);
  prints_ = std::move(prints.read);
  SetNonBlocking(prints_);
  runner_.in.Close();
  runner_.out.Close();
}

TestProcess::~TestProcess() {
  ::kill(-pid_, SIGKILL);
  runner_.Stop();  // While the test process dies.
  ::waitpid(pid_, nullptr, 0);
}

std::optional<Json> TestProcess::NextReport(double seconds) {
  const Deadline deadline(seconds);
  allowed_sec_ = seconds;
  waited_sec_ = 0;
  timed_out_ = false;
  while (received_.find('\n') == std::string::npos) {
    timed_out_ = reports_ && deadline.Passed();
    if (!reports_ || timed_out_) return std::nullopt;
    std::array<pollfd, 3> fds = {
        {{reports_.get(), POLLIN, 0}, {prints_.get(), POLLIN, 0}, {runner_.err.get(), POLLIN, 0}}};
    Check(::poll(fds.data(), fds.size(), deadline.Milliseconds()), "wait for the test");
    if (fds[0].revents != 0) ReadInto(reports_, received_);
    ReadTail(prints_, printed_);
    ReadTail(runner_.err, runner_.log);
    waited_sec_ = deadline.ElapsedSec();
  }
  const size_t end = received_.find('\n');
  Json report = ParseJsonObject(std::string_view(received_).substr(0, end));
  received_.erase(0, end + 1);
  return report;
}

Verdict TestProcess::VerdictOf(const std::optional<Json>& report) {
  Verdict verdict = report       ? report->at("verdict").get<Verdict>()
                    : timed_out_ ? OutOfTime(allowed_sec_)
                                 : Failure("the test ended early, or ran out of memory");
  verdict.seconds = waited_sec_;
  if (verdict.reason == "the runner ended without answering") {
    runner_.Linger();
    verdict.reason = "the runner " + runner_.DescribeEnd();
    verdict.timed_out = runner_.RanOutOfCpuTime();
  }
  if (verdict.log.empty()) verdict.log = runner_.log + printed_;
  verdict.log.erase(0, verdict.log.size() - std::min(verdict.log.size(), kMaxDetailBytes));
  return verdict;
}

}  // namespace proctor
