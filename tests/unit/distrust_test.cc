// The host against a guest that lies. The guests here are stand-ins: a real proctord never sends these things.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include <csignal>
#include <deque>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "controller/trials/submission.h"
#include "host-shim/qemu/machine.h"
#include "host-shim/session.h"

namespace proctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <typename Action>
void ExpectFault(Action action, const char* cause) {
  EXPECT_THAT(action, ThrowsMessage<std::exception>(HasSubstr(cause)));
}

Message Entry(const std::string& path, EntryKind kind, const std::string& detail = "") {
  return {"entry", {{"kind", static_cast<int>(kind)}}, path + '\0' + detail};
}

Tree Collect(std::deque<Message> messages) {
  messages.push_back({"end", Json::object(),
                      Sha256Hex(std::string("1 2 a\0"
                                            "123456",
                                            12))});
  TreeCollector collector(/*bytes=*/10, /*entries=*/2);
  DecodeTree(
      [&] {
        Message next = messages.front();
        messages.pop_front();
        return next;
      },
      collector);
  return collector.tree;
}

TEST(Distrust, AGuestsTreeIsValidated) {
  const Message file = Entry("a", EntryKind::kFile);
  const Message data = {"data", Json::object(), "123456"};
  EXPECT_EQ(Collect({file, data}).at("a").data, "123456");
  for (const char* path : {"../x", "/etc/passwd", "a/../../x", "", "a//b"}) {
    ExpectFault([&] { Collect({Entry(path, EntryKind::kFile)}); }, "malformed entry");
  }
  ExpectFault([&] { Collect({Entry("l", EntryKind::kLink, "."), Entry("l/x", EntryKind::kFile)}); }, "malformed tree");
  ExpectFault([&] { Collect({file, file}); }, "malformed tree");
  ExpectFault([&] { Collect({file}); }, "damaged on its way");
  ExpectFault([&] { Collect({file, {"from-medium", Json::object(), "x"}}); }, "unexpected message");
  ExpectFault([&] { Collect({data}); }, "unexpected message");
  ExpectFault([&] { Collect({file, data, data}); }, "too many bytes");
  ExpectFault([&] { Collect(std::deque<Message>(4, Entry("x", EntryKind::kDropped))); }, "too many files");
}

TreeEntry File(const char* text) { return {EntryKind::kFile, text}; }
TreeEntry LinkTo(const char* target) { return {EntryKind::kLink, target}; }

TEST(Distrust, TheHostAppliesWritableItself) {
  Task task;
  task.workspace = {{"mine", File("old")}, {"fixed", File("old")}, {"gone", File("old")}};
  const Tree result = {{"mine", File("new")}, {"fixed", File("new")}, {"extra", File("new")}};
  EXPECT_EQ(MakeSubmission(task, result, {}).files, result);
  task.writable = {{"mine"}};
  const Submission submission = MakeSubmission(task, result, {});
  EXPECT_EQ(submission.files, (Tree{{"mine", File("new")}, {"fixed", File("old")}, {"gone", File("old")}}));
  EXPECT_EQ(submission.dropped.size(), 2U);
}

TEST(Distrust, LinksThatLeaveAreFoundThroughOtherLinks) {
  const Tree tree = {{"absolute", LinkTo("/tests")},     {"d", {}},
                     {"d/dangling", LinkTo("../none")},  {"d/top", LinkTo("..")},
                     {"inside", LinkTo("/workspace/d")}, {"loop", LinkTo("loop")},
                     {"sly", LinkTo("d/top/..")},        {"up", LinkTo("../workspace")}};
  EXPECT_THAT(EscapingLinks(tree), ElementsAre("absolute", "loop", "sly", "up"));
}

class ScriptedMachine final : public Machine {
 public:
  explicit ScriptedMachine(const Message& reply) { link_.Send(reply); }
  void Deliver(std::string_view frame) override { link_.Accept(frame); }
  std::optional<std::string> Collect(std::vector<pollfd> /*also*/) override { return link_.CurrentFrame(); }

 private:
  Link link_;
};

Session Greet(const std::vector<std::string>& interfaces) {
  const MachineFacts facts{kProtocolVersion, "", "", "v2", 0, interfaces};
  return {std::make_unique<ScriptedMachine>(Message{"ready", facts}), {}};
}

TEST(Distrust, AGuestWithANetworkCardIsRefused) {
  EXPECT_EQ(Greet({"lo"}).facts().cgroups, "v2");
  ExpectFault([] { Greet({"lo", "eth0"}); }, "no network card");
}

TEST(Distrust, ASilentGuestRunsIntoTheDeadline) {
  Session session = Greet({"lo"});
  session.BeginStage("grading", 0.01);
  ExpectFault([&] { session.Receive(); }, "did not finish grading in time");
}

// Answers a ping with `reply`, again and again.
Json Ping(const std::string& reply) {
  std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_STREAM);
  SetNonBlocking(ends.second);
  QgaClient client(std::move(ends.first), [&] { ::send(ends.second.get(), reply.data(), reply.size(), MSG_NOSIGNAL); });
  return client.Execute({{"guest-ping"}});
}

TEST(Distrust, GuestAgentRepliesAreBounded) {
  EXPECT_EQ(Ping("{\"return\": 7, \"id\": 1}\n"), 7);
  ExpectFault([] { Ping(std::string(65536, ' ')); }, "longer than");
  ExpectFault([] { Ping(std::string(60000, '[') + "\n"); }, "malformed");
  ExpectFault([] { Ping("{\"return\": 7, \"id\": 2}\n"); }, "another's");
  ExpectFault([] { Ping("{\"error\": {\"desc\": \"\\u001b[2J\"}, \"id\": 1}\n"); }, "\\x1b[2J");
}

TEST(Distrust, ACommaInAPathAddsNoQemuOption) {
  EXPECT_THAT(QemuCommand({"k", "i", "a,snapshot=off", "p"}), testing::Contains(HasSubstr("=a,,snapshot=off,format")));
}

}  // namespace
}  // namespace proctor
