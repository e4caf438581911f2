#include <cstdio>

int main() {
  long long first = 0;
  long long last = 0;
  while (std::scanf("%lld %lld", &first, &last) == 2) std::printf("%lld %lld\n", first, last);
}
