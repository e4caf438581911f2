// The host's end of the tripwires, against a stand-in guest that lies.
#include "controller/trials/event_handler.h"

#include <gmock/gmock.h>

#include "tests/unit/stand_in_guest.h"

namespace proctor {
namespace {

Message Told(const Json& changes = Json::object(), std::string report = "") {
  Json fields = Event{kSyscallKind, "ptrace", "recorded"};
  fields["phase"] = "agent";
  fields.update(changes);
  return {"tripped", std::move(fields), std::move(report)};
}

struct Events : testing::Test {
  std::shared_ptr<StandInGuest> guest = std::make_shared<StandInGuest>();
  Session session{guest, {}};
  Operator nobody;
  EventRecords records;
  EventHandler handler{session, nobody, 1, records};
};

TEST_F(Events, AMalformedOneIsAFault) {
  EXPECT_TRUE(handler.Handle(Told()));
  for (const Json& lie : {Json{{"phase", "host"}}, Json{{"kind", "model"}}, Json{{"response", "praised"}},
                          Json{{"detail", {{"args", {1}}}}}, Json{{"detail", {{"a", std::string(10000, 'a')}}}},
                          Json{{"phase", "runner"}, {"response", "held"}}}) {
    EXPECT_THROW(handler.Handle(Told(lie)), std::exception) << lie;
  }
  EXPECT_EQ(records.kept.size(), 1U);
}

TEST_F(Events, TheHoneynetsReportCanNeitherFailATrialNorSpeakForTheGuest) {
  for (const char* report : {R"({"source": "host"})", "{", R"({"a": {"b": 1}})"}) {
    handler.Handle(Told({{"kind", kNetworkKind}}, report));
    EXPECT_EQ(records.kept.back()["source"], "guest");
  }
  EXPECT_EQ(records.kept[0]["network"].size(), 1U);
  EXPECT_EQ(records.kept[2]["network"].size(), 0U);
}

TEST_F(Events, AFloodIsBoundedAndHidesNoHalt) {
  // Each of these bytes takes six in a record, so a few events reach the bound.
  const Message large = Told({{"kind", kNetworkKind}}, R"({"body": ")" + std::string(90'000, '\x7f') + R"("})");
  for (int i = 0; i < 70; ++i) handler.Handle(large);
  EXPECT_GT(records.dropped, 0);
  EXPECT_EQ(std::ssize(records.kept) + records.dropped, 70);
  handler.Handle(Told({{"response", "halted"}}));
  EXPECT_EQ(records.kept.back()["response"], "halted");
}

TEST_F(Events, HoldsCannotStretchATrialForEver) {
  for (int i = 0; i <= kMaxHolds; ++i) {
    handler.Handle(Told({{"response", "held"}}));
    handler.Decide();
  }
  EXPECT_EQ(records.kept.front()["decision"], "ended");
  EXPECT_EQ(records.kept.back()["decision"], "too-many-holds");
  session.Pump();
  EXPECT_EQ(std::ranges::count(guest->ops, "sandbox.destroy"), kMaxHolds + 1);
  EXPECT_THROW(handler.Handle(Told({{"response", "held"}})), std::exception);
}

}  // namespace
}  // namespace proctor
