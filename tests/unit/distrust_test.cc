// The host against a guest that lies. The guests here are stand-ins: a real proctord never sends these things.
#include <gmock/gmock.h>
#include <sys/socket.h>

#include "backends/qemu/machine.h"
#include "common/base/error.h"
#include "common/base/record.h"
#include "controller/trials/batch.h"
#include "controller/trials/submission.h"
#include "controller/trials/transfer.h"
#include "tests/fuzz/wire_checks.h"
#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string TreeRecord(char letter, const std::string& bytes) {
  return letter + EncodeRecord(bytes);  // Which is its size in four bytes, and then itself.
}

std::string Entry(const std::string& path, EntryKind kind, const std::string& detail = "") {
  return TreeRecord('e', static_cast<char>(kind) + path + '\0' + detail);
}

Tree Collect(const std::string& bytes) {
  const auto guest = std::make_shared<StandInGuest>();
  Session session(guest, {});
  Stream stream(session.streams(), "tree");
  for (const Message& message : {StreamData("tree", bytes), StreamEnd("tree", bytes.size())}) guest->Say(message);
  TreeCollector collector(/*bytes=*/10, /*entries=*/2);
  ReceiveTree(session, stream, collector);
  return collector.tree;
}

TEST(Distrust, AGuestsTreeIsValidated) {
  const std::string file = Entry("a", EntryKind::kFile);
  const std::string data = TreeRecord('d', "123456");
  const std::string end = EncodedTree({{"a", {EntryKind::kFile, "123456"}}}).substr((file + data).size());
  const std::string dropped = Entry("x", EntryKind::kDropped);
  EXPECT_EQ(Collect(file + data + end).at("a").data(), "123456");
  for (const char* path : {"../x", "/etc/passwd", "a/../../x", "", "a//b"}) {
    ExpectFault([&] { Collect(Entry(path, EntryKind::kFile)); }, "malformed entry");
  }
  const std::vector<std::pair<std::string, const char*>> lies = {
      {TreeRecord('e', ""), "malformed entry"},
      {TreeRecord('e', std::string("\5a\0", 3)), "malformed entry"},
      {Entry("l", EntryKind::kLink, ".") + Entry("l/x", EntryKind::kFile), "malformed tree"},
      {file + file, "malformed tree"},
      {file + end, "damaged on its way"},
      {file + TreeRecord('i', "x"), "unexpected record"},
      {file + TreeRecord('\0', ""), "unexpected record"},
      {data, "unexpected record"},
      {file + data + data, "too many bytes"},
      {dropped + dropped + dropped + dropped, "too many files"},
      {"e\xff\xff\xff\xff", "too long"},
      {file + data, "cut short"},
      {file + data + end + file, "after its end"}};
  for (const auto& lie : lies) ExpectFault([&] { Collect(lie.first); }, lie.second);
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
  EXPECT_EQ(submission.dropped.size(), 3U);
}

TEST(Distrust, LinksThatLeaveAreFoundThroughOtherLinks) {
  const Tree tree = {{"absolute", LinkTo("/tests")},     {"d", {}},
                     {"d/dangling", LinkTo("../none")},  {"d/top", LinkTo("..")},
                     {"inside", LinkTo("/workspace/d")}, {"loop", LinkTo("loop")},
                     {"sly", LinkTo("d/top/..")},        {"up", LinkTo("../workspace")}};
  EXPECT_THAT(EscapingLinks(tree), ElementsAre("absolute", "loop", "sly", "up"));
}

// A session with a guest that `change` has set up.
MachineFacts Greet(const std::function<void(StandInGuest&)>& change, const SessionOptions& options = {}) {
  const auto guest = std::make_shared<StandInGuest>();
  change(*guest);
  return Session(guest, options).facts();
}

TEST(Distrust, AGuestWithANetworkCardIsRefused) {
  EXPECT_EQ(Greet([](StandInGuest& /*guest*/) {}).cgroups, "v2");
  ExpectFault([] { Greet([](StandInGuest& guest) { guest.facts.interfaces.emplace_back("eth0"); }); },
              "no network card");
}

TEST(Distrust, NoStepOfThePreflightCanBeSkipped) {
  const SessionOptions options{.restored = true, .data_iso = "hash"};
  const auto guest = std::make_shared<StandInGuest>();
  const Session session(guest, options);
  EXPECT_THAT(guest->ops, ElementsAre("renew", "hello", "iso.use"));
  for (const std::string& op : guest->ops) {
    ExpectFault([&] { Greet([&](StandInGuest& other) { other.refused_op = op; }, options); }, "refused " + op);
  }
  const Message early{"result", {{"id", "iso.use"}, {"result", Json::object()}}};
  ExpectFault([&] { Greet([&](StandInGuest& other) { other.Say(early); }, options); }, "expected an answer to 'renew'");
  ExpectFault([] { Greet([](StandInGuest& other) { --other.facts.protocol; }); }, "another release");
}

// The guest says `chatter`, if any, whenever it is asked, and nothing else.
void ExpectDeadline(const std::optional<Message>& chatter, const std::function<void(Session&, Stream&)>& wait) {
  const auto guest = std::make_shared<StandInGuest>();
  Session session(guest, {});
  guest->on_idle = [&] { chatter ? guest->Say(*chatter) : void(); };
  Stream stream(session.streams(), "s");
  session.BeginStage("grading", 0.01);
  ExpectFault([&] { wait(session, stream); }, "did not finish grading in time");
}

void ExpectEveryWaitToEnd(const std::optional<Message>& chatter) {
  ExpectDeadline(chatter, [](Session& session, Stream& /*stream*/) { NextMessage(session); });
  ExpectDeadline(chatter, [](Session& session, Stream& stream) { ReceiveOutput(session, stream, {}); });
  ExpectDeadline(chatter,
                 [](Session& session, Stream& stream) { session.Write(stream, std::string(kBulkWindowBytes, 'x')); });
}

TEST(Distrust, ASilentGuestRunsIntoTheDeadline) { ExpectEveryWaitToEnd(std::nullopt); }

TEST(Distrust, AGuestThatTalksWithoutProgressRunsIntoTheDeadline) {
  ExpectEveryWaitToEnd(StreamData("s", ""));
  ExpectEveryWaitToEnd(StreamData("closed", "x"));
  ExpectEveryWaitToEnd(StreamCredit("s", 0));
}

TEST(Distrust, AGuestThatDoesNotListenCostsBoundedMemory) {
  Session session(std::make_shared<StandInGuest>(), {});
  Stream stream(session.streams(), "s");
  session.streams().Handle(StreamCredit("s", 1 << 30));
  const std::string text(kMaxMessageBytes / 2, 'x');
  std::string_view unsent = text;
  stream.Send(unsent);
  EXPECT_GT(unsent.size(), text.size() / 2);  // Credit alone makes no room.
  ExpectFault(
      [&] {
        for (int i = 0; i < 10; ++i) session.Post({"large", Json::object(), text});
      },
      "stopped listening");
}

// A guest that answers `agent` or `grade` with a script. Each lie is one change to the honest one.
class DistrustedScript : public testing::Test {
 protected:
  using Script = std::vector<Message>;

  DistrustedScript() { task_.agent_policy.limits.output_kb = task_.scorer_policy.limits.output_kb = 1; }

  static Json Ending(const char* end) { return Outcome{.end = end, .exit_code = 0, .violations = {}}; }
  static Message Ended(const Json& outcome) { return {"ended", {{"sandbox", kAgentSandbox}, {"outcome", outcome}}}; }
  static Message Checked(const Json& outcome) {
    return {"checked", {{"scorer", outcome}, {"runners", RunnerSummary()}}};
  }

  static Script Changed(Script script, size_t index, const Script& instead) {
    script.insert(script.erase(script.begin() + static_cast<ptrdiff_t>(index)), instead.begin(), instead.end());
    return script;
  }

  static void Play(const Script& script, const std::function<void(Session&, EventHandler&)>& host) {
    const auto guest = std::make_shared<StandInGuest>();
    Session session(guest, {});
    for (const Message& message : script) guest->Say(message);
    guest->on_idle = [] { Fail("the script is over"); };
    Operator nobody;
    EventRecords records;
    EventHandler handler(session, nobody, 0, records);
    host(session, handler);
  }

  Trial PlayAgent(const Script& script) const {
    Trial trial;
    Play(script, [&](Session& session, EventHandler& handler) {
      RunAgent(session, Backend({}, nullptr), task_, {.name = "a", .argv = {"a"}}, nullptr, handler, trial);
    });
    return trial;
  }

  // Two checks, each of one case.
  std::vector<CheckRun> PlayGrading(const Script& script) const {
    std::vector<CheckRun> runs;
    Play(script, [&](Session& session, EventHandler& handler) {
      RunBatch({session, handler, task_}, {.checks = {{}, {}}, .case_counts = {1, 1}, .case_limits_sec = {1, 1}}, runs);
    });
    return runs;
  }

  Task task_ = EmptyTask();
};

TEST_F(DistrustedScript, AnAgentsResultsAreBoundedAndComeInTurn) {
  const Tree files = {{"a", File("new")}};
  const Script honest = {Ended(Ending("exited")),
                         StreamData("stdout", "out"),
                         StreamEnd("stdout", 5000),
                         StreamEnd("stderr", 0),
                         StreamData("submission", EncodedTree(files)),
                         StreamEnd("submission", EncodedTree(files).size())};
  const Trial trial = PlayAgent(honest);
  EXPECT_EQ(trial.agent_run.value().out.kept, "out");
  EXPECT_EQ(trial.agent_run.value().out.total, 5000);
  EXPECT_EQ(trial.submission.value().files, files);

  const auto expect = [&](size_t index, const Script& instead, const char* cause) {
    ExpectFault([&] { PlayAgent(Changed(honest, index, instead)); }, cause);
  };
  Json odd = Ending("exited");
  odd["violations"] = std::vector<Violation>{{"model", "x", 1}};
  expect(0, {}, "the script is over");  // Its output does not stand for its end.
  expect(0, {Ended(Ending("won"))}, "malformed outcome");
  expect(0, {Ended(odd)}, "malformed violations");
  expect(0, {Ended(Ending("stopped"))}, "stopped the agent unasked");
  expect(0, {Checked(Ending("exited"))}, "'checked' while the agent ran");
  expect(0, {{"connected", {{"stream", "agent/1"}}}}, "'connected' while the agent ran");  // It has no model.
  expect(0, {StreamData("submission", std::string(kWindowBytes + 1, 'x'))}, "overran");
  expect(1, {honest[0]}, "'ended' out of turn");
  expect(1, {StreamData("stdout", std::string(1025, 'x'))}, "too much stdout");
  expect(2, {StreamEnd("stdout", 2)}, "understated its stdout");
  expect(3, {honest[1]}, "used a stream out of turn");
  expect(4, {}, "cut short");
  expect(4, {{"fault", Json::object(), "\x1b[2J"}}, "proctord: \\x1b[2J");
  task_.writable = {{"a"}};
  ExpectFault([&] { PlayAgent(honest); }, "the script is over");  // The hashes are due as well.
}

TEST_F(DistrustedScript, EachCheckHasItsOwnVerdictsAndNoMoreThanItHasCases) {
  const std::string pass = "{\"passed\": true}\n";
  const std::string fail = "{\"passed\": false}\n";
  const Script honest = {StreamData("verdicts-0", fail), StreamEnd("verdicts-0", fail.size()),
                         StreamEnd("log-0", 0),          Checked(Ending("exited")),
                         StreamData("verdicts-1", pass), StreamEnd("verdicts-1", pass.size()),
                         StreamEnd("log-1", 0),          Checked(Ending("exited"))};
  const std::vector<CheckRun> runs = PlayGrading(honest);
  EXPECT_EQ(runs.at(0).verdicts.Passed(), 0U);
  EXPECT_EQ(runs.at(1).verdicts.Passed(), 1U);

  const auto expect = [&](size_t index, const Script& instead, const char* cause) {
    ExpectFault([&] { PlayGrading(Changed(honest, index, instead)); }, cause);
  };
  expect(0, {StreamData("verdicts-0", pass + pass)}, "more verdicts than there are cases");
  expect(0, {}, "the scorer failed");
  expect(0, {StreamData("verdicts-0", pass.substr(0, pass.size() - 1))}, "the scorer failed");
  expect(4, {StreamData("verdicts-0", pass)}, "the scorer failed");  // That check is over.
  expect(1, {}, "'checked' in the middle of a check");
  expect(2, {}, "'checked' in the middle of a check");
  expect(2, {StreamData("log-0", std::string(1025, 'x'))}, "too much log-0");
  expect(3, {Ended(Ending("exited"))}, "'ended' in the middle of a check");
  expect(3, {honest[3], honest[3]}, "'checked' in the middle of a check");
  expect(3, {Checked(Ending("won"))}, "malformed outcome");
  EXPECT_EQ(PlayGrading(Changed(honest, 3, {Checked(Ending("violation"))})).size(), 1U);  // Nothing follows a halt.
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
