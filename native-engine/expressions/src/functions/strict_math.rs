//! The functions of Java's `StrictMath` whose last bit `libm` rounds in another way.
//!
//! Java specifies them by the methods of fdlibm, so the order of the operations here is not free.

use std::f64::consts::LOG10_E;

/// Each constant is split into a high and a low part. The high part ends in zero bits, so that multiplying it by an
/// exponent is exact.
const LN_2_PARTS: [f64; 2] = [f64::from_bits(0x3FE6_2E42_FEE0_0000), f64::from_bits(0x3DEA_39EF_3579_3C76)];
const LOG10_2_PARTS: [f64; 2] = [f64::from_bits(0x3FD3_4413_509F_6000), f64::from_bits(0x3D59_FEF3_11F1_2B36)];

/// The coefficients of s², s⁴ and so on in the polynomial for ln((1 + s) / (1 - s)) / s - 2.
const LOG_SERIES: [u64; 7] = [
    0x3FE5_5555_5555_5593,
    0x3FD9_9999_9997_FA04,
    0x3FD2_4924_9422_9359,
    0x3FCC_71C5_1D8E_78AF,
    0x3FC7_4664_96CB_03DE,
    0x3FC3_9A09_D078_C69F,
    0x3FC2_F112_DF3E_5244,
];

const FRACTION_BITS: u64 = (1 << 52) - 1;
/// Makes a subnormal number a normal one.
const TWO_TO_54: f64 = (1u64 << 54) as f64;

/// A positive, finite number as a fraction from 1 to 2, and a power of two.
fn split(x: f64) -> (f64, i32) {
    let (bits, shift) = if x.is_normal() { (x.to_bits(), 0) } else { ((x * TWO_TO_54).to_bits(), 54) };
    (f64::from_bits(bits & FRACTION_BITS | 1f64.to_bits()), (bits >> 52) as i32 - 1023 - shift)
}

pub fn log(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log(x);
    }
    let (fraction, power) = split(x);
    let top_fraction_bits = (fraction.to_bits() & FRACTION_BITS) >> 32;
    // From about the square root of two on, half the fraction is nearer to 1 than the fraction is.
    let (offset, power) =
        if top_fraction_bits >= 0x6_A09C { (fraction / 2.0 - 1.0, power + 1) } else { (fraction - 1.0, power) };
    let [high, low] = LN_2_PARTS.map(|part| f64::from(power) * part);
    if top_fraction_bits == 0 || top_fraction_bits >= 0xF_FFFE {
        return high - (offset * offset * (0.5 - 1.0 / 3.0 * offset) - low - offset);
    }
    let ratio = offset / (2.0 + offset);
    let square = ratio * ratio;
    let fourth = square * square;
    let terms = LOG_SERIES.map(f64::from_bits);
    let series = square * (terms[0] + fourth * (terms[2] + fourth * (terms[4] + fourth * terms[6])))
        + fourth * (terms[1] + fourth * (terms[3] + fourth * terms[5]));
    let half_square = 0.5 * offset * offset;
    let shortfall = match top_fraction_bits {
        0x6_147A..=0x6_B851 => half_square - (ratio * (half_square + series) + low),
        _ => ratio * (offset - series) - low,
    };
    high - (shortfall - offset)
}

pub fn log10(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log10(x);
    }
    let (fraction, power) = split(x);
    let (fraction, power) = if power < 0 { (fraction / 2.0, power + 1) } else { (fraction, power) };
    let [high, low] = LOG10_2_PARTS.map(|part| f64::from(power) * part);
    low + LOG10_E * log(fraction) + high
}

pub fn tanh(x: f64) -> f64 {
    let magnitude = match x.abs() {
        22.0.. => 1.0,
        large @ 1.0.. => 1.0 - 2.0 / (libm::expm1(2.0 * large) + 2.0),
        small => {
            let less_one = libm::expm1(-2.0 * small);
            -less_one / (less_one + 2.0)
        }
    };
    magnitude.copysign(x)
}

pub fn cbrt(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() {
        return x;
    }
    let magnitude = x.abs();
    // Dividing the exponent by three gives a guess that is good to 5 bits. A rational function improves it to 23
    // bits, and one step of Newton's method to full precision.
    let third = |of: f64, bias: u64| ((of.to_bits() >> 32) / 3 + bias) << 32;
    let guess = f64::from_bits(match magnitude * TWO_TO_54 {
        _ if magnitude.is_normal() => third(magnitude, 715_094_163),
        scaled => third(scaled, 696_219_795) | scaled.to_bits() & u64::from(u32::MAX),
    });
    let error = 19.0 / 35.0 + guess * guess / magnitude * guess;
    let better = guess * (5.0 / 14.0 + 45.0 / 28.0 / (error + 99.0 / 70.0 - 864.0 / 1225.0 / error));
    // Rounded up to 20 bits, so that its square is exact.
    let short = f64::from_bits(((better.to_bits() >> 32) + 1) << 32);
    let quotient = magnitude / (short * short);
    (short + short * ((quotient - short) / (short + short + quotient))).copysign(x)
}
