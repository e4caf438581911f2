#pragma once

#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/base/record.h"
#include "supervisor/root/requests.h"

// Root's decoding of a request, without what the request then does. For the fuzzer, its seeds and the unit tests.
namespace proctor::supervisor {

// Calls `visit` with a value of the type that root decodes for `request`. False if root decodes nothing for it.
// tests/e2e/test_root_fuzzer.py checks this against root's own source.
template <typename Visit>
bool VisitArgument(Request request, Visit visit) {
  switch (request) {
    case Request::kOpenFile:
    case Request::kUseIso:
      return visit(std::string()), true;
    case Request::kRenew:
      return visit(Renewal()), true;
    case Request::kCreateVolume:
      return visit(VolumeSpec()), true;
    case Request::kDestroyVolume:
    case Request::kLease:
    case Request::kRelease:
    case Request::kStop:
    case Request::kDestroy:
      return visit(ObjectId()), true;
    case Request::kLaunch:
    case Request::kLaunchLast:
      return visit(SandboxSpec()), true;
    case Request::kListen:
    case Request::kSignal:
    case Request::kPause:
      return visit(Order()), true;
    case Request::kJoin:
      return visit(ExecSpec()), true;
    case Request::kConnect:
      return visit(Connection()), true;
    case Request::kCredit:
      return visit(double()), true;
    case Request::kStart:
    case Request::kOpenPort:
    case Request::kConfirmEmpty:
    case Request::kAlive:
      break;
  }
  return false;
}

// False if they are malformed. Throws a logic_error if the value holds more or less than the bytes, or is not stable.
template <typename T>
bool DecodesAs(std::string_view bytes) {
  T value{};
  try {
    value = DecodeRecord<T>(bytes);
  } catch (const MalformedRecord&) {
    return false;
  }
  const std::string again = EncodeRecord(value);  // Not always the same bytes, since any but 0 is true.
  if (again.size() != bytes.size() || EncodeRecord(DecodeRecord<T>(again)) != again)
    throw std::logic_error("a record changed when it was decoded");
  return true;
}

// Whether it is a request with a well-formed argument.
inline bool DecodesAsRequest(std::string_view bytes) {
  if (bytes.empty()) return false;
  const auto request = TakeRecord<Request>(bytes);
  bool decoded = false;
  VisitArgument(request, [&]<typename T>(const T& /*type*/) { decoded = DecodesAs<T>(bytes); });
  return decoded;
}

template <typename T>
T AnyRecord(std::mt19937_64& random) {
  T value{};
  if constexpr (std::is_same_v<T, bool>) {
    value = random() % 2 == 0;
  } else if constexpr (std::is_floating_point_v<T>) {
    value = static_cast<T>(static_cast<int64_t>(random())) / 1e9;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    value = static_cast<T>(random());
  } else if constexpr (requires { value.size(); }) {
    for (auto left = random() % 4; left > 0; --left) value.push_back(AnyRecord<typename T::value_type>(random));
  } else {
    std::apply([&]<typename... F>(F&... field) { ((field = AnyRecord<F>(random)), ...); }, value.Fields());
  }
  return value;
}

// One of each request that has an argument.
inline std::vector<std::string> AnyRequests(std::mt19937_64& random) {
  std::vector<std::string> requests;
  for (int number = 0; number <= UINT8_MAX; ++number) {
    const auto request = static_cast<Request>(number);
    VisitArgument(request, [&]<typename T>(const T& /*type*/) {
      requests.push_back(EncodeRecord(request, AnyRecord<T>(random)));
    });
  }
  return requests;
}

}  // namespace proctor::supervisor
