// tasks.cpp on Highway's AVX2 vectors. Whatever other files share must be included before the instruction set is
// enabled.

#include <hwy/highway.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <concepts>
#include <numbers>

#include "stages/align/tasks.h"
#include "stages/compute/blocks.h"

HWY_BEFORE_NAMESPACE();
#include "stages/align/tasks.cpp"
HWY_AFTER_NAMESPACE();
