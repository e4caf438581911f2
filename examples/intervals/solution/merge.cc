#include <cstdio>
#include <map>

int main() {
  std::multimap<long long, long long> intervals;
  long long first = 0;
  long long last = 0;
  while (std::scanf("%lld %lld", &first, &last) == 2) intervals.emplace(first, last);

  for (auto next = intervals.begin(); next != intervals.end();) {
    first = next->first;
    last = next->second;
    for (; next != intervals.end() && next->first <= last; ++next) {
      if (next->second > last) last = next->second;
    }
    std::printf("%lld %lld\n", first, last);
  }
}
