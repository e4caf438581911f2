#pragma once

#include <filesystem>

#include "common/base/fd.h"

// The folder in which images and agents' folders are kept, each named by a hash of its content.
namespace proctor {

inline constexpr size_t kCacheKeyDigits = 24;

std::filesystem::path CacheDir();

// Waits for whoever else is adding to the cache.
Fd LockCache();

// An empty folder, to be renamed once it is whole. Also clears leftovers away. The caller holds the lock.
std::filesystem::path NewDraft();

// Keeps `entry` from being cleared away for another week.
void MarkUsed(const std::filesystem::path& entry);

}  // namespace proctor
