//! The writers of booleans, numbers, dates and timestamps.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, ToByteSlice};
use datafusion_common::{Result, exec_err};
use firesteel_columns::SparkType;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::varint::{push_varint, zigzag};

use super::Context;
use super::column::ValueWriter;
use super::metadata::ColumnEncoding;
use super::statistics::Statistics;
use super::streams::{BitWriter, Blocks, EncodedStream, RunWriter, StreamWriter};
use super::strings::Strings;
use crate::orc::{Encoding, StreamKind};

type Finished = Result<(ColumnEncoding, Vec<EncodedStream>)>;

pub fn writer(of: &SparkType) -> Result<Box<dyn ValueWriter>> {
    use SparkType as T;
    use StreamKind::{Data, Secondary};
    Ok(match *of {
        T::Boolean => Box::new(BitWriter::new()),
        T::Byte => Box::new(RunWriter::bytes(Data)),
        T::Short | T::Int | T::Long | T::Date | T::TimestampNtz | T::YearMonthInterval | T::DayTimeInterval => {
            Box::new(Integers { runs: RunWriter::signed(Data), are_dates: *of == T::Date })
        }
        T::Float | T::Double => Box::new(Floats(StreamWriter::new(Data))),
        T::Decimal { scale, .. } => {
            Box::new(Decimals { digits: StreamWriter::new(Data), scales: RunWriter::signed(Secondary), scale })
        }
        T::Timestamp => {
            Box::new(Timestamps { seconds: RunWriter::signed(Data), nanos: RunWriter::unsigned(Secondary) })
        }
        T::String => Box::new(Strings::with_dictionary()),
        T::Binary => Box::new(Strings::direct()),
        _ => return exec_err!("cannot write {of:?} to ORC"),
    })
}

impl ValueWriter for BitWriter {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, _: &mut Context) -> Result<()> {
        let flags = values.as_boolean().values();
        statistics.add_to_sum(Some(flags.count_set_bits() as i128));
        self.bits.append_buffer(flags);
        Ok(())
    }

    fn end_row_group(&mut self, _: &mut Context) -> Result<()> {
        BitWriter::end_row_group(self);
        Ok(())
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::Direct.into(), vec![BitWriter::finish(*self, StreamKind::Data, blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        BitWriter::held_bytes(self)
    }
}

impl ValueWriter for RunWriter<u8> {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, context: &mut Context) -> Result<()> {
        statistics.add_integers(i8::values(values));
        RunWriter::write(self, i8::values(values).iter().map(|value| *value as u8), &mut context.blocks)
    }

    fn end_row_group(&mut self, context: &mut Context) -> Result<()> {
        RunWriter::end_row_group(self, &mut context.blocks)
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::Direct.into(), vec![RunWriter::finish(*self, blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        RunWriter::held_bytes(self)
    }
}

struct Integers {
    runs: RunWriter<i64>,
    are_dates: bool,
}

impl Integers {
    fn add<T>(&mut self, values: &[T], statistics: &mut Statistics, blocks: &mut Blocks) -> Result<()>
    where
        T: Copy + Ord + Into<i64> + Into<i128>,
    {
        statistics.add_integers(values);
        self.runs.write(values.iter().map(|value| (*value).into()), blocks)
    }
}

impl ValueWriter for Integers {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, context: &mut Context) -> Result<()> {
        let values = &if self.are_dates { context.in_stored_calendar(values)? } else { values.clone() };
        let blocks = &mut context.blocks;
        match values.data_type() {
            DataType::Int16 => self.add(i16::values(values), statistics, blocks),
            DataType::Int32 => self.add(i32::values(values), statistics, blocks),
            _ => self.add(i64::values(values), statistics, blocks),
        }
    }

    fn end_row_group(&mut self, context: &mut Context) -> Result<()> {
        self.runs.end_row_group(&mut context.blocks)
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::DirectV2.into(), vec![self.runs.finish(blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        self.runs.held_bytes()
    }
}

struct Floats(StreamWriter);

impl ValueWriter for Floats {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, context: &mut Context) -> Result<()> {
        if *values.data_type() == DataType::Float32 {
            statistics.add_floats(f32::values(values).iter().map(|value| f64::from(*value)));
            self.0.pending.extend_from_slice(f32::values(values).to_byte_slice());
        } else {
            statistics.add_floats(f64::values(values).iter().copied());
            self.0.pending.extend_from_slice(f64::values(values).to_byte_slice());
        }
        self.0.store_full_blocks(&mut context.blocks)
    }

    fn end_row_group(&mut self, context: &mut Context) -> Result<()> {
        self.0.end_row_group(&mut context.blocks)
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::Direct.into(), vec![self.0.finish(blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        self.0.held_bytes()
    }
}

/// Each value loses the trailing zeros of its fraction, and so has a scale of its own.
struct Decimals {
    digits: StreamWriter,
    scales: RunWriter<i64>,
    scale: u8,
}

/// Returns the scale that is left.
#[inline]
fn push_narrow_decimal(mut digits: i64, mut scale: u8, out: &mut Vec<u8>) -> i64 {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    push_varint(zigzag(digits), out);
    scale.into()
}

fn push_wide_decimal(mut digits: i128, mut scale: u8, out: &mut Vec<u8>) -> i64 {
    // Dividing 128 bits is slow, so most zeros go in large steps.
    for zeros in [8, 1] {
        let power = 10_i128.pow(zeros.into());
        while i64::try_from(digits).is_err() && scale >= zeros && digits % power == 0 {
            (digits, scale) = (digits / power, scale - zeros);
        }
    }
    if let Ok(narrow) = i64::try_from(digits) {
        return push_narrow_decimal(narrow, scale, out);
    }
    let mut rest = (digits << 1 ^ digits >> 127) as u128;
    while rest > u64::MAX.into() {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    push_varint(rest as u64, out);
    scale.into()
}

impl ValueWriter for Decimals {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, context: &mut Context) -> Result<()> {
        let (out, scale, blocks) = (&mut self.digits.pending, self.scale, &mut context.blocks);
        if *values.data_type() == DataType::Int64 {
            statistics.add_integers(i64::values(values));
            self.scales
                .write(i64::values(values).iter().map(|value| push_narrow_decimal(*value, scale, out)), blocks)?;
        } else {
            statistics.add_integers(i128::values(values));
            self.scales
                .write(i128::values(values).iter().map(|value| push_wide_decimal(*value, scale, out)), blocks)?;
        }
        self.digits.store_full_blocks(blocks)
    }

    fn end_row_group(&mut self, context: &mut Context) -> Result<()> {
        self.digits.end_row_group(&mut context.blocks)?;
        self.scales.end_row_group(&mut context.blocks)
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::DirectV2.into(), vec![self.digits.finish(blocks)?, self.scales.finish(blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        self.digits.held_bytes() + self.scales.held_bytes()
    }
}

struct Timestamps {
    seconds: RunWriter<i64>,
    nanos: RunWriter<i64>,
}

/// The lowest three bits count the trailing zeros of the nanoseconds, less one.
fn stored_nanos(micros: i64) -> i64 {
    let (mut digits, mut zeros) = (micros.rem_euclid(1_000_000), 3);
    if digits == 0 {
        return 0;
    }
    while digits % 10 == 0 {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    digits << 3 | (zeros - 1)
}

/// ORC's writer rounds the milliseconds towards zero, and its readers make up for that.
fn stored_seconds(micros: i64) -> i64 {
    micros.div_euclid(1000) / 1000
}

/// The milliseconds that a reader will make of a timestamp.
fn millis_as_read(micros: i64) -> i64 {
    let (seconds, millis) = (stored_seconds(micros), micros.rem_euclid(1_000_000) / 1000);
    1000 * (seconds - i64::from(seconds < 0 && millis > 0)) + millis
}

impl ValueWriter for Timestamps {
    fn write(&mut self, values: &ArrayRef, statistics: &mut Statistics, context: &mut Context) -> Result<()> {
        let julian = context.in_stored_calendar(values)?;
        let micros = i64::values(&julian);
        let millis = i64::array(micros.iter().map(|micros| millis_as_read(*micros)).collect(), None);
        let local = context.local_millis(millis)?;
        let local_micros =
            |(millis, micros): (&i64, &i64)| i128::from(*millis) * 1000 + i128::from(micros.rem_euclid(1000));
        statistics.add_integers(&i64::values(&local).iter().zip(micros).map(local_micros).collect::<Vec<_>>());
        let epoch = context.zone.epoch;
        self.seconds.write(micros.iter().map(|micros| stored_seconds(*micros) - epoch), &mut context.blocks)?;
        self.nanos.write(micros.iter().map(|micros| stored_nanos(*micros)), &mut context.blocks)
    }

    fn end_row_group(&mut self, context: &mut Context) -> Result<()> {
        self.seconds.end_row_group(&mut context.blocks)?;
        self.nanos.end_row_group(&mut context.blocks)
    }

    fn finish(self: Box<Self>, blocks: &mut Blocks) -> Finished {
        Ok((Encoding::DirectV2.into(), vec![self.seconds.finish(blocks)?, self.nanos.finish(blocks)?]))
    }

    fn held_bytes(&self) -> usize {
        self.seconds.held_bytes() + self.nanos.held_bytes()
    }
}
