#pragma once

#include <filesystem>

#include "common/base/fd.h"

// The folder in which images, agents and libraries are kept, each named by a hash of its content.
namespace proctor {

inline constexpr size_t kCacheKeyDigits = 24;

std::filesystem::path CacheDir();

// Waits for whoever else is adding to the cache.
Fd LockCache();

// An empty folder, to be renamed once it is whole. Also clears leftovers away. The caller holds the lock.
std::filesystem::path NewDraft();

// Puts it in the place of `entry`, once it is on the disk.
void CommitDraft(const std::filesystem::path& draft, const std::filesystem::path& entry);

// Keeps `entry` from being cleared away for a while.
void MarkUsed(const std::filesystem::path& entry);

}  // namespace proctor
