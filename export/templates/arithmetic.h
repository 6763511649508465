#ifndef TILETUNE_ARITHMETIC_1
#define TILETUNE_ARITHMETIC_1
/* A spec's arithmetic, which is Python's on 64-bit integers. A fault clears *ok. */

#define TILETUNE_MOST 9223372036854775807LL
#define TILETUNE_LEAST (-TILETUNE_MOST - 1)

TILETUNE_FUNCTION long long tiletune_fault(int *ok) {
    *ok = 0;
    return 1;
}

TILETUNE_FUNCTION long long tiletune_known(int *ok, long long limit) {
    return limit < 0 ? tiletune_fault(ok) : limit;
}

TILETUNE_FUNCTION long long tiletune_add(int *ok, long long a, long long b) {
    return (b > 0 ? a > TILETUNE_MOST - b : a < TILETUNE_LEAST - b) ? tiletune_fault(ok) : a + b;
}

TILETUNE_FUNCTION long long tiletune_subtract(int *ok, long long a, long long b) {
    return (b < 0 ? a > TILETUNE_MOST + b : a < TILETUNE_LEAST + b) ? tiletune_fault(ok) : a - b;
}

TILETUNE_FUNCTION long long tiletune_multiply(int *ok, long long a, long long b) {
    if (!(((unsigned long long)a | (unsigned long long)b) >> 31) || !a || !b)
        return a * b;
    if (a > 0 ? (b > 0 ? a > TILETUNE_MOST / b : b < TILETUNE_LEAST / a)
              : (b > 0 ? a < TILETUNE_LEAST / b : a < TILETUNE_MOST / b))
        return tiletune_fault(ok);
    return a * b;
}

TILETUNE_FUNCTION long long tiletune_floor_divide(int *ok, long long a, long long b) {
    if (b == 0 || b == -1)
        return b ? tiletune_subtract(ok, 0, a) : tiletune_fault(ok);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

TILETUNE_FUNCTION long long tiletune_ceil_div(int *ok, long long a, long long b) {
    return tiletune_subtract(ok, 0, tiletune_floor_divide(ok, tiletune_subtract(ok, 0, a), b));
}

TILETUNE_FUNCTION long long tiletune_modulo(int *ok, long long a, long long b) {
    if (b == 0 || b == -1)
        return b ? 0 : tiletune_fault(ok);
    return a % b != 0 && (a % b < 0) != (b < 0) ? a % b + b : a % b;
}

/* A negative exponent would give a real, and counts as a fault. */
TILETUNE_FUNCTION long long tiletune_power(int *ok, long long base, long long exponent) {
    long long power = exponent < 0 ? tiletune_fault(ok) : 1;
    for (; exponent > 0; exponent /= 2) {
        power = exponent % 2 ? tiletune_multiply(ok, power, base) : power;
        base = exponent > 1 ? tiletune_multiply(ok, base, base) : base;
    }
    return power;
}

TILETUNE_FUNCTION long long tiletune_shift_left(int *ok, long long a, long long b) {
    if (b < 0 || b > 63)
        return b < 0 || a ? tiletune_fault(ok) : 0;
    return tiletune_multiply(ok, tiletune_multiply(ok, a, 1LL << b / 2), 1LL << (b - b / 2));
}

TILETUNE_FUNCTION long long tiletune_shift_right(int *ok, long long a, long long b) {
    return b < 0 ? tiletune_fault(ok) : a >> (b < 63 ? b : 63);
}

TILETUNE_FUNCTION long long tiletune_min(long long a, long long b) {
    return b < a ? b : a;
}

TILETUNE_FUNCTION long long tiletune_max(long long a, long long b) {
    return b > a ? b : a;
}

/* -1, 0 or 1. Compilers do not warn of it, as they do of a comparison that is always true. */
TILETUNE_FUNCTION int tiletune_compare(long long a, long long b) {
    return (a > b) - (a < b);
}

TILETUNE_FUNCTION int tiletune_compare_real(double a, double b) {
    return (a > b) - (a < b);
}

TILETUNE_FUNCTION double tiletune_min_real(double a, double b) {
    return b < a ? b : a;
}

TILETUNE_FUNCTION double tiletune_max_real(double a, double b) {
    return b > a ? b : a;
}

TILETUNE_FUNCTION double tiletune_finite(int *ok, double x) {
    return x >= -1.7976931348623157e308 && x <= 1.7976931348623157e308 ? x
                                                                       : (double)tiletune_fault(ok);
}

TILETUNE_FUNCTION double tiletune_divide_real(int *ok, double a, double b) {
    return b < 0 || b > 0 ? tiletune_finite(ok, a / b) : (double)tiletune_fault(ok);
}

/* Each subtraction is exact. */
TILETUNE_FUNCTION double tiletune_modulo_real(int *ok, double a, double b) {
    double rest = a < 0 ? -a : a, divisor = b < 0 ? -b : b, part = divisor;
    if (!(divisor > 0))
        return (double)tiletune_fault(ok);
    while (part <= rest / 2)
        part *= 2;
    while (part >= divisor) {
        rest -= part <= rest ? part : 0;
        part /= 2;
    }
    rest = a < 0 ? -rest : rest;
    return (rest < 0 && b > 0) || (rest > 0 && b < 0) ? rest + b : rest;
}

TILETUNE_FUNCTION long long tiletune_truncate(int *ok, double x) {
    return x >= -9223372036854775808.0 && x < 9223372036854775808.0 ? (long long)x
                                                                    : tiletune_fault(ok);
}

TILETUNE_FUNCTION long long tiletune_floor(int *ok, double x) {
    long long whole = tiletune_truncate(ok, x);
    return whole - ((double)whole > x);
}

TILETUNE_FUNCTION long long tiletune_ceil(int *ok, double x) {
    long long whole = tiletune_truncate(ok, x);
    return whole + ((double)whole < x);
}

TILETUNE_FUNCTION long long tiletune_whole(int *ok, double x) {
    return tiletune_floor(ok, x) == tiletune_ceil(ok, x) ? tiletune_floor(ok, x)
                                                         : tiletune_fault(ok);
}

TILETUNE_FUNCTION double tiletune_floor_divide_real(int *ok, double a, double b) {
    double quotient = tiletune_divide_real(ok, a - tiletune_modulo_real(ok, a, b), b);
    return quotient > -4e15 && quotient < 4e15 ? (double)tiletune_floor(ok, quotient + 0.5)
                                               : quotient;
}

TILETUNE_FUNCTION double tiletune_power_real(int *ok, double base, long long exponent) {
    double power = 1;
    long long rest = exponent;
    for (; rest; rest /= 2) {
        power = rest % 2 ? tiletune_finite(ok, power * base) : power;
        base = rest / 2 ? tiletune_finite(ok, base * base) : base;
    }
    return exponent < 0 ? tiletune_divide_real(ok, 1, power) : power;
}

/* These two need no libm, work in constant expressions, and are exact where the result is whole. */
TILETUNE_FUNCTION double tiletune_sqrt(int *ok, double x) {
    double root = 1, before = 0;
    if (!(x > 0))
        return x < 0 ? (double)tiletune_fault(ok) : 0;
    while (root < x / root)
        root *= 2;
    do {
        before = root;
        root = (root + x / root) / 2;
    } while (root < before);
    return before;
}

TILETUNE_FUNCTION double tiletune_log2(int *ok, double x) {
    double whole = 0, ratio = 0, series = 0;
    int term = 0;
    if (!(x > 0))
        return (double)tiletune_fault(ok);
    while (x >= 1.5 || x < 0.75) {
        whole += x < 1 ? -1 : 1;
        x *= x < 1 ? 2 : 0.5;
    }
    ratio = (x - 1) / (x + 1);
    for (term = 25; term > 0; term -= 2)
        series = series * ratio * ratio + 1.0 / term;
    return whole + 2.8853900817779268 * ratio * series;
}

#endif
