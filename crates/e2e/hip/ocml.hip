// The device math library against the host's `long double`, within the bounds of the library's own manual (OCML.md).
// Every function sees edge values, every magnitude, and the range in which it is interesting.
#include <cfloat>
#include <cmath>

#include "testing.h"

using Exact = long double;
const Exact pi = 3.14159265358979323846264338327950288L;

// A format: what holds its values in memory, its precision, and the exponents of its least and greatest normal numbers.
template <class Stored_, int digits_, int least_, int greatest_> struct Format {
  using Stored = Stored_;
  static constexpr int digits = digits_, least = least_, greatest = greatest_;

  static Exact unit(Exact x) { return ldexpl(1, std::max(x == 0 ? least : ilogbl(x), least) - digits + 1); }
  static Exact overflow() { return ldexpl(1, greatest + 1); }
  static Exact largest() { return overflow() - ldexpl(1, greatest - digits + 1); }

  static Stored nearest(Exact x) {
    if (!std::isfinite(x)) return x;
    const Exact rounded = rintl(x / unit(x)) * unit(x);
    return fabsl(rounded) < overflow() ? rounded : x * INFINITY;
  }
};
using Half = Format<float, 11, -14, 15>;
using Single = Format<float, 24, -126, 127>;
using Double = Format<double, 53, -1022, 1023>;

constexpr u32 edge_count = 32, count = edge_count * edge_count + 2048;

template <class F> Exact edge(u32 index) {
  const Exact step = F::unit(1), normal = ldexpl(1, F::least), tiny = F::unit(0);
  const Exact sizes[edge_count / 2] = {0, tiny, normal - tiny, normal, 0.5, 1 - step / 2, 1, 1 + step,
                                       pi / 2, 2, 2.5, 3, 1 / step + 1, F::largest(), INFINITY, NAN};
  return index % 2 ? -sizes[index / 2] : sizes[index / 2];
}

// Argument `which` of sample `i`. All pairs of edge values come first.
template <class F> typename F::Stored argument(u32 i, u32 which, Exact reach) {
  if (i < edge_count * edge_count) return F::nearest(edge<F>(which ? i / edge_count : i % edge_count));
  const u32 seed = 8 * i + 4 * which;
  const Exact fraction = ldexpl((u64)mix(seed) << 32 | mix(seed + 1), -63) - 1;
  const int lowest = F::least - F::digits, exponent = lowest + mix(seed + 2) % (F::greatest + 2 - lowest);
  return F::nearest(i % 2 ? reach * fraction : ldexpl(fraction, exponent));
}

// A bound of 0 asks for the correctly rounded value.
template <class F> bool is_within(Exact actual, Exact exact, int bound) {
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual);
  if (actual == F::nearest(exact)) return true;
  // An infinity counts as the first power of two that is out of range.
  const auto finite = [](Exact x) { return fmaxl(fminl(x, F::overflow()), -F::overflow()); };
  return bound && !std::isinf(exact) && fabsl(finite(actual) - finite(exact)) <= bound * F::unit(finite(exact));
}

template <class T, class Function> __global__ void evaluate(T *out, const T *x, const T *y, Function function) {
  out[global_id()] = function(x[global_id()], y[global_id()]);
}

// What a reference returns where the manual gives no bound.
const Exact unbounded = LDBL_MAX / 3;

template <class F, class Function, class Reference>
void check_function(int line, int bound, Exact reach, Function function, Reference reference) {
  using T = typename F::Stored;
  const auto x = tabulate(count, [&](u32 i) { return argument<F>(i, 0, reach); });
  const auto y = tabulate(count, [&](u32 i) { return argument<F>(i, 1, reach); });
  Buffer<T> out(count), first(x), second(y);
  evaluate<<<count / 256, 256>>>(out.data, first.data, second.data, function);
  std::vector<T> results = out.read(line);
  for (u32 i = 0; i < count; i++) {
    const Exact exact = reference(F(), (Exact)x[i], (Exact)y[i]);
    if (exact != unbounded && !is_within<F>(results[i], exact, bound)) {
      std::ostringstream text;
      text << "with " << F::digits << " bits, " << std::hexfloat << x[i] << " and " << y[i] << " give " << results[i]
           << ", not " << (double)exact;
      fail(line, text.str());
    }
    // Which of two NaN operands survives is the host's choice.
    if (std::isnan(results[i])) results[i] = NAN;
  }
  record(results);
}

#define CHECK(F, T, bound, reach, call, exact)                                      \
  check_function<F>(                                                                \
      __LINE__, bound, reach,                                                       \
      [] __device__(F::Stored first, F::Stored second) -> F::Stored {               \
        [[maybe_unused]] const T x = first, y = second;                             \
        return (T)(call);                                                           \
      },                                                                            \
      [](auto format, Exact x, Exact y) -> Exact { return exact; })

// A library function in all three formats. `arguments` are made of `x` and `y`, and so is `exact`.
#define FUNCTION(name, parameters, arguments, single_bound, double_bound, half_bound, reach, exact) \
  extern "C" __device__ _Float16 __ocml_##name##_f16 parameters(_Float16);                          \
  extern "C" __device__ float __ocml_##name##_f32 parameters(float);                                \
  extern "C" __device__ double __ocml_##name##_f64 parameters(double);                              \
  CASE(ocml_##name) {                                                                               \
    CHECK(Single, float, single_bound, reach, __ocml_##name##_f32 arguments, exact);                \
    CHECK(Double, double, double_bound, reach, __ocml_##name##_f64 arguments, exact);               \
    CHECK(Half, _Float16, half_bound, reach, __ocml_##name##_f16 arguments, exact);                 \
  }
#define ONE(T) (T)
#define TWO(T) (T, T)
#define THREE(T) (T, T, T)
#define WITH_INT(T) (T, int)
#define UNARY(name, ...) FUNCTION(name, ONE, (x), __VA_ARGS__)
#define BINARY(name, ...) FUNCTION(name, TWO, (x, y), __VA_ARGS__)

// sin(pi x), with the argument reduced exactly.
Exact sin_pi(Exact x) {
  const Exact rest = remainderl(x, 2);
  return sinl(pi * (fabsl(rest) <= 0.5 ? rest : copysignl(1, rest) - rest));
}

Exact cos_pi(Exact x) { return sin_pi(0.5 - fabsl(remainderl(x, 2))); }

Exact inverse_erfc(Exact y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y > 1) return -inverse_erfc(2 - y);
  Exact x = sqrtl(-logl(y));
  for (int step = 0; step < 12; step++) {
    const Exact excess = y > 0.5 ? (1 - y) - erfl(x) : erfcl(x) - y;
    x += log1pl(excess / y) * erfcl(x) * expl(x * x) * sqrtl(pi) / 2;
  }
  return x;
}

__host__ __device__ int small_integer(double y) { return y > -3000 && y < 3000 ? (int)y : 7; }

// One rounding, where `long double` would round twice.
template <class F> Exact quotient(F, Exact x, Exact y) { return F::digits == 53 ? (double)x / (double)y : x / y; }
Exact fused(Double, double x, double y, double z) { return std::fma(x, y, z); }
Exact fused(Single, float x, float y, float z) { return std::fma(x, y, z); }
Exact fused(Half, Exact x, Exact y, Exact z) { return x * y + z; }

// Two faults of the library itself. In ROCm 5.2 the half-precision sine tests for the wrong classes, and gives NaN for
// finite arguments. In ROCm 5 the single-precision gamma misses its bound for negative arguments.
constexpr bool has_bad_sine = HIP_VERSION < 50300000, has_bad_gamma = HIP_VERSION_MAJOR < 7;
template <class F> Exact sine(F, Exact x) { return has_bad_sine && F::digits == 11 ? unbounded : sinl(x); }
template <class F> Exact true_gamma(F, Exact x) {
  return has_bad_gamma && F::digits == 24 && x < 0 ? unbounded : tgammal(x);
}

// clang-format off
//    name       f32 f64 f16  reach  reference
UNARY(acos,       4,  4,  2,   1,    acosl(x))
UNARY(acosh,      4,  4,  2,   8,    acoshl(x))
UNARY(asin,       4,  4,  2,   1,    asinl(x))
UNARY(asinh,      4,  4,  2,   8,    asinhl(x))
UNARY(atan,       5,  5,  2,   8,    atanl(x))
UNARY(atanh,      5,  5,  2,   1,    atanhl(x))
UNARY(cbrt,       2,  2,  2,   8,    cbrtl(x))
UNARY(rcbrt,      2,  2,  2,   8,    1 / cbrtl(x))
UNARY(sin,        4,  4,  2,   50,   sine(format, x))
UNARY(cos,        4,  4,  2,   50,   cosl(x))
UNARY(tan,        5,  5,  2,   50,   tanl(x))
UNARY(sinpi,      4,  4,  2,   8,    sin_pi(x))
UNARY(cospi,      4,  4,  2,   8,    cos_pi(x))
UNARY(sinh,       4,  4,  2,   16,   sinhl(x))
UNARY(cosh,       4,  4,  2,   16,   coshl(x))
UNARY(tanh,       5,  5,  2,   8,    tanhl(x))
UNARY(erf,        16, 16, 4,   6,    erfl(x))
UNARY(erfc,       16, 16, 4,   12,   erfcl(x))
UNARY(erfcinv,    7,  8,  3,   2,    inverse_erfc(x))
UNARY(exp,        3,  3,  2,   110,  expl(x))
UNARY(exp2,       3,  3,  2,   155,  exp2l(x))
UNARY(exp10,      3,  3,  2,   48,   exp10l(x))
UNARY(expm1,      3,  3,  2,   16,   expm1l(x))
UNARY(log,        3,  3,  2,   4,    logl(x))
UNARY(log2,       3,  3,  2,   4,    log2l(x))
UNARY(log10,      3,  3,  2,   4,    log10l(x))
UNARY(log1p,      2,  2,  2,   2,    log1pl(x))
UNARY(lgamma,     6,  4,  3,   16,   x > 0 ? lgammal(x) : unbounded)
UNARY(tgamma,     16, 16, 4,   40,   true_gamma(format, x))
UNARY(rsqrt,      2,  2,  1,   8,    1 / sqrtl(x))
UNARY(sqrt,       3,  3,  1,   8,    sqrtl(x))
UNARY(ceil,       0,  0,  0,   8,    ceill(x))
UNARY(floor,      0,  0,  0,   8,    floorl(x))
UNARY(trunc,      0,  0,  0,   8,    truncl(x))
UNARY(rint,       0,  0,  0,   8,    rintl(x))
UNARY(round,      0,  0,  0,   8,    roundl(x))
UNARY(logb,       0,  0,  0,   8,    logbl(x))
BINARY(atan2,     6,  6,  2,   8,    atan2l(x, y))
BINARY(hypot,     4,  4,  2,   8,    hypotl(x, y))
BINARY(pow,       16, 16, 4,   16,   powl(x, y))
BINARY(fmod,      0,  0,  0,   8,    fmodl(x, y))
BINARY(remainder, 0,  0,  0,   8,    remainderl(x, y))
BINARY(fmax,      0,  0,  0,   8,    fmaxl(x, y))
BINARY(fmin,      0,  0,  0,   8,    fminl(x, y))
FUNCTION(fma,   THREE,    (x, y, -x),            0,  0,  0, 2,    fused(format, x, y, -x))
FUNCTION(ldexp, WITH_INT, (x, small_integer(y)), 0,  0,  0, 2200, ldexpl(x, small_integer(y)))
FUNCTION(pown,  WITH_INT, (x, small_integer(y)), 16, 16, 4, 16,   powl(x, small_integer(y)))
// clang-format on

CASE(division) {
  CHECK(Single, float, 0, 8, x / y, quotient(format, x, y));
  CHECK(Double, double, 0, 8, x / y, quotient(format, x, y));
  CHECK(Half, _Float16, 1, 8, x / y, quotient(format, x, y));
}
