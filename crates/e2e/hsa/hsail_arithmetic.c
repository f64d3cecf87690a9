// HSAIL's arithmetic and conversions, against the host's, on special and random operands.
#include "hsail.h"

#include <fenv.h>
#include <math.h>
#include <stdarg.h>

enum { ITEMS = 640, MOST = 256 };
typedef unsigned __int128 u128;

// An operand, as every type. It is in both $dN and, by its low half, $sN.
typedef union {
  uint64_t ul; int64_t sl; uint32_t u; int32_t s; double d; float f; _Float16 h;
  uint8_t ub[8]; int8_t sb[8]; uint16_t uh[4]; int16_t sh[4]; float fs[2];
} any;
static volatile any a, b, c;

// A list of checks runs once to write the kernel, and then once for each work-item's results.
static FILE *text;
static const uint64_t *results;
static int count, failures;

// The result is in $d0 or $s0. With `real`, it is a float of that many bits, and any NaN is as good as another.
static void check(int real, any expected, const char *format, ...) {
  char instruction[200];
  va_list rest;
  va_start(rest, format), vsnprintf(instruction, sizeof instruction, format, rest), va_end(rest);
  const int is_wide = strstr(instruction, "$d0") != NULL, index = count++;
  CHECK(count <= MOST);
  if (!results) {
    fprintf(text, "mov_b32 $s0, $s3; %s; st_global_%s, [$d9 + %d];\n", instruction, is_wide ? "u64 $d0" : "u32 $s0", index * 8);
    return;
  }
  const any actual = {results[index]};
  if (!is_wide) expected.ul = real == 16 ? expected.uh[0] : expected.u;
  if (real == 16 ? actual.h != actual.h && expected.h != expected.h
      : real == 32 ? isnan(actual.f) && isnan(expected.f) : real && isnan(actual.d) && isnan(expected.d)) return;
  static char reported[MOST];
  if (actual.ul != expected.ul && (failures++, !reported[index]++))
    fprintf(stderr, "%s of %#lx, %#lx, %#lx is %#lx, not %#lx\n", instruction, a.ul, b.ul, c.ul, actual.ul, expected.ul);
}

#define INT(expected, ...) check(0, (any){expected}, __VA_ARGS__)
#define F16(expected, ...) check(16, (any){.h = expected}, __VA_ARGS__)
#define F32(expected, ...) check(32, (any){.f = expected}, __VA_ARGS__)
#define F64(expected, ...) check(64, (any){.d = expected}, __VA_ARGS__)
// A packed result, whose element `i` is `expected`.
#define EACH(field, expected) \
  ({ any r = {0}; for (int i = 0; i < sizeof r.field / sizeof *r.field; i++) r.field[i] = expected; r.ul; })
#define S1 " $s0, $s1"
#define S2 S1 ", $s2"
#define S3 S2 ", $s3"
#define D1 " $d0, $d1"
#define D2 D1 ", $d2"
#define D3 D2 ", $d3"

static uint64_t operand(void) {
  static const double reals[] = {0, 1, 0.5, 1.5, 2.5, 3, 255.5, 65504, 65520, 0x1p-24, 0x1p-14, 0x1p-149, 0x1p-126, 0x1p31,
                                 0x1p32, 0x1p63, 0x1p64, 0x1.fffffep127, 0x1p-1074, 0x1p-1022, 0x1.fffffffffffffp1023, INFINITY, NAN};
  static const int64_t integers[] = {0, 1, -1, 2, 31, 32, 63, 64, INT32_MIN, INT32_MAX, UINT32_MAX, INT64_MIN, INT64_MAX};
  any value = {random_bits()};
  double real = random_bits() % 2 ? reals[random_bits() % (sizeof reals / 8)] : value.u / 65536.0 / 77;
  real = random_bits() % 2 ? real : -real;
  switch (random_bits() % 6) {
    case 0: value.d = real; break;
    case 1: value.f = real; break;
    case 2: value.h = real; break;
    case 3: value.sl = integers[random_bits() % (sizeof integers / 8)]; break;
    case 4: value.ul >>= random_bits() % 64;
  }
  return value.ul;
}

static void compare_with_host(void (*checks)(void)) {
  char *source;
  text = open_memstream(&source, &(size_t){0});
  fprintf(text, HSAIL(module &m:1:0:$full:$large:$default; prog kernel &main(kernarg_u64 %%out, kernarg_u64 %%in) {
    workitemabsid_u64 $d8, u32(0); ld_kernarg_u64 $d9, [%%out]; mad_u64 $d9, $d8, %d, $d9;
    ld_kernarg_u64 $d7, [%%in]; mad_u64 $d7, $d8, 24, $d7; ld_v3_global_u64 ($d1, $d2, $d3), [$d7];
    cvt_u32_u64 $s1, $d1; cvt_u32_u64 $s2, $d2; cvt_u32_u64 $s3, $d3;), MOST * 8);
  checks();
  fputs("ret; };", text), fclose(text);
  uint64_t (*in)[3] = shared(ITEMS * 24), (*out)[MOST] = shared(ITEMS * MOST * 8);
  for (int i = 0; i < ITEMS * 3; i++) in[i / 3][i % 3] = operand();
  // Sums that cancel, and the one quotient that overflows.
  for (int i = 0; i < 32; i++) in[i][1] = in[i][0] ^ (i % 2 ? 0x8000000080008000 : 0);
  in[32][0] = INT32_MIN, in[33][0] = INT64_MIN, in[32][1] = in[33][1] = -1;
  dispatch(main_packet(build(assemble(source)), ITEMS, 64, out, (uint64_t)in));
  for (int i = 0; i < ITEMS; i++) a.ul = in[i][0], b.ul = in[i][1], c.ul = in[i][2], results = out[i], count = 0, checks();
  EQUAL(failures, 0);
}

static int64_t clamp(int64_t value, int64_t least, int64_t most) { return value < least ? least : value > most ? most : value; }

static void integers(void) {
  INT(a.u + b.u, "add_u32" S2), INT(a.ul - b.ul, "sub_s64" D2), INT(a.ul * b.ul + c.ul, "mad_u64" D3);
  INT((int64_t)a.s * b.s >> 32, "mulhi_s32" S2), INT((u128)a.ul * b.ul >> 64, "mulhi_u64" D2);
  INT((__int128)a.sl * b.sl >> 64, "mulhi_s64" D2);
  INT(a.u / (b.u | 1), "or_b32 $s4, $s2, 1; div_u32" S1 ", $s4"), INT((int64_t)a.s % (b.s | 1), "rem_s32" S1 ", $s4");
  INT((__int128)a.sl % (b.sl | 1), "or_b64 $d4, $d2, 1; rem_s64" D1 ", $d4");
  INT(a.s > b.s ? a.s : b.s, "max_s32" S2), INT(a.ul < b.ul ? a.ul : b.ul, "min_u64" D2);
  INT(-a.ul, "neg_s64" D1), INT(llabs(a.s), "abs_s32" S1), INT(~a.u, "not_b32" S1), INT(a.ul ^ b.ul, "xor_b64" D2);
  INT(((uint64_t)a.u + b.u) >> 32, "carry_u32" S2), INT(a.ul < b.ul, "borrow_u64" D2);
  INT((uint32_t)(a.s >> 8) * (b.s >> 8) + c.u, "shr_s32 $s4, $s1, 8; shr_s32 $s5, $s2, 8; mad24_s32 $s0, $s4, $s5, $s3");
  INT((int64_t)(a.s >> 8) * (b.s >> 8) >> 32, "mul24hi_s32 $s0, $s4, $s5");
  INT(a.u << b.u % 32, "shl_u32" S2), INT(a.sl >> b.u % 64, "shr_s64" D1 ", $s2"), INT(a.u >> b.u % 32, "shr_u32" S2);
  INT(__builtin_popcountll(a.ul), "popcount_u32_b64 $s0, $d1"), INT((a.u & b.u) | (~a.u & c.u), "bitselect_b32" S3);
  INT(({ uint32_t r = 0; for (int i = 0; i < 32; i++) r |= (a.u >> i & 1) << (31 - i); r; }), "bitrev_b32" S1);
  INT(a.ul ? __builtin_clzll(a.ul) : -1, "firstbit_u32_u64 $s0, $d1"), INT(a.u ? __builtin_ctz(a.u) : -1, "lastbit_u32_u32" S1);
  INT(a.s == 0 || a.s == -1 ? -1 : __builtin_clrsb(a.s) + 1, "firstbit_u32_s32" S1);
  const uint32_t at = b.u % 16, width = c.u % 16, ones = (1 << width) - 1, field = a.u >> at & ones;
  INT(field, "and_b32 $s4, $s2, 15; and_b32 $s5, $s3, 15; bitextract_u32" S1 ", $s4, $s5");
  INT(field > ones / 2 ? (int64_t)field - ones - 1 : field, "bitextract_s64" D1 ", $s4, $s5");
  INT((a.u & ~(ones << at)) | (c.u & ones) << at, "bitinsert_u32" S1 ", $s3, $s4, $s5"), INT(ones << at, "bitmask_b64 $d0, $s4, $s5");
  const uint64_t both = (uint64_t)b.u << 32 | a.u;
  INT(both >> c.u % 32, "bitalign_b32" S3), INT(both >> c.u % 4 * 8, "bytealign_b32" S3), INT(both, "combine_v2_b64_b32 $d0, ($s1, $s2)");
  INT(b.ul >> 32, "combine_v2_b128_b64 $q0, ($d1, $d2); expand_v4_b32_b128 ($s4, $s5, $s6, $s0), $q0");
  INT(a.s < b.s ? b.ul : c.ul, "cmp_lt_b1_s32 $c0, $s1, $s2; cmov_b64 $d0, $c0, $d2, $d3"), INT(-(a.ul >= b.ul), "cmp_ge_u32_u64 $s0, $d1, $d2");
  INT(-(a.u != 0), "cvt_b1_u32 $c0, $s1; cvt_s32_b1 $s0, $c0"), INT(a.sb[0], "cvt_s64_s8 $d0, $s1"), INT(a.sh[0], "cvt_s16_u32" S1);
  INT(a.s, "cvt_u64_s32 $d0, $s1"), INT(a.ub[0], "cvt_u8_s64 $s0, $d1");

  INT(EACH(ub, a.ub[i] + b.ub[i]), "add_pp_u8x8" D2), INT(EACH(sh, clamp(a.sh[i] - b.sh[0], -32768, 32767)), "sub_ps_sat_s16x4" D2);
  INT(EACH(sb, clamp(a.sb[0] * b.sb[i], -128, 127)), "mul_sp_sat_s8x4" S2), INT(EACH(ub, clamp(a.ub[i] * b.ub[i], 0, 255)), "mul_pp_sat_u8x4" S2);
  INT(EACH(uh, i ? c.uh[i] : a.uh[0] + b.uh[0]), "add_ss_u16x2" S2), INT(EACH(sh, a.sh[i] >> b.u % 16), "shr_s16x4" D1 ", $s2");
  INT(EACH(sb, -(a.sb[i] < b.sb[i])), "cmp_lt_pp_u8x4_s8x4" S2), INT(EACH(uh, a.uh[i] ? b.uh[i] : c.uh[i]), "cmov_u16x4" D3);
  INT(EACH(ub, i == 0 ? a.ub[3] : i == 1 ? a.ub[2] : i == 2 ? b.ub[1] : b.ub[0]), "shuffle_u8x4" S2 ", 27");
  INT(EACH(uh, (i % 2 ? b.uh : a.uh)[2 + i / 2]), "unpackhi_u16x4" D2), INT(EACH(ub, (i % 2 ? b.ub : a.ub)[i / 2]), "unpacklo_u8x4" S2);
  INT(EACH(uh, i == c.u % 4 ? b.u : a.uh[i]), "pack_u16x4_u32" D1 ", $s2, $s3"), INT(a.sb[b.u % 8], "unpack_s32_s8x8 $s0, $d1, $s2");
  INT(EACH(ub, (a.ub[i] + b.ub[i] + c.ub[i] % 2) / 2), "lerp_u8x4" S3);
  uint32_t distance = 0;
  for (int i = 0; i < 4; i++) distance += abs(a.ub[i] - b.ub[i]);
  INT(distance + c.u, "sad_u32_u8x4" S3), INT((distance << 16) + c.u, "sadhi_u16x2_u8x4" S3);
}

static long double saturate(long double value, long double least, long double most) {
  return isnan(value) ? 0 : fminl(fmaxl(value, least), most);
}

static float flushed(float value) { return fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value; }

static float fraction(float x) { return isinf(x) || x == 0 ? copysignf(0, x) : isnan(x) ? x : fminf(x - floorf(x), 0x1.fffffep-1f); }

static void floats(void) {
  F32(-a.f, "neg_f32" S1), F64(fabs(a.d), "abs_f64" D1), F32(copysignf(a.f, b.f), "copysign_f32" S2), F32(fraction(a.f), "fract_f32" S1);
  F32(ceilf(a.f), "ceil_f32" S1), F64(floor(a.d), "floor_f64" D1), F16(rintf(a.h), "rint_f16" S1), F64(trunc(a.d), "trunc_f64" D1);
  F32(fmaximum_numf(a.f, b.f), "max_f32" S2), F64(fminimum_num(a.d, b.d), "min_f64" D2);
  F32(flushed(flushed(a.f) + flushed(b.f)), "add_ftz_f32" S2), F64(flushed(a.f), "cvt_ftz_f64_f32 $d0, $s1"), F32(a.h, "cvt_f32_f16" S1);
  F32(a.fs[1] * b.fs[0], "mul_ps_f32x2 $d4, $d1, $d2; unpack_f32_f32x2 $s0, $d4, u32(1)"), F32(a.ub[2], "unpackcvt_f32_u8x4" S1 ", 2");
  INT(EACH(ub, saturate(rintf(i % 2 ? b.f : a.f), 0, 255)), "packcvt_u8x4_f32" S2 ", $s1, $s2");
  INT(isinf(a.f) || (a.f == 0 && signbit(a.f)), "class_b1_f32 $c0, $s1, u32(0x224); cvt_u32_b1 $s0, $c0");
  INT(a.d != 0, "cvt_b1_f64 $c0, $d1; cvt_u32_b1 $s0, $c0"), F32(a.h < b.h, "cmp_lt_f32_f16" S2);
  const char *names[] = {"eq", "ne", "lt", "le", "gt", "ge"};
  const int holds[] = {a.f == b.f, islessgreater(a.f, b.f), a.f < b.f, a.f <= b.f, a.f > b.f, a.f >= b.f}, nan = isunordered(a.f, b.f);
  for (const char *s = "s"; s; s = *s ? "" : NULL) {
    for (int i = 0; i < 6; i++) INT(-holds[i], "cmp_%s%s_s32_f32" S2, s, names[i]), INT(-(holds[i] || nan), "cmp_%s%su_s32_f32" S2, s, names[i]);
    INT(-nan, "cmp_%snan_s32_f32" S2, s), INT(-!nan, "cmp_%snum_s32_f32" S2, s);
  }
  // The native functions have no stated precision. These are within 1/1024.
  const float x = a.ub[0] / 64.f + 1, natives[] = {sinf(x), cosf(x), exp2f(x), log2f(x), 1 / x, 1 / sqrtf(x), sqrtf(x)};
  for (int i = 0; i < 7; i++) {
    const float actual = results ? (any){results[count]}.f : 0;
    F32(fabsf(actual - natives[i]) < 0x1p-10 ? actual : natives[i], "cvt_f32_u8 $s4, $s1; fma_f32 $s4, $s4, 0x3c800000, 0x3f800000; n%s_f32 $s0, $s4",
        (const char *[]){"sin", "cos", "exp2", "log2", "rcp", "rsqrt", "sqrt"}[i]);
  }
}

static void roundings(void) {
  for (int i = 0; i < 4; i++) {
    const char *r = (const char *[]){"near", "zero", "up", "down"}[i];
    fesetround((int[]){FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD}[i]);
    F32(a.f + b.f, "add_%s_f32" S2, r), F32(a.f * b.f, "mul_%s_f32" S2, r), F32(a.f / b.f, "div_%s_f32" S2, r);
    F32(fmaf(a.f, b.f, c.f), "fma_%s_f32" S3, r), F32(sqrtf(a.f), "sqrt_%s_f32" S1, r);
    F64(a.d - b.d, "sub_%s_f64" D2, r), F64(a.d * b.d, "mul_%s_f64" D2, r), F64(a.d / b.d, "div_%s_f64" D2, r);
    F64(fma(a.d, b.d, c.d), "fma_%s_f64" D3, r), F64(sqrt(a.d), "sqrt_%s_f64" D1, r);
    F16((double)a.h + b.h, "add_%s_f16" S2, r), F16((double)a.h * b.h, "mul_%s_f16" S2, r);
    F16((double)a.h / b.h, "div_%s_f16" S2, r), F16(sqrt(a.h), "sqrt_%s_f16" S1, r);
    F32(a.d, "cvt_%s_f32_f64 $s0, $d1", r), F16(a.d, "cvt_%s_f16_f64 $s0, $d1", r), F16(a.f, "cvt_%s_f16_f32" S1, r);
    F32(a.s, "cvt_%s_f32_s32" S1, r), F32((long double)a.ul, "cvt_%s_f32_u64 $s0, $d1", r);
    F64(a.sl, "cvt_%s_f64_s64" D1, r), F16((double)a.s, "cvt_%s_f16_s32" S1, r);
    INT((int32_t)saturate(rintf(a.f), INT32_MIN, INT32_MAX), "cvt_%si_sat_s32_f32" S1, r);
    INT((uint64_t)saturate(rint(a.d), 0, UINT64_MAX), "cvt_%si_sat_u64_f64" D1, r);
    INT((int8_t)saturate(rintf(a.h), -128, 127), "cvt_%si_sat_s8_f16" S1, r);
    fesetround(FE_TONEAREST);
  }
}

ON_BOTH_WAVE_SIZES(integer_and_packed_results_are_the_hosts) { compare_with_host(integers); }
ON_BOTH_WAVE_SIZES(float_results_are_the_hosts) { compare_with_host(floats); }
ON_BOTH_WAVE_SIZES(rounded_results_are_the_hosts) { compare_with_host(roundings); }
