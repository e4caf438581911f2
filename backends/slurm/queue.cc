#include "backends/slurm/queue.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "common/base/error.h"
#include "common/base/install.h"
#include "common/text/text.h"

namespace proctor {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxArrayJobs = 1000;
constexpr off_t kLastWordsBytes = 400;

// With --export=NONE Slurm still gives a job the user's login environment, which may well hold a key.
constexpr const char* kJobScript = R"(#!/bin/sh
exec env -i PATH="$PATH" TMPDIR="${TMPDIR:-/tmp}" \
  "$1" node "$2" "$3-$SLURM_ARRAY_TASK_ID" "$SLURMD_NODENAME" "${SLURM_RESTART_COUNT:-0}"
)";

constexpr const char* kSweeperScript = R"(trap '' PIPE; read -r _; folder=$1; shift; "$@"; status=$?
rm -rf -- "$folder"; exit $status)";

// Slurm's commands get what they need to find the cluster and the account. Other variables would change their meaning.
std::vector<std::string> SlurmCommand(const char* name, const std::vector<std::string>& words) {
  const std::optional<fs::path> program = FindProgram(name);
  if (!program) Reject("--executor slurm needs {}, which is not installed", name);
  std::vector<std::string> command = {"env"};
  for (const char* variable : {"PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SBATCH_ACCOUNT",
                               "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION", "SBATCH_TIMELIMIT"}) {
    if (const char* value = std::getenv(variable)) command.push_back(fmt::format("{}={}", variable, value));
  }
  command.push_back(*program);
  command.insert(command.end(), words.begin(), words.end());
  return command;
}

std::string RunSlurm(const std::vector<std::string>& command) {
  std::string printed;
  Process process(command, {});
  if (process.Wait([&](const std::string& text) { printed += text; }) != 0)
    Fail("{}", Printable(Join(Split(TrimRight(process.output_tail()), '\n'), "; "), 1000));
  return printed;
}

size_t LongestArray() {
  std::istringstream settings(RunSlurm(SlurmCommand("scontrol", {"show", "config"})));
  std::string word;
  while (settings >> word && word != "MaxArraySize") {
  }
  size_t size = 0;
  if (!(settings >> word >> size) || size == 0) Reject("--executor slurm needs job arrays, and this cluster has none");
  return std::min(size, kMaxArrayJobs);
}

std::vector<std::string> OurJobs(const fs::path& folder) {
  return {"--name=" + folder.filename().native(), fmt::format("--user={}", ::getuid())};
}

}  // namespace

bool SlurmQueue::Status::IsOver() const {
  constexpr std::array kEnds = {"BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
                                "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT",  "FORGOTTEN"};
  return std::ranges::count(kEnds, state) != 0;
}

SlurmQueue::SlurmQueue(fs::path folder, const MachineSpec& spec, size_t at_once, std::vector<std::string> options)
    : folder_(std::move(folder)),
      spec_(spec),
      at_once_(at_once),
      options_(std::move(options)),
      longest_array_(LongestArray()) {
  std::vector<std::string> sweep = SlurmCommand("scancel", OurJobs(folder_));
  sweep.insert(sweep.begin(), {"sh", "-c", kSweeperScript, "proctor-sweeper", folder_});
  std::error_code shows_below;
  fs::create_directories(folder_.parent_path(), shows_below);
  if (::mkdir(folder_.c_str(), 0700) != 0)
    Reject("{}: cannot make a folder there: {}", folder_.parent_path().native(), std::strerror(errno));
  Pipe lifeline = MakePipe();
  sweeper_.emplace(sweep, Process::Options{.input = lifeline.read.get(), .stop_signal = 0});
  lifeline_ = std::move(lifeline.write);
  WriteAll(Open(folder_ / "job.sh", O_WRONLY | O_CREAT | O_EXCL, 0600).get(), kJobScript, folder_.native());
  try {
    RunSlurm(Sbatch(0, 1, "--test-only"));
  } catch (const std::exception& error) {
    Reject("Slurm refuses the jobs: {}", error.what());
  }
}

SlurmQueue::~SlurmQueue() {
  lifeline_.Close();
  try {
    if (sweeper_.value().Wait() != 0) {
      fmt::print(stderr, "proctor: jobs named {} may be left: {}\n", folder_.filename().native(),
                 Printable(TrimRight(sweeper_->output_tail())));
    }
  } catch (...) {
    // After Ctrl-C it is waited for all the same, but not listened to.
  }
}

// Of two options for one thing, sbatch takes the later.
std::vector<std::string> SlurmQueue::Sbatch(size_t batch, size_t jobs, const char* purpose) const {
  std::vector<std::string> words = {fmt::format("--cpus-per-task={}", spec_.cpus)};
  if (std::ranges::none_of(options_, [](const std::string& option) { return option.starts_with("--mem-per-"); }))
    words.push_back(fmt::format("--mem={}M", spec_.memory_mb));
  words.insert(words.end(), options_.begin(), options_.end());
  words.insert(words.end(),
               {"--nodes=1", "--ntasks=1", purpose, "--export=NONE", "--requeue",
                fmt::format("--array=0-{}%{}", jobs - 1, at_once_), "--job-name=" + folder_.filename().native(),
                "--chdir=" + folder_.native(), "--output=%A_%a.log", folder_ / "job.sh",
                InstallPrefix() / "bin/proctor", folder_, std::to_string(batch)});
  return SlurmCommand("sbatch", words);
}

std::optional<std::string> SlurmQueue::Submit(size_t batch, size_t jobs) const {
  std::string printed;
  try {
    printed = RunSlurm(Sbatch(batch, jobs, "--parsable"));
  } catch (const std::runtime_error& refusal) {
    // As in AssocMaxSubmitJobLimit, QOSMaxSubmitJobPerUserLimit, AssocGrpSubmitJobsLimit and MaxSubmitJobsPerAccount.
    if (std::string_view(refusal.what()).find("SubmitJob") == std::string_view::npos) throw;
    return std::nullopt;
  }
  std::string id = Split(Split(TrimRight(printed), '\n').back(), ';')[0];
  if (id.empty() || id.find_first_not_of("0123456789") != std::string::npos)
    Fail("sbatch gave no job id: {}", Printable(printed, 300));
  return id;
}

std::map<std::string, SlurmQueue::Status> SlurmQueue::List() const {
  std::vector<std::string> words = OurJobs(folder_);
  words.insert(words.end(),
               {"--all", "--array", "--noheader", "--states=all", "--Format=ArrayJobID,ArrayTaskID,State,RestartCnt"});
  std::map<std::string, Status> jobs;
  for (const std::string& line : Split(RunSlurm(SlurmCommand("squeue", words)), '\n')) {
    std::string array;
    std::string index;
    Status status;
    if (std::istringstream(line) >> array >> index >> status.state >> status.restarts)
      jobs[fmt::format("{}_{}", array, index)] = status;
  }
  return jobs;
}

std::string SlurmQueue::LastWords(const std::string& job) const {
  const Fd log(::open((folder_ / (job + ".log")).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!log) return "";
  ::lseek(log.get(), -kLastWordsBytes, SEEK_END);  // A shorter one is read from its start.
  return Printable(Split(TrimRight(ReadUpTo(log.get(), kLastWordsBytes)), '\n').back());
}

}  // namespace proctor
