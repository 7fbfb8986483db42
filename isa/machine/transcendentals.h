// Each gives a double that rounds to f32 as the true value would, whatever the host's library.
#pragma once

namespace ipusim {

double accurate_exp(double x);
double accurate_ln(double x);
double accurate_tanh(double x);
double accurate_sigmoid(double x);
double accurate_inverse_sqrt(double x);

}  // namespace ipusim
