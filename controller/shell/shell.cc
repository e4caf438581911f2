#include "controller/shell/shell.h"

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/host/interrupt.h"
#include "common/text/text.h"
#include "controller/evidence/describe.h"
#include "controller/shell/user_terminal.h"
#include "controller/trials/transfer.h"

namespace proctor {
namespace {

constexpr const char* kShellExec = "shell";
constexpr char kLeaveKey = '\x1d';  // Ctrl-], three times in a row.
constexpr int kLeavePresses = 3;
constexpr size_t kMaxTypedAheadBytes = size_t{1} << 20;  // So that the key to leave is seen behind unread input.
constexpr int kShownRecordedEvents = 30;

// As `proctord exec` has them.
constexpr int kShellTimedOut = 124;
constexpr int kShellCannotExecute = 126;
constexpr int kShellNotFound = 127;
constexpr int kShellOutOfMemory = 137;
constexpr int kShellHalted = 159;

std::string ErrorText(const Message& error) { return Printable(error.fields.at("message").get<std::string>(), 1000); }

// Returns what `sandbox.create` needs to mount it.
Json PutFolder(Session& session, size_t index, const ViewFolder& folder, const Limits& limits) {
  const std::string volume = fmt::format("folder-{}", index);
  const Folder size = Measure(folder.files, folder.path);
  session.BeginStage("making room for " + folder.path, kStageSlackSec);
  const int64_t bytes = size.bytes + (folder.writable ? limits.storage_mb << 20 : 0);
  const int64_t files = size.entries + (folder.writable ? limits.files : 0);
  session.Call("volume.create",
               {{"volume", volume}, {"bytes", std::max<int64_t>(bytes, 1)}, {"files", std::max<int64_t>(files, 1)}});
  session.Request("volume.put", {{"id", volume}, {"volume", volume}, {"stream", InputStream(index)}});
  SendTree(session, index, folder.files, folder.path.c_str());
  std::optional<Message> answer;
  while (!(answer = session.Take())) session.Pump();
  if (answer->type == "error") Fail("cannot copy {} in: {}", folder.path, ErrorText(*answer));
  if (answer->type != "result") Fail("the guest sent '{}' out of turn", Printable(answer->type, 40));
  return {{"volume", volume}, {"path", folder.path}, {"writable", folder.writable}};
}

// It has the agent's name whatever its role, because that is the sandbox whose holds an EventHandler answers.
Json PrepareSandbox(Session& session, const SandboxView& view) {
  Limits limits = view.policy.limits;
  limits.wall_sec = limits.cpu_sec = kMaxSeconds;
  Json volumes = Json::array();
  for (size_t i = 0; i < view.folders.size(); ++i) volumes.push_back(PutFolder(session, i, view.folders[i], limits));
  return {{"sandbox", kAgentSandbox},
          {"policy", view.policy.text},
          {"limits", limits},
          {"volumes", std::move(volumes)},
          {"binds", view.binds},
          {"directory", kWorkspaceDir},
          {"environment", view.environment},
          {"runner", view.role == "runner"}};
}

// Every Debian has these descriptions. Any other terminal is taken for an xterm, as far as the filter lets it be one.
std::string TerminalType() {
  constexpr std::array<std::string_view, 8> kKnown = {"dumb", "linux", "screen", "screen-256color",
                                                      "tmux", "vt100", "xterm",  "tmux-256color"};
  const char* own = std::getenv("TERM");
  return own != nullptr && std::ranges::count(kKnown, own) != 0 ? own : "xterm-256color";
}

// Carries one command's streams, and answers its sandbox's tripwires, until the sandbox has ended.
class Shell final : public Operator {
 public:
  Shell(Session& session, const SandboxView& view)
      : session_(session), view_(view), handler_(session, *this, view.policy.hold_sec, events_) {}

  // The sandbox runs just this command, as a trial's does.
  void StartWithPipes(Json sandbox, const std::vector<std::string>& argv) {
    sandbox.update({{"id", kShellExec}, {"argv", argv}, {"stdin", io_.id()}});
    sandbox.update({{"stdout", out_.emplace(session_.streams(), "out", kBulkWindowBytes).id()},
                    {"stderr", err_.emplace(session_.streams(), "err").id()}});
    session_.Request("sandbox.create", std::move(sandbox));
  }

  // Only a command that joins a sandbox can be given a terminal.
  void StartOnTerminal(Json sandbox, const std::vector<std::string>& argv) {
    sandbox.update({{"joinable", true}, {"terminals", true}});
    session_.Call("sandbox.create", std::move(sandbox));
    raw_.emplace();
    size_ = CurrentTerminalSize();
    session_.Request("exec", {{"id", kShellExec},
                              {"exec", kShellExec},
                              {"sandbox", kAgentSandbox},
                              {"argv", argv},
                              {"environment", {{"TERM", TerminalType()}, {"PS1", view_.role + R"(:\w\$ )"}}},
                              {"terminal", {{"stream", io_.id()}, {"rows", size_.rows}, {"columns", size_.columns}}}});
  }

  int Run() {
    for (;;) {
      while (std::optional<Message> message = session_.Take()) Handle(*message);
      ShowOutput();
      if (refusal_) return *refusal_;
      if (outcome_ && (raw_ ? exited_.has_value() : out_.value().ended() && err_.value().ended())) return Status();
      handler_.Decide();
      Resize();
      session_.Pump(SendInput());
    }
  }

  void Hear(const Json& event) override {
    const std::string response = event.at("response");
    if (response == "held") return Say("held, and resumed at once: " + DescribeEvent(event));
    if (response != "recorded" || ++recorded_ <= kShownRecordedEvents)
      return Say(response + ": " + DescribeEvent(event));
    if (recorded_ == kShownRecordedEvents + 1) Say("further recorded events are not shown");
  }

  std::optional<Answer> Poll(bool /*last*/) override { return Answer::kResume; }

 private:
  void Handle(Message& message) {
    ShowOutput();  // It came first.
    if (message.type == "tripped") {
      message.fields["phase"] = view_.role;
      handler_.Handle(message);
    } else if (message.type == "error") {
      const Json& code = message.fields.at("code");
      if (code != kNotFoundCode && code != kCannotExecuteCode) Fail("{}", ErrorText(message));
      Say(ErrorText(message));
      refusal_ = code == kNotFoundCode ? kShellNotFound : kShellCannotExecute;
    } else if (message.type == "exited") {
      // What it left behind ends with it. A tripwire may still have something to say.
      const Json& fields = message.fields;
      exited_ = Outcome{.end = fields.at("end"),
                        .exit_code = fields.at("exit_code"),
                        .signal = fields.at("signal"),
                        .violations = {}};
      session_.Request("sandbox.destroy", {{"sandbox", kAgentSandbox}});
    } else if (message.type == "ended") {
      outcome_ = ReadOutcome(message.fields.at("outcome"));
    } else if (message.type != "result") {
      Fail("the guest sent '{}' while the shell ran", Printable(message.type, 40));
    }
  }

  void ShowOutput() {
    const auto show = [](Stream& stream, UserOutput& to) {
      to.Write(stream.received());
      stream.Consume(stream.received().size());
    };
    show(out_ ? *out_ : io_, stdout_);
    if (err_) show(*err_, stderr_);
  }

  void Resize() {
    if (!raw_ || CurrentTerminalSize() == size_) return;
    size_ = CurrentTerminalSize();
    session_.Request("resize", {{"exec", kShellExec}, {"rows", size_.rows}, {"columns", size_.columns}});
  }

  // Returns what to wait for.
  std::vector<pollfd> SendInput() {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    const auto wants_more = [&] { return !input_ended_ && unsent_.size() < (raw_ ? kMaxTypedAheadBytes : 1); };
    if (wants_more() && WaitFor({&input, 1}, 0)) ReadInput();
    std::string_view rest = unsent_;
    io_.Send(rest);
    unsent_.erase(0, unsent_.size() - rest.size());
    return wants_more() ? std::vector{input} : std::vector<pollfd>();
  }

  void ReadInput() {
    std::array<char, kChunkBytes> buffer;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (raw_ && count <= 0) throw Interrupted{SIGHUP};
    // nohup leaves us an input that cannot be read.
    input_ended_ = count == 0 || (count < 0 && errno == EBADF);
    if (input_ended_) return io_.End();
    const std::string_view bytes(buffer.data(), static_cast<size_t>(Check(count, "read standard input")));
    unsent_ += bytes;
    for (const char key : raw_ ? bytes : std::string_view()) {
      leave_presses_ = key == kLeaveKey ? leave_presses_ + 1 : 0;
      if (leave_presses_ == kLeavePresses) throw Interrupted{SIGHUP};
    }
  }

  void Say(const std::string& words) {
    const char* newline = raw_ && ::isatty(STDERR_FILENO) != 0 ? "\r\n" : "\n";
    stdout_.EndLine(newline);
    stderr_.EndLine(newline);
    stderr_.Write(fmt::format("proctor: {}{}", words, newline));
  }

  int Status() {
    const Outcome& outcome = exited_ && outcome_.value().end == "stopped" ? *exited_ : outcome_.value();
    if (outcome.end == "exited") return (outcome.signal != 0 ? 128 + outcome.signal : outcome.exit_code) & 0xFF;
    if (outcome.end == "violation") {
      Say("a tripwire halted the sandbox; a trial would score 0");
      return kShellHalted;
    }
    if (outcome.end == "oom") {
      Say(fmt::format("the sandbox ran out of memory, of which it has {} MiB", view_.policy.limits.memory_mb));
      return kShellOutOfMemory;
    }
    if (outcome.end != "timeout" && outcome.end != "cpu") Fail("the guest stopped the sandbox unasked");
    Say("the sandbox ran out of time");
    return kShellTimedOut;
  }

  Session& session_;
  const SandboxView& view_;
  EventRecords events_;
  EventHandler handler_;
  int recorded_ = 0;

  // In this order, the terminal's modes are undone before its unread input is discarded.
  std::optional<RawTerminal> raw_;
  UserOutput stdout_{STDOUT_FILENO};
  UserOutput stderr_{STDERR_FILENO};
  TerminalSize size_;

  Stream io_{session_.streams(), "io"};  // The terminal, or else standard input alone.
  std::optional<Stream> out_;
  std::optional<Stream> err_;
  std::string unsent_;
  bool input_ended_ = false;
  int leave_presses_ = 0;

  std::optional<int> refusal_;
  std::optional<Outcome> exited_;   // The command's, if it joined.
  std::optional<Outcome> outcome_;  // The sandbox's.
};

}  // namespace

int RunShell(Session& session, const SandboxView& view, const std::vector<std::string>& argv, bool on_terminal) {
  Json sandbox = PrepareSandbox(session, view);
  session.BeginStage("starting the shell", kStageSlackSec);
  Shell shell(session, view);
  on_terminal ? shell.StartOnTerminal(std::move(sandbox), argv) : shell.StartWithPipes(std::move(sandbox), argv);
  session.BeginStage("running the shell", kMaxSeconds + kStageSlackSec);
  return shell.Run();
}

}  // namespace proctor
