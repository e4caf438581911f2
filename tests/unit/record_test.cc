// The flat records between proctord's two halves.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <limits>
#include <set>

#include "common/base/packet.h"
#include "tests/fuzz/root_checks.h"

namespace proctor::supervisor {
namespace {

template <typename T>
bool SameRecord(T& a, T& b) {
  if constexpr (requires { a.Fields(); }) {
    const auto against_b = [&](auto&... ours) {
      return std::apply([&](auto&... theirs) { return (SameRecord(ours, theirs) && ...); }, b.Fields());
    };
    return std::apply(against_b, a.Fields());
  } else if constexpr (requires { a.size(); }) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), SameRecord<typename T::value_type>);
  } else {
    return a == b;
  }
}

struct AnyMember {
  template <typename T>
  operator T() const {
    return {};
  }
};

template <typename T, typename... Members>
constexpr size_t CountMembers() {
  if constexpr (requires { T{Members()..., AnyMember()}; }) {
    return CountMembers<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

// A member that Fields() leaves out would arrive as its default.
template <typename T>
void ExpectEveryMemberOnce() {
  T value{};
  const auto places = std::apply([](auto&... field) { return std::set<const void*>{&field...}; }, value.Fields());
  const size_t for_the_service = std::is_same_v<T, Limits> ? 2 : 0;  // storage_mb and output_kb.
  EXPECT_EQ(places.size(), std::tuple_size_v<decltype(value.Fields())>);
  EXPECT_EQ(places.size() + for_the_service, CountMembers<T>());
}

template <typename T>
void ExpectExactRecords(std::mt19937_64& random) {
  SCOPED_TRACE(typeid(T).name());
  if constexpr (requires(T value) { value.Fields(); }) ExpectEveryMemberOnce<T>();
  for (int round = 0; round < 10; ++round) {
    T value = AnyRecord<T>(random);
    const std::string bytes = EncodeRecord(value);
    T decoded = DecodeRecord<T>(bytes);
    EXPECT_TRUE(SameRecord(value, decoded));
    EXPECT_FALSE(DecodesAs<T>(bytes + '\0'));
    for (size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(DecodesAs<T>(bytes.substr(0, size))) << size;
  }
}

template <typename... T>
void ExpectExactRecordsOfEach() {
  std::mt19937_64 random(1);
  (ExpectExactRecords<T>(random), ...);
}

TEST(Record, EveryTypeComesBackWholeAndIsRefusedIfShorterOrLonger) {
  ExpectExactRecordsOfEach<Request, ObjectId, double, std::string, Reply, MachineInfo, Renewal, VolumeSpec, Limits,
                           MountSpec, CommandSpec, SandboxSpec, ExecSpec, Order, Connection, Trip, Ending, Notice>();
}

TEST(Record, ADamagedRequestIsRefusedOrHoldsNoMoreThanItsBytes) {
  std::mt19937_64 random(1);
  std::array<int, 2> decoded{};
  for (int round = 0; round < 100; ++round) {
    for (std::string& request : AnyRequests(random)) {
      ASSERT_TRUE(DecodesAsRequest(request));
      for (auto edits = 1 + random() % 3; edits > 0; --edits)
        request[random() % request.size()] = static_cast<char>(random() >> (random() % 64));
      ++decoded.at(DecodesAsRequest(request) ? 1 : 0);
    }
  }
  EXPECT_GT(std::min(decoded[0], decoded[1]), 100);
}

TEST(Record, NoCountOrNumberIsTakenOnTrust) {
  EXPECT_FALSE(DecodesAs<std::string>(EncodeRecord(UINT32_MAX)));
  EXPECT_FALSE(DecodesAs<std::vector<MountSpec>>(EncodeRecord(UINT32_MAX, MountSpec())));
  using Double = std::numeric_limits<double>;
  for (const double number : {Double::quiet_NaN(), Double::infinity(), -Double::infinity(), Double::max()})
    EXPECT_EQ(DecodesAs<Limits>(EncodeRecord(Limits{.wall_sec = number})), number == Double::max());
  EXPECT_EQ(EncodeRecord(DecodeRecord<bool>("\xff")), "\1");
}

TEST(Record, OneOfAnySizeCrossesASocketWithItsDescriptors) {
  const std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_SEQPACKET);
  for (const size_t size : {size_t{0}, size_t{32'767}, size_t{32'768}, kMaxRecordBytes}) {
    FlatRecord sent{std::string(size, 'x')};
    sent.fds.push_back(MakePipe().read);
    ASSERT_EQ(SendRecord(ends.first.get(), sent), 0);
    const FlatRecord received = ReceiveRecord(ends.second.get()).value();
    EXPECT_TRUE(received.bytes == sent.bytes) << size;
    EXPECT_EQ(received.fds.size(), 1U);
  }
}

TEST(Record, OneThatIsSaidToBeInAPipeOrInNoFileIsRefused) {
  const std::pair<Fd, Fd> ends = MakeSocketPair(SOCK_SEQPACKET);
  const Fd pipe = MakePipe().read;
  for (const std::vector<int>& fds : {std::vector<int>(), std::vector{pipe.get()}}) {
    ASSERT_EQ(SendPacket(ends.first.get(), "f", 1, fds), 0);
    EXPECT_THROW(ReceiveRecord(ends.second.get()), std::runtime_error);
  }
}

}  // namespace
}  // namespace proctor::supervisor
