#include "common/base/clock.h"
#include "supervisor/service/session/split/transit_clock.h"
#include "tests/fuzz/runner_record_checks.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

using supervisor::service::TransitClock;

TEST(RunnerRecords, ReadTheSameInPiecesOfAnySize) {
  CheckProperty([] {
    std::string bytes;
    for (const std::string& text : *rc::gen::arbitrary<std::vector<std::string>>())
      AppendRunnerRecord(bytes, {RunnerRecord::Type::kOutput, text});
    const size_t piece_bytes = *rc::gen::inRange<size_t>(1, 20);
    RC_ASSERT(RereadRunnerRecords(bytes, piece_bytes) == bytes);
    const std::string damaged = Mutated(bytes, std::string("\0\1\7\377", 4));
    RC_ASSERT(RereadRunnerRecords(damaged, piece_bytes) == RereadRunnerRecords(damaged));
  });
}

TEST(RunnerRecords, OneThatIsTooLargeIsRefusedByItsHead) {
  for (const size_t size : {kMaxRunnerRecordBytes, kMaxRunnerRecordBytes + 1}) {
    const std::string head = EncodeRecord(RunnerRecord::Type::kOutput, static_cast<uint32_t>(size));
    EXPECT_EQ(RereadRunnerRecords(head), size > kMaxRunnerRecordBytes ? "!" : "");
  }
}

TEST(TransitClock, CountsTheWayAndNotTheRunnersTime) {
  TransitClock transit;
  transit.NoteSent(10);
  EXPECT_EQ(transit.clock().as_of, 10);
  transit.NoteProgress({1, 1}, 13);
  EXPECT_EQ(transit.clock().waited_sec, 2);
  EXPECT_GT(transit.clock().as_of, Now());
  transit.NoteProgress({1, 8}, 20);  // As quick a way back as before.
  EXPECT_EQ(transit.clock().waited_sec, 2);
  transit.NoteProgress({1, 9}, 24);
  EXPECT_EQ(transit.clock().waited_sec, 5);
}

TEST(TransitClock, NoLieMakesItGoBackOrOutrunTheClock) {
  CheckProperty([] {
    TransitClock transit;
    uint64_t sent = 0;
    uint64_t heard = 1;
    double counted = 0;
    for (int now = 0; now < 30; ++now) {
      if (sent == 0 || *rc::gen::arbitrary<bool>()) {
        ++sent;
        transit.NoteSent(now);
        continue;
      }
      heard = *rc::gen::inRange<uint64_t>(heard, sent + 1);
      transit.NoteProgress({heard, *rc::gen::element(-1e300, 0.0, 0.5, 3.0, 1e300)}, now);
      RC_ASSERT(transit.clock().waited_sec.load() >= std::exchange(counted, transit.clock().waited_sec.load()));
      RC_ASSERT(counted <= now);
    }
    RC_ASSERT_THROWS(transit.NoteProgress({sent + 1, 0}, 30));
    RC_ASSERT_THROWS(transit.NoteProgress({0, 0}, 30));
  });
}

}  // namespace
}  // namespace proctor
