// The frame of the C clients.
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// Whether `condition` holds for each `i` below `count`.
#define ALL(count, condition)                             \
  ({                                                      \
    bool all = true;                                      \
    for (int i = 0; i < (count); i++) all &= (condition); \
    all;                                                  \
  })

#define CASE(name) {#name, name}
struct test {
  const char *name;
  bool (*passes)(void);
};

// Runs the cases that the arguments name, or all up to the empty one, and returns the exit status.
static int run_cases(const struct test *test, int argc, char **argv) {
  int ran = 0, failed = 0;
  for (; test->name; test++) {
    if (argc > 1 && ALL(argc - 1, strcmp(argv[i + 1], test->name) != 0)) continue;
    const bool passed = test->passes();
    printf("%s %s\n", passed ? "ok" : "FAILED", test->name);
    fflush(stdout);
    ran++, failed += !passed;
  }
  return failed || !ran;
}
