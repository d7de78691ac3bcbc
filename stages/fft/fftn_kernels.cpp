#include "stages/fft/complex.h"
#include "stages/restore/kernels.h"
#include "stages/restore/voxels.h"

namespace beadtrack {

template <class Side, class Real>
void scale_on(Side /*side*/, Compute& compute, Real* values, std::size_t count, Real factor) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  scale_values(compute, values, count, factor);
}

template <class Side, class Value>
void advance_roll(Side /*side*/, Compute& compute, const Roll& roll, const Value* from, Value* to) {
  static_assert(std::is_same_v<Side, CurrentBackend>);
  for_each(compute, roll.size, [=] BT_KERNEL(int z, int y, int x, std::size_t i) {
    const int before_y = roll.size.height - roll.skip_y;
    const int before_x = roll.size.width - roll.skip_x;
    const std::size_t row =
        std::size_t{roll.planes[z]} * roll.size.height + (y < before_y ? y + roll.skip_y : y - before_y);
    to[i] = from[row * roll.size.width + (x < before_x ? x + roll.skip_x : x - before_x)];
  });
}

template void scale_on(CurrentBackend, Compute&, float*, std::size_t, float);
template void scale_on(CurrentBackend, Compute&, double*, std::size_t, double);
template void advance_roll(CurrentBackend, Compute&, const Roll&, const float*, float*);
template void advance_roll(CurrentBackend, Compute&, const Roll&, const double*, double*);
template void advance_roll(CurrentBackend, Compute&, const Roll&, const Complex<float>*, Complex<float>*);
template void advance_roll(CurrentBackend, Compute&, const Roll&, const Complex<double>*, Complex<double>*);

}  // namespace beadtrack
