#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/fuzz/report_checks.h"
#include "tests/unit/property.h"

namespace proctor {
namespace {

using testing::ElementsAre;

constexpr std::string_view kJunitSample = R"(<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="outer">
 <testcase classname="a.B" name="c[&lt;1&gt;]" time="0.5"><system-out>failure</system-out></testcase>
 <testcase classname="a.B" name="d"><failure message="no">trace</failure><skipped/></testcase>
 <testcase name="e"><error/></testcase>
 <testcase classname="f" name="f" status="notrun"/>
 <testcase classname="G" name="h" status="run" result="skipped"/>
 <testcase classname="i" name="i" status="fail"/>
 <testsuite name="inner"><testcase classname="test" name="j"><flakyFailure/></testcase></testsuite>
</testsuite></testsuites>)";

constexpr std::string_view kTapSample = R"(TAP version 14
okay, not a test
# Subtest: group \# 1
    ok 1 - inner # time=3ms
    not ok 2 - other
      ---
      stack: |-
        ok 3 - forged
      ...
    1..2
not ok 1 - group \# 1
  ---
  type: 'suite'
  ...
ok 2 issue #12
ok 3 - later # Skipped: no network
not ok 4 - known # TODO
ok 5
not ok - 6 is part of the name
Bail out!
ok 7 - too late
)";

TEST(Reports, JunitAsEachRunnerWritesIt) {
  EXPECT_THAT(ReadTestReport(false, kJunitSample),
              ElementsAre("passed a.B.c[<1>]", "failed a.B.d", "failed e", "skipped f", "skipped G.h", "failed i",
                          "passed outer > inner > j"));
}

TEST(Reports, JunitMayBeSeveralDocumentsWithColoursAndAByteOrderMark) {
  using std::string_view_literals::operator""sv;
  EXPECT_THAT(ReadTestReport(false,
                             "\xef\xbb\xbf<testcase name='a'/>\0<testcase name='b'><failure>\x1b[31m</failure>"
                             "</testcase>\r\n\0"sv),
              ElementsAre("passed a", "failed b"));
}

TEST(Reports, TapWithSubtestsAndDirectives) {
  EXPECT_THAT(ReadTestReport(true, kTapSample),
              ElementsAre("passed group # 1 > inner", "failed group # 1 > other", "group group # 1", "passed issue #12",
                          "skipped later", "skipped known", "passed test 5", "failed 6 is part of the name"));
}

TEST(Reports, WhatARunnerWritesIsReadBack) {
  CheckProperty([] {
    const auto outcomes = *rc::gen::container<std::vector<bool>>(rc::gen::arbitrary<bool>());
    std::string tap;
    std::string junit = "<testsuite>";
    std::vector<std::string> expected;
    for (const bool passed : outcomes) {
      const std::string name =
          "t" + *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab1 -.[]"))) + "z";
      tap += fmt::format("{}ok {} - {}\n", passed ? "" : "not ", expected.size() + 1, name);
      junit += fmt::format("<testcase name='{}'>{}</testcase>", name, passed ? "" : "<failure/>");
      expected.push_back((passed ? "passed " : "failed ") + name);
    }
    RC_ASSERT(ReadTestReport(true, tap) == expected);
    RC_ASSERT(ReadTestReport(false, junit + "</testsuite>") == expected);
  });
}

TEST(Reports, ADamagedOneSaysTheSameInPiecesOfAnySize) {
  CheckProperty([] {
    const bool tap = *rc::gen::arbitrary<bool>();
    const std::string text =
        Mutated(std::string(tap ? kTapSample : kJunitSample), std::string("<>/\"&#\\ \n-.\xff\0", 13));
    RC_ASSERT(ReadTestReport(tap, text) == ReadTestReport(tap, text, *rc::gen::inRange<size_t>(1, 50)));
  });
}

TEST(Reports, LongNamesStayShortAndDifferent) {
  CheckProperty([](const std::string& start) {
    const std::string name = TestName(start + std::string(200, 'x') + "a");
    RC_ASSERT(name.size() <= kMaxTestNameBytes && TestName(name) == name);
    RC_ASSERT(name != TestName(start + std::string(200, 'x') + "b"));
  });
}

}  // namespace
}  // namespace proctor
