//! `approx_percentile`: Greenwald and Khanna's summary, compressed at the same moments as Spark's, so
//! that the same rows give the same estimate.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::{Result, exec_err};
use firesteel_columns::primitive::Primitive;

use super::summary::Summary;
use super::value_bytes::{lists, take_bytes};
use super::{Accumulator, Definition};

/// Values are buffered until there are this many, and then inserted together, as in Spark's
/// `QuantileSummaries`.
const PENDING_LIMIT: usize = 50_000;
/// Spark compresses a summary that has this many samples. Inserting `PENDING_LIMIT` values always exceeds it,
/// so here it is only written into the buffer.
const COMPRESS_THRESHOLD: i32 = 10_000;
/// A buffer whose ranks add up to more than this is damaged, since no table has so many rows. Below it, sums of
/// ranks cannot overflow.
const MAX_RANKS: u64 = 1 << 56;

/// The constants are the fractions and the relative error.
pub fn quantiles(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    let error = f64::values(definition.constant(1)?.1)[0];
    Ok(Quantiles { fractions: definition.doubles(0)?, error }.accumulator())
}

struct Quantiles {
    fractions: Vec<f64>,
    error: f64,
}

#[derive(Clone, Copy)]
struct Sample {
    value: f64,
    /// The paper's `g`: how far this sample's lowest possible rank is from that of the sample before it.
    gap: i64,
    /// How far this sample's highest possible rank is from its lowest.
    delta: i64,
}

#[derive(Clone, Default)]
struct Digest {
    samples: Vec<Sample>,
    count: i64,
    pending: Vec<f64>,
}

impl Quantiles {
    /// The widest range of ranks that one sample may stand for, in a summary of `count` values.
    fn max_rank_range(&self, count: i64) -> f64 {
        2.0 * self.error * count as f64
    }

    /// Inserts the pending values among the samples, and compresses the result.
    fn insert_pending(&self, digest: &mut Digest) {
        if digest.pending.is_empty() {
            return;
        }
        let mut pending = std::mem::take(&mut digest.pending);
        pending.iter_mut().filter(|value| value.is_nan()).for_each(|nan| *nan = f64::NAN);
        pending.sort_unstable_by(f64::total_cmp);
        let mut merged = Vec::with_capacity(digest.samples.len() + pending.len());
        let mut old = digest.samples.iter().copied().peekable();
        for (index, value) in pending.iter().copied().enumerate() {
            merged.extend(std::iter::from_fn(|| old.next_if(|sample| sample.value <= value)));
            digest.count += 1;
            let is_extreme = merged.is_empty() || old.peek().is_none() && index + 1 == pending.len();
            merged.push(Sample {
                value,
                gap: 1,
                delta: if is_extreme { 0 } else { self.max_rank_range(digest.count) as i64 },
            });
        }
        merged.extend(old);
        digest.samples = compress(&merged, self.max_rank_range(digest.count));
    }

    fn combine(&self, digest: &mut Digest, other: Digest) {
        if digest.count == 0 {
            *digest = other;
        } else if other.count > 0 {
            let sides = [&digest.samples, &other.samples];
            let extra_delta = [other.count, digest.count].map(|count| self.max_rank_range(count) as i64);
            let mut merged = Vec::with_capacity(sides[0].len() + sides[1].len());
            let mut taken = [0, 0];
            while let (Some(own), Some(theirs)) = (sides[0].get(taken[0]), sides[1].get(taken[1])) {
                let (side, sample) = if own.value < theirs.value { (0, own) } else { (1, theirs) };
                let delta = sample.delta + if taken[1 - side] > 0 { extra_delta[side] } else { 0 };
                merged.push(Sample { delta, ..*sample });
                taken[side] += 1;
            }
            merged.extend(sides[0][taken[0]..].iter().chain(&sides[1][taken[1]..]));
            digest.count += other.count;
            digest.samples = compress(&merged, self.max_rank_range(digest.count));
        }
    }

    /// Appends the estimates, unless the digest is empty.
    fn estimate(&self, Digest { samples, count, .. }: &Digest, estimates: &mut Vec<f64>) {
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return };
        let tolerance = samples.iter().map(|sample| sample.gap + sample.delta).max().unwrap_or(0) / 2;
        estimates.extend(self.fractions.iter().map(|fraction| {
            if *fraction <= self.error {
                return first.value;
            }
            let rank = (fraction * *count as f64).ceil() as i64;
            let mut lowest_rank = 0;
            let close = samples.iter().find(|sample| {
                lowest_rank += sample.gap;
                (lowest_rank + sample.delta - tolerance..=lowest_rank + tolerance).contains(&rank)
            });
            close.filter(|_| *fraction < 1.0 - self.error).unwrap_or(last).value
        }));
    }
}

/// Going from the greatest sample down, each one absorbs its lower neighbours while its range of ranks stays
/// below `max_rank_range`. The least sample is never absorbed.
fn compress(samples: &[Sample], max_rank_range: f64) -> Vec<Sample> {
    let [least, others @ ..] = samples else { return Vec::new() };
    let mut kept: Vec<Sample> = Vec::new();
    for sample in others.iter().rev() {
        match kept.last_mut() {
            Some(above) if ((sample.gap + above.gap + above.delta) as f64) < max_rank_range => above.gap += sample.gap,
            _ => kept.push(*sample),
        }
    }
    if kept.last().is_none_or(|above| least.value <= above.value) {
        kept.push(*least);
    }
    kept.reverse();
    kept
}

impl Summary for Quantiles {
    type State = Digest;
    type Batch = ArrayRef;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        Ok((Arc::clone(&arguments[0]), arguments[0].nulls().cloned()))
    }

    fn add(&self, digest: &mut Digest, values: &ArrayRef, row: usize) -> Result<()> {
        digest.pending.push(f64::values(values)[row]);
        if digest.pending.len() >= PENDING_LIMIT {
            self.insert_pending(digest);
        }
        Ok(())
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        self.prepare_arguments(buffers)
    }

    fn merge(&self, digest: &mut Digest, buffers: &ArrayRef, row: usize) -> Result<()> {
        let bytes = &mut buffers.as_binary_view().value(row);
        // The threshold and the error are the same in every buffer.
        take_bytes::<12>(bytes)?;
        let (count, length) = (i64::from_be_bytes(take_bytes(bytes)?), i32::from_be_bytes(take_bytes(bytes)?));
        let sample = |_| {
            let (value, gap) = (f64::from_be_bytes(take_bytes(bytes)?), i64::from_be_bytes(take_bytes(bytes)?));
            Ok(Sample { value, gap, delta: i64::from_be_bytes(take_bytes(bytes)?) })
        };
        let samples: Vec<_> = (0..length).map(sample).collect::<Result<_>>()?;
        let ranks = samples.iter().flat_map(|sample| [sample.gap, sample.delta]);
        let total = ranks.fold(count as u64, |total, rank| total.saturating_add(rank as u64));
        if total > MAX_RANKS {
            return exec_err!("the buffer of an approximate percentile is damaged");
        }
        self.insert_pending(digest);
        self.combine(digest, Digest { samples, count, pending: Vec::new() });
        Ok(())
    }

    fn buffers(&self, digests: &mut [Digest]) -> Result<Vec<ArrayRef>> {
        let (mut buffers, mut bytes) = (BinaryViewBuilder::with_capacity(digests.len()), Vec::new());
        for digest in digests {
            self.insert_pending(digest);
            bytes.clear();
            bytes.extend(COMPRESS_THRESHOLD.to_be_bytes());
            bytes.extend(self.error.to_be_bytes());
            bytes.extend(digest.count.to_be_bytes());
            bytes.extend((digest.samples.len() as i32).to_be_bytes());
            for Sample { value, gap, delta } in &digest.samples {
                bytes.extend([value.to_be_bytes(), gap.to_be_bytes(), delta.to_be_bytes()].as_flattened());
            }
            buffers.try_append_value(&bytes)?;
        }
        Ok(vec![Arc::new(buffers.finish())])
    }

    fn finish(&self, digests: &mut [Digest]) -> Result<Vec<ArrayRef>> {
        let mut estimates = Vec::new();
        for digest in digests.iter_mut() {
            self.insert_pending(digest);
            self.estimate(digest, &mut estimates);
        }
        let lengths = digests.iter().map(|digest| (!digest.samples.is_empty()).then_some(self.fractions.len()));
        Ok(vec![lists(lengths, f64::array(estimates, None))?])
    }

    fn heap_bytes(digest: &Digest) -> usize {
        digest.samples.capacity() * size_of::<Sample>() + 8 * digest.pending.capacity()
    }
}
