#pragma once

#include <linux/filter.h>

#include <span>
#include <string_view>

namespace proctor::supervisor::service {

// A shipped policy's filter, which the build has compiled. It is part of the program, so there is no cache to tamper
// with, and it is found by all of its rules, so an edited policy cannot get a stale one.
struct PrebuiltFilter {
  std::string_view source;  // FilterSource::Text()
  std::span<const sock_filter> program;
};

std::span<const PrebuiltFilter> PrebuiltFilters();

}  // namespace proctor::supervisor::service
