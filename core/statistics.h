#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace beadtrack {

/// NaN if there are no values.
template <class T>
T compute_quantile(std::vector<T> values, double fraction) {
  if (values.empty()) {
    return NAN;
  }
  const auto nth = values.begin() + std::lround(fraction * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

template <class T>
T compute_median(std::vector<T> values) {
  return compute_quantile(std::move(values), 0.5);
}

/// Reorders the votes. An even number of them is joined by a vote for zero.
inline double compute_median_vote(std::vector<double>& votes) {
  if (votes.size() % 2 == 0) {
    votes.push_back(0);
  }
  const auto middle = votes.begin() + std::ssize(votes) / 2;
  std::nth_element(votes.begin(), middle, votes.end());
  return *middle;
}

/// The standard deviation about `centre` that the median deviation implies for normal values.
template <class T>
T compute_robust_deviation(std::vector<T> values, T centre) {
  for (T& value : values) {
    value = std::abs(value - centre);
  }
  return T(1.4826) * compute_median(std::move(values));
}

}  // namespace beadtrack
