//! Arithmetic on integers and floats.

use arrow::array::ArrowNativeTypeOp;
use datafusion_common::Result;

use super::Table;
use super::decimal::{power_of_ten, scale_double};
use crate::kernel::{Kernel, Otherwise, Signature, kernel};
use crate::primitive::Primitive;
use crate::{Mode, with_float, with_integer, with_type};

/// An operation that wraps around in legacy mode and otherwise notices overflow.
macro_rules! overflowing {
    ($arity:ident, |$($x:ident),+| $integer:expr, $float:expr) => {
        |call| {
            let (of, otherwise) = (call.result.arrow(), call.on_error());
            with_integer!(
                &of,
                T => if call.mode == Mode::Legacy {
                    kernel(|args| args.$arity(|$($x: T),+| Ok($integer.0)))
                } else {
                    kernel(move |args| args.$arity(|$($x: T),+| match $integer {
                        (value, false) => Ok(value),
                        (_, true) => Err(otherwise),
                    }))
                },
                with_float!(
                    &of,
                    T => kernel(|args| args.$arity(|$($x: T),+| Ok($float))),
                    Err(call.unsupported())
                )
            )
        }
    };
}

macro_rules! bitwise {
    ($arity:ident, |$($x:ident),+| $value:expr) => {
        |call| with_integer!(
            call.result.arrow(),
            T => kernel(|args| args.$arity(|$($x: T),+| Ok($value))),
            Err(call.unsupported())
        )
    };
}

/// Java takes the distance modulo the width, as Rust's wrapping shifts do.
macro_rules! shift {
    (|$x:ident, $by:ident| $value:expr) => {
        |call| with_integer!(
            call.result.arrow(),
            T => kernel(|args| args.binary(|$x: T, by: i32| {
                let $by = by as u32;
                Ok($value as T)
            })),
            Err(call.unsupported())
        )
    };
}

pub const TABLE: Table = &[
    ("add", overflowing!(binary, |a, b| a.overflowing_add(b), a + b)),
    ("subtract", overflowing!(binary, |a, b| a.overflowing_sub(b), a - b)),
    ("multiply", overflowing!(binary, |a, b| a.overflowing_mul(b), a * b)),
    ("negate", overflowing!(unary, |a| a.overflowing_neg(), -a)),
    ("abs", overflowing!(unary, |a| a.overflowing_abs(), a.abs())),
    ("divide", |call| dividing(call, |a: f64, b| Some(a / b))),
    // Only `MIN div -1` overflows, and Spark decides what that gives.
    ("integral_divide", |call| dividing(call, i64::checked_div)),
    ("remainder", remainder),
    ("pmod", pmod),
    ("sqrt", |_| kernel(|args| args.unary(|a: f64| Ok(a.sqrt())))),
    ("floor", |_| kernel(|args| args.unary(|a: f64| Ok(a.floor() as i64)))),
    ("ceil", |_| kernel(|args| args.unary(|a: f64| Ok(a.ceil() as i64)))),
    ("round", round),
    ("bit_and", bitwise!(binary, |a, b| a & b)),
    ("bit_or", bitwise!(binary, |a, b| a | b)),
    ("bit_xor", bitwise!(binary, |a, b| a ^ b)),
    ("bit_not", bitwise!(unary, |a| !a)),
    ("shift_left", shift!(|a, by| a.wrapping_shl(by))),
    ("shift_right", shift!(|a, by| a.wrapping_shr(by))),
    ("shift_right_unsigned", shift!(|a, by| a.cast_unsigned().wrapping_shr(by))),
];

fn dividing<T: Primitive>(
    call: &Signature,
    apply: impl Fn(T, T) -> Option<T> + Send + Sync + 'static,
) -> Result<Kernel> {
    let by_zero = call.on_error();
    kernel(move |args| {
        args.binary(|a, b: T| if b == T::ZERO { Err(by_zero) } else { apply(a, b).ok_or(Otherwise::Ask) })
    })
}

fn remainder(call: &Signature) -> Result<Kernel> {
    crate::with_primitive!(
        call.result.arrow(),
        T => dividing(call, |a: T, b| Some(a.mod_wrapping(b))),
        Err(call.unsupported())
    )
}

fn pmod(call: &Signature) -> Result<Kernel> {
    use arrow::datatypes::DataType as D;
    // Every hash partitioning ends in this.
    if let Some(divisor) = call.arguments[1].as_literal()
        && divisor.data_type() == &D::Int32
        && let &[divisor @ 1..=i32::MAX] = i32::values(divisor)
        && divisor.count_ones() == 1
    {
        return kernel(move |args| args.unary(|a: i32| Ok(a & (divisor - 1))));
    }
    with_type!(
        call.result.arrow(),
        [D::Int32 => i32, D::Int64 => i64, D::Float32 => f32, D::Float64 => f64],
        T => dividing(call, |a: T, b| {
            let rest = a.mod_wrapping(b);
            Some(if rest < T::ZERO { rest.add_wrapping(b).mod_wrapping(b) } else { rest })
        }),
        Err(call.unsupported())
    )
}

/// Rounds a double to between 0 and 22 places, for which the power of ten is exact.
fn round(call: &Signature) -> Result<Kernel> {
    let places = i32::values(call.literal(1)?)[0] as u8;
    let unit = power_of_ten(places) as f64;
    kernel(move |args| args.unary(|a: f64| Ok(scale_double(a, unit)? as f64 / unit)))
}
