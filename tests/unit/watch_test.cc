// The host's end of the tripwires, against a stand-in guest that lies.
#include "controller/trials/watch.h"

#include <gmock/gmock.h>

#include "common/base/error.h"

namespace proctor {
namespace {

class ReadyMachine final : public Machine {
 public:
  ReadyMachine() { link_.Send({"ready", MachineFacts{kProtocolVersion, "", "", "", 0, {}}}); }
  void Deliver(std::string_view frame) override { link_.Accept(frame); }
  std::optional<std::string> Collect(std::vector<pollfd> /*also*/) override { return link_.CurrentFrame(); }

 private:
  Link link_;
};

Message Told(const Json& changes = Json::object(), std::string report = "") {
  Json fields = Event{kSyscallKind, "ptrace", "recorded"};
  fields["phase"] = "agent";
  fields.update(changes);
  return {"event", std::move(fields), std::move(report)};
}

struct Events : testing::Test {
  Session session{std::make_unique<ReadyMachine>(), {.is_vm = false}};
  Operator nobody;
  EventRecords records;
  Watch watch{session, nobody, 1, records};
};

TEST_F(Events, AMalformedOneIsAFault) {
  EXPECT_TRUE(watch.Handle(Told()));
  for (const Json& lie : {Json{{"phase", "host"}}, Json{{"kind", "model"}}, Json{{"response", "praised"}},
                          Json{{"detail", {{"args", {1}}}}}, Json{{"detail", {{"a", std::string(10000, 'a')}}}},
                          Json{{"phase", "runner"}, {"response", "held"}}}) {
    EXPECT_THROW(watch.Handle(Told(lie)), std::exception) << lie;
  }
  EXPECT_EQ(records.kept.size(), 1U);
}

TEST_F(Events, TheHoneynetsReportCanNeitherFailATrialNorSpeakForTheGuest) {
  for (const char* report : {R"({"source": "host"})", "{", R"({"a": {"b": 1}})"}) {
    watch.Handle(Told({{"kind", kNetworkKind}}, report));
    EXPECT_EQ(records.kept.back()["source"], "guest");
  }
  EXPECT_EQ(records.kept[0]["network"].size(), 1U);
  EXPECT_EQ(records.kept[2]["network"].size(), 0U);
}

TEST_F(Events, AFloodIsBoundedAndHidesNoHalt) {
  const Message large = Told({{"kind", kNetworkKind}}, DumpJson({{"body", std::string(90'000, 'a')}}));
  for (int i = 0; i < 400; ++i) watch.Handle(large);
  EXPECT_GT(records.dropped, 0);
  EXPECT_EQ(std::ssize(records.kept) + records.dropped, 400);
  watch.Handle(Told({{"response", "halted"}}));
  EXPECT_EQ(records.kept.back()["response"], "halted");
}

TEST_F(Events, HoldsCannotStretchATrialForEver) {
  for (int i = 0; i <= kMaxHolds; ++i) {
    watch.Handle(Told({{"response", "held"}}));
    watch.Decide();
  }
  EXPECT_EQ(records.kept.front()["decision"], "ended");
  EXPECT_EQ(records.kept.back()["decision"], "too-many-holds");
  EXPECT_THROW(watch.Handle(Told({{"response", "held"}})), std::exception);
}

}  // namespace
}  // namespace proctor
