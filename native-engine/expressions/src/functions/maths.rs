//! Mathematical functions.
//!
//! Where Java computes with fdlibm, so do `libm` and [`strict_math`], whose results are the same on every
//! platform. Circular functions come from `pxfm`, which rounds correctly and is faster than the C library.

use std::cmp::Ordering;
use std::f64::consts::LN_2;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::with_primitive;

use super::nested::keys::with_keys;
use super::nested::lists::{NULL, pool, take_elements};
use super::strict_math;
use crate::catalog::Table;
use crate::conditional::are_nan;
use crate::kernel::{Args, Kernel, Otherwise, RowResult, Signature, kernel};

pub const TABLE: Table = &[
    ("sqrt", |_| unary(f64::sqrt)),
    ("cbrt", |_| unary(strict_math::cbrt)),
    ("exp", |_| unary(libm::exp)),
    ("expm1", |_| unary(libm::expm1)),
    ("ln", |_| logarithm(0.0, strict_math::log)),
    ("log2", |_| logarithm(0.0, |x| strict_math::log(x) / LN_2)),
    ("log10", |_| logarithm(0.0, strict_math::log10)),
    ("log1p", |_| logarithm(-1.0, libm::log1p)),
    ("log", |_| kernel(|args| args.binary(logarithm_to_base))),
    ("pow", |_| binary(power)),
    ("hypot", |_| binary(libm::hypot)),
    ("sin", |_| unary(pxfm::f_sin)),
    ("cos", |_| unary(pxfm::f_cos)),
    ("tan", |_| unary(pxfm::f_tan)),
    ("csc", |_| unary(|x| 1.0 / pxfm::f_sin(x))),
    ("sec", |_| unary(|x| 1.0 / pxfm::f_cos(x))),
    ("cot", |_| unary(|x| 1.0 / pxfm::f_tan(x))),
    ("asin", |_| unary(libm::asin)),
    ("acos", |_| unary(libm::acos)),
    ("atan", |_| unary(libm::atan)),
    // Adding zero turns -0.0 into 0.0.
    ("atan2", |_| binary(|y, x| libm::atan2(y + 0.0, x + 0.0))),
    ("sinh", |_| unary(libm::sinh)),
    ("cosh", |_| unary(libm::cosh)),
    ("tanh", |_| unary(strict_math::tanh)),
    ("asinh", |_| inverse_hyperbolic(1.0)),
    ("acosh", |_| inverse_hyperbolic(-1.0)),
    ("atanh", |_| unary(|x| 0.5 * (libm::log1p(x) - libm::log1p(-x)))),
    ("degrees", |_| unary(f64::to_degrees)),
    ("radians", |_| unary(f64::to_radians)),
    ("rint", |_| unary(f64::round_ties_even)),
    ("signum", |_| kernel(signum)),
    ("factorial", |_| kernel(|args| args.unary(factorial))),
    ("width_bucket", |_| kernel(width_bucket)),
    ("is_nan", |_| kernel(|args| Ok(Arc::new(BooleanArray::new(are_nan(&args.array(0)?), None))))),
    ("least", |call| least_or_greatest(call, Ordering::Less)),
    ("greatest", |call| least_or_greatest(call, Ordering::Greater)),
    ("bitmap_bucket", |_| kernel(|args| args.unary(|n: i64| Ok(n / BITMAP_BITS + i64::from(n % BITMAP_BITS > 0))))),
    ("bitmap_position", |_| {
        kernel(|args| args.unary(|n: i64| Ok(if n > 0 { n - 1 } else { n.wrapping_neg() } % BITMAP_BITS)))
    }),
    ("checked_bit_position", |_| {
        kernel(|args| args.unary(|n: i64| if (0..BITMAP_BITS).contains(&n) { Ok(n) } else { Err(Otherwise::Ask) }))
    }),
    ("bitmap_count", |_| {
        kernel(|args| {
            let bitmap = args.strings(0);
            args.each(|row| Ok(bitmap(row).iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>()))
        })
    }),
];

const BITMAP_BITS: i64 = 32 << 10;

fn unary(apply: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| args.unary(|x| Ok(apply(x))))
}

fn binary(apply: impl Fn(f64, f64) -> f64 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| args.binary(|a, b| Ok(apply(a, b))))
}

/// The result is null for an argument at or below `asymptote`.
fn logarithm(asymptote: f64, apply: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Kernel> {
    kernel(move |args| {
        let x = args.numbers::<f64>(0);
        args.each(|row| if x(row) <= asymptote { Err(Otherwise::Null) } else { Ok(apply(x(row))) })
    })
}

fn logarithm_to_base(base: f64, x: f64) -> RowResult<f64> {
    if base <= 0.0 || x <= 0.0 { Err(Otherwise::Null) } else { Ok(strict_math::log(x) / strict_math::log(base)) }
}

/// In Java, 1 or -1 to an infinite or NaN power is NaN. C differs there.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}

/// Computes Spark's formula `ln(x + sqrt(x * x + addend))`, which is less precise than a library's `asinh` and
/// `acosh`. Spark's versions differ where the square overflows, so huge values are left to Spark.
fn inverse_hyperbolic(addend: f64) -> Result<Kernel> {
    kernel(move |args| {
        args.unary(|x: f64| match x {
            _ if x.abs() > 1e150 => Err(Otherwise::Ask),
            ..1.0 if addend < 0.0 => Ok(f64::NAN),
            _ => Ok(strict_math::log(x + (x * x + addend).sqrt())),
        })
    })
}

fn signum(args: &mut Args) -> Result<ArrayRef> {
    let x = args.widened::<f64>(0)?;
    args.each(|row| Ok(if x(row) == 0.0 { x(row) } else { x(row).signum() }))
}

fn factorial(n: i32) -> RowResult<i64> {
    const FACTORIALS: [i64; 21] = {
        let (mut table, mut n) = ([1; 21], 1);
        while n < table.len() {
            table[n] = table[n - 1] * n as i64;
            n += 1;
        }
        table
    };
    FACTORIALS.get(n as usize).copied().ok_or(Otherwise::Null)
}

fn width_bucket(args: &mut Args) -> Result<ArrayRef> {
    let (value, from, to) = (args.widened::<f64>(0)?, args.widened::<f64>(1)?, args.widened::<f64>(2)?);
    let buckets = args.numbers::<i64>(3);
    args.each(|row| {
        let (value, from, to, buckets) = (value(row), from(row), to(row), buckets(row));
        if !(1..i64::MAX).contains(&buckets) || value.is_nan() || from == to || !from.is_finite() || !to.is_finite() {
            return Err(Otherwise::Null);
        }
        let (value, from, to) = if from < to { (value, from, to) } else { (-value, -from, -to) };
        Ok(match value {
            _ if value < from => 0,
            _ if value >= to => buckets + 1,
            _ => ((buckets as f64 * (value - from) / (to - from)) as i64).wrapping_add(1),
        })
    })
}

/// Nulls are skipped, and the first of equal values is kept.
fn least_or_greatest(call: &Signature, winning: Ordering) -> Result<Kernel> {
    with_primitive!(
        call.result.arrow(),
        T => kernel(move |args| {
            (1..args.values.len()).try_fold(args.array(0)?, |best, next| {
                Ok(extreme_of_two::<T>(&best, &args.array(next)?, winning))
            })
        }),
        kernel(move |args| {
            let (all, starts) = pool(args.values.iter().map(|value| &value.array))?;
            let best: Vec<u32> = with_keys!(&all, key => (0..args.rows).map(|row| {
                let offered = args.values.iter().zip(&starts).map(|(value, start)| start + (row & value.index_mask()));
                let better = |best, next| if Ord::cmp(&key(next), &key(best)) == winning { next } else { best };
                offered.filter(|index| all.is_valid(*index)).reduce(better).map_or(NULL, |index| index as u32)
            }).collect());
            take_elements(&all, &best)
        })
    )
}

fn extreme_of_two<T: Primitive>(first: &ArrayRef, second: &ArrayRef, winning: Ordering) -> ArrayRef {
    let pairs = T::values(first).iter().zip(T::values(second));
    let mut best: Vec<T> =
        pairs.map(|(a, b)| if b.normal().compare(a.normal()) == winning { *b } else { *a }).collect();
    for (missing, other) in [(first, second), (second, first)] {
        if let Some(nulls) = missing.nulls() {
            let other = T::values(other);
            (!nulls.inner()).set_indices().for_each(|row| best[row] = other[row]);
        }
    }
    let valid = first.nulls().zip(second.nulls()).map(|(a, b)| NullBuffer::new(a.inner() | b.inner()));
    T::array(best, valid)
}
