//! Parquet's plain encoding of numbers and strings.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::ArrowNativeType;
use bytes::{Buf, Bytes};
use firesteel_columns::primitive::Primitive;
use parquet::errors::Result;

use super::damaged;

pub trait Plain: ArrowNativeType {
    /// Takes `count` values off the front of `bytes`. What they point into is added to `buffers`.
    fn read(bytes: &mut Bytes, count: usize, out: &mut Vec<Self>, buffers: &mut Vec<Buffer>) -> Result<()>;

    fn dictionary(page: Bytes, count: usize, buffers: &mut Vec<Buffer>) -> Result<ScalarBuffer<Self>> {
        copied(page, count, buffers)
    }

    /// # Safety
    ///
    /// Each value is the default, or `read` made it when the same buffers were at these places.
    unsafe fn finish(values: Vec<Self>, buffers: Vec<Buffer>, nulls: Option<NullBuffer>) -> ArrayRef;
}

fn copied<T: Plain>(mut page: Bytes, count: usize, buffers: &mut Vec<Buffer>) -> Result<ScalarBuffer<T>> {
    let mut values = Vec::new();
    T::read(&mut page, count, &mut values, buffers).map(|()| values.into())
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Plain for $number {
            fn read(bytes: &mut Bytes, count: usize, out: &mut Vec<Self>, _: &mut Vec<Buffer>) -> Result<()> {
                let stored = bytes.as_chunks().0.get(..count).ok_or_else(damaged)?;
                out.extend(stored.iter().map(|value| Self::from_le_bytes(*value)));
                bytes.advance(count * size_of::<Self>());
                Ok(())
            }

            fn dictionary(page: Bytes, count: usize, buffers: &mut Vec<Buffer>) -> Result<ScalarBuffer<Self>> {
                let is_usable = page.as_ptr().cast::<Self>().is_aligned() && count <= page.len() / size_of::<Self>();
                if is_usable { Ok(ScalarBuffer::new(page.into(), 0, count)) } else { copied(page, count, buffers) }
            }

            unsafe fn finish(values: Vec<Self>, _: Vec<Buffer>, nulls: Option<NullBuffer>) -> ArrayRef {
                Self::array(values, nulls)
            }
        }
    )*};
}
numbers!(i32, i64, f32, f64);

/// The views of strings.
impl Plain for u128 {
    fn read(bytes: &mut Bytes, count: usize, out: &mut Vec<Self>, buffers: &mut Vec<Buffer>) -> Result<()> {
        let (mut end, mut any_long) = (0, false);
        let (page, buffer, first) = (bytes.as_ref(), buffers.len() as u32, out.len());
        if count > page.len() / 4 {
            return Err(damaged());
        }
        out.resize(first + count, 0);
        for view in &mut out[first..] {
            let rest = page.get(end..).ok_or_else(damaged)?;
            let (length, string) = rest.split_first_chunk().ok_or_else(damaged)?;
            let length = u32::from_le_bytes(*length) as usize;
            let string = string.get(..length).ok_or_else(damaged)?;
            // A view starts as the stored value does: with the length, and then the first bytes.
            *view = match rest.first_chunk().copied().map(Self::from_le_bytes) {
                Some(front) if length > 12 => {
                    Self::from(front as u64) | Self::from(u64::from(buffer) | (end as u64 + 4) << 32) << 64
                }
                Some(front) => front & Self::MAX >> (8 * (12 - length)),
                None => make_view(string, buffer, end as u32 + 4),
            };
            (end, any_long) = (end + 4 + length, any_long | (length > 12));
        }
        let read = bytes.split_to(end);
        if any_long {
            buffers.push(read.into());
        }
        Ok(())
    }

    unsafe fn finish(views: Vec<Self>, buffers: Vec<Buffer>, nulls: Option<NullBuffer>) -> ArrayRef {
        // SAFETY: `read` checked each view against its buffer, and the default is the empty string.
        Arc::new(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
    }
}
