#pragma once
#include <algorithm>
#include <chrono>
#include <vector>

template <class Work> double seconds(Work &&work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> samples) {
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

template <class Work> double median_seconds(int runs, Work &&work) {
  std::vector<double> samples(runs);
  for (double &sample : samples) sample = seconds(work);
  return median(samples);
}
