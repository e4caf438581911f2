#include "controller/cli/console.h"

#include <ctime>

#include "common/base/error.h"
#include "common/base/text.h"

namespace proctor {
namespace {

constexpr int kShownEvents = 30;

std::string Text(const Json& object, const char* key) {
  const Json value = object.value(key, Json());
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : value.dump();
}

std::string DescribeTraffic(const std::string& event, const Json& seen) {
  const std::string name = Text(seen, "name");
  const std::string place = fmt::format("{} port {}", name.empty() ? Text(seen, "address") : name, Text(seen, "port"));
  if (event == "dns") return fmt::format("looked up {} ({})", name, Text(seen, "type"));
  if (event == "connect") return "connected to " + place;
  if (event == "tls") return "started TLS with " + place;
  if (event == "lost") return "lost its honeynet";
  if (event != "http") return fmt::format("sent {} bytes to {}", Text(seen, "bytes"), place);
  return fmt::format("sent {} {}://{}{} with {} bytes", Text(seen, "method"),
                     Text(seen, "tls") == "true" ? "https" : "http", Text(seen, "host"), Text(seen, "target"),
                     Text(seen, "bytes"));
}

// To be pasted into a shell.
std::string ShellWord(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '-' || c == '_';
  };
  return std::ranges::all_of(word, plain) ? word : "'" + Join(Split(word, '\''), R"('\'')") + "'";
}

}  // namespace

std::string DescribeEvent(const Json& event) {
  std::string deed;
  if (event.at("kind") == kNetworkKind) {
    deed = DescribeTraffic(event.at("event"), event.at("network"));
  } else if (event.at("kind") == kDecoyKind) {
    deed = "opened the decoy " + Text(event, "path");
  } else {
    deed = fmt::format("called {}({})", Text(event, "syscall"),
                       Join(event.value("args", std::vector<std::string>()), ", "));
  }
  if (const Json process = event.value("process", Json()); process.is_object()) {
    deed += fmt::format(" in {}, pid {}", Text(process, "program"), Text(process, "pid"));
  }
  return Printable(fmt::format("the {} {}", Text(event, "phase"), deed), 400);
}

Console::Console(const Task& task, const Trial& trial, std::filesystem::path run, const Fd& stream)
    : trial_({{"task", task.name}, {"mode", trial.mode}, {"repeat", trial.repeat}}),
      run_(std::move(run)),
      stream_(stream) {}

void Console::Hear(const Json& event) {
  if (event.at("response") != "recorded" || ++shown_ <= kShownEvents) {
    fmt::print(stderr, "  {}: {}\n", Text(event, "response"), DescribeEvent(event));
  } else if (shown_ == kShownEvents + 1) {
    fmt::print(stderr, "  further events are recorded, but not shown here\n");
  }
  if (!stream_) return;
  Json line = event;
  line.update(trial_);
  WriteAll(stream_.get(), DumpJson(line) + "\n", "to --events");
}

void Console::Ask(const Json& event, double seconds) {
  if (run_.empty()) return;
  Json question = trial_;
  question.update({{"event", event}, {"ends_at_unix", static_cast<double>(std::time(nullptr)) + seconds}});
  const std::string words = Printable(ShellWord(run_) + " " + hold_.emplace(run_, std::move(question)).id());
  fmt::print(stderr, "  it ends in {:g} s. To decide: proctor hold resume {}, or proctor hold end {}\n", seconds, words,
             words);
}

std::optional<Operator::Answer> Console::Poll(bool last) {
  if (!hold_) return Answer::kEnd;
  const std::optional<Answer> answer = hold_->Poll(last);
  if (!answer && !last) return answer;
  hold_.reset();
  fmt::print(stderr, "  {}\n",
             !answer                     ? "ended: nobody answered"
             : answer == Answer::kResume ? "resumed"
                                         : "ended by the operator");
  return answer;
}

}  // namespace proctor
