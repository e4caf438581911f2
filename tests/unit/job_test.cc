#include "supervisor/service/job.h"

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <vector>

namespace proctor::supervisor::service {
namespace {

// What a chain of jobs has done. Each holds a number, which is noted when its frame lets go of it.
struct JobTrace {
  int waits = 0;       // How many more may be passed.
  int throws_at = -1;  // The depth of the job that throws after its wait.
  std::vector<int> started;
  std::vector<int> finished;
  std::vector<int> released;
};

struct HeldNumber {
  ~HeldNumber() { trace.released.push_back(number); }
  JobTrace& trace;
  int number;
};

// Each waits once, and then awaits the next.
Job Chain(JobTrace& trace, int depth, int length) {
  const HeldNumber held{trace, depth};
  trace.started.push_back(depth);
  co_await Until([&trace] { return trace.waits > 0; });
  --trace.waits;
  if (depth == trace.throws_at) throw std::runtime_error("thrown");
  if (depth + 1 < length) co_await Chain(trace, depth + 1, length);
  trace.finished.push_back(depth);
}

std::vector<int> InnermostFirst(int count) {
  std::vector<int> numbers;
  while (count > 0) numbers.push_back(--count);
  return numbers;
}

TEST(Job, RunsOnlyWhenSteppedAndAsFarAsItsWaitsAllow) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const int length = 1 + static_cast<int>(random() % 8);
    JobTrace trace;
    std::optional<Job> job(Chain(trace, 0, length));
    EXPECT_TRUE(trace.started.empty());
    for (int allowed = 0; allowed < length;) {
      const int more = static_cast<int>(random() % 3);
      trace.waits = more;
      allowed += more;
      Job::progressed = false;
      ASSERT_EQ(job->Step(), allowed >= length) << seed;
      EXPECT_EQ(Job::progressed, more > 0) << seed;
      EXPECT_EQ(std::ssize(trace.started), std::min(allowed + 1, length)) << seed;
      Job moved(std::move(*job));
      job.emplace(std::move(moved));
    }
    EXPECT_TRUE(job->Step());
    EXPECT_EQ(trace.finished, InnermostFirst(length));
    EXPECT_EQ(trace.released, InnermostFirst(length));
  }
}

TEST(Job, DestroyingOneReleasesAllThatItAwaitsAndRunsNoneOfIt) {
  constexpr int kLength = 5;
  for (int depth = 0; depth <= kLength; ++depth) {
    JobTrace trace;
    trace.waits = depth - 1;
    {
      Job job = Chain(trace, 0, kLength);
      EXPECT_FALSE(depth > 0 && job.Step());
      trace.waits = kLength;
    }
    EXPECT_EQ(trace.released, InnermostFirst(depth));
    EXPECT_TRUE(trace.finished.empty());
  }
}

TEST(Job, AnExceptionEndsEveryWaiterAndComesOutOfEachStep) {
  constexpr int kLength = 4;
  for (int depth = 0; depth < kLength; ++depth) {
    for (const bool suspends : {false, true}) {
      JobTrace trace;
      trace.throws_at = depth;
      trace.waits = depth;
      Job job = Chain(trace, 0, kLength);
      EXPECT_FALSE(suspends && job.Step());
      ++trace.waits;
      EXPECT_THROW(job.Step(), std::runtime_error);
      EXPECT_THROW(job.Step(), std::runtime_error);
      EXPECT_EQ(trace.released, InnermostFirst(depth + 1));
      EXPECT_TRUE(trace.finished.empty());
    }
  }
}

Job CatchAndYield(bool& fails, std::string& caught) {
  try {
    co_await Until([&fails]() -> bool { return fails ? throw std::runtime_error("from a condition") : false; });
  } catch (const std::runtime_error& error) {
    caught = error.what();
  }
  co_await Yield();
}

TEST(Job, AWaiterCanCatchAnExceptionAndGoOn) {
  bool fails = false;
  std::string caught;
  Job job = CatchAndYield(fails, caught);
  EXPECT_FALSE(job.Step());
  fails = true;
  Job::progressed = false;
  EXPECT_FALSE(job.Step());
  EXPECT_EQ(caught, "from a condition");
  EXPECT_TRUE(Job::progressed);  // So that the loop does not sleep before its next step.
  EXPECT_TRUE(job.Step());
}

}  // namespace
}  // namespace proctor::supervisor::service
