//! `histogram_numeric`: Ben-Haim and Tom-Tov's streaming histogram. While there are too many bins, the nearest
//! two are merged.
//!
//! The buffer is big-endian. It has the maximum number of bins, the number in use, and each bin's centre and
//! height.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::buffer::NullBuffer;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::struct_array;
use firesteel_jvm::interrupt;

use super::summary::Summary;
use super::value_bytes::{lists, take_bytes};
use super::{Accumulator, Definition};

/// The constant is the maximum number of bins.
pub fn histogram(definition: &Definition) -> Result<Box<dyn Accumulator>> {
    Ok(Histogram { max_bins: i32::values(definition.constant(0)?.1)[0] as usize }.accumulator())
}

struct Histogram {
    max_bins: usize,
}

#[derive(Clone, Copy)]
struct Bin {
    centre: f64,
    height: f64,
}

#[derive(Clone, Default)]
struct Bins {
    all: Vec<Bin>,
    tie_breaker: JavaRandom,
}

/// `java.util.Random`, with the seed that Spark gives each histogram.
#[derive(Clone)]
struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_DEEC_E66D;

    /// Java's `next(bits)`, a step of a 48-bit linear congruential generator.
    fn next_bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) % (1 << 48);
        self.0 >> (48 - count)
    }

    /// Java's `nextDouble`.
    fn next_double(&mut self) -> f64 {
        ((self.next_bits(26) << 27) + self.next_bits(27)) as f64 / (1u64 << 53) as f64
    }
}

impl Default for JavaRandom {
    fn default() -> Self {
        Self(31183 ^ Self::MULTIPLIER)
    }
}

impl Bins {
    /// The index at which a value belongs. Spark's binary search stops at the first comparison that involves a
    /// NaN, and so does this one.
    fn search(&self, value: f64) -> usize {
        let (mut low, mut high) = (0, self.all.len());
        while low < high {
            let middle = (low + high) / 2;
            match self.all[middle].centre {
                centre if centre > value => high = middle,
                centre if centre < value => low = middle + 1,
                _ => return middle,
            }
        }
        low
    }

    /// The index of the first of the two nearest bins. Among equally near pairs, one is chosen at random as in
    /// Spark.
    fn nearest_pair(&mut self) -> usize {
        let mut gaps = self.all.windows(2).map(|pair| pair[1].centre - pair[0].centre).enumerate();
        let (mut chosen, mut least) = gaps.next().unwrap_or_default();
        let mut tied = 1.0;
        for (index, gap) in gaps {
            if gap < least {
                (chosen, least, tied) = (index, gap, 1.0);
            } else if gap == least {
                tied += 1.0;
                if self.tie_breaker.next_double() <= 1.0 / tied {
                    chosen = index;
                }
            }
        }
        chosen
    }

    fn reduce_to(&mut self, max_bins: usize) -> Result<()> {
        while self.all.len() > max_bins {
            if max_bins > 1024 {
                interrupt::check()?;
            }
            let index = self.nearest_pair();
            let first = self.all[index];
            let second = self.all.remove(index + 1);
            let height = first.height + second.height;
            let centre = first.centre * (first.height / height) + second.centre / height * second.height;
            self.all[index] = Bin { centre, height };
        }
        Ok(())
    }
}

impl Summary for Histogram {
    type State = Bins;
    type Batch = ArrayRef;

    fn prepare_arguments(&self, arguments: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        Ok((Arc::clone(&arguments[0]), arguments[0].nulls().cloned()))
    }

    fn add(&self, bins: &mut Bins, values: &ArrayRef, row: usize) -> Result<()> {
        let value = f64::values(values)[row];
        let index = bins.search(value);
        match bins.all.get_mut(index) {
            Some(bin) if bin.centre == value => bin.height += 1.0,
            _ => bins.all.insert(index, Bin { centre: value, height: 1.0 }),
        }
        bins.reduce_to(self.max_bins)
    }

    fn prepare_buffers(&self, buffers: &[ArrayRef]) -> Result<(ArrayRef, Option<NullBuffer>)> {
        self.prepare_arguments(buffers)
    }

    fn merge(&self, bins: &mut Bins, buffers: &ArrayRef, row: usize) -> Result<()> {
        let mut buffer = buffers.as_binary_view().value(row);
        let was_empty = bins.all.is_empty();
        let [_max_bins, used] = [take_bytes(&mut buffer)?, take_bytes(&mut buffer)?].map(i32::from_be_bytes);
        for _ in 0..used {
            let [centre, height] = [take_bytes(&mut buffer)?, take_bytes(&mut buffer)?].map(f64::from_be_bytes);
            bins.all.push(Bin { centre, height });
        }
        if !was_empty {
            // Java puts NaNs of either sign last.
            let key = |bin: &Bin| if bin.centre.is_nan() { f64::NAN } else { bin.centre };
            bins.all.sort_by(|a, b| key(a).total_cmp(&key(b)));
        }
        bins.reduce_to(self.max_bins)
    }

    fn buffers(&self, states: &mut [Bins]) -> Result<Vec<ArrayRef>> {
        let (mut buffers, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
        for bins in states {
            bytes.clear();
            bytes.extend([self.max_bins as i32, bins.all.len() as i32].into_iter().flat_map(i32::to_be_bytes));
            bytes.extend(bins.all.iter().flat_map(|bin| [bin.centre, bin.height]).flat_map(f64::to_be_bytes));
            buffers.try_append_value(&bytes)?;
        }
        Ok(vec![Arc::new(buffers.finish())])
    }

    fn finish(&self, states: &mut [Bins]) -> Result<Vec<ArrayRef>> {
        let (centres, heights) = states.iter().flat_map(|bins| &bins.all).map(|bin| (bin.centre, bin.height)).unzip();
        let pairs = struct_array(vec![f64::array(centres, None), f64::array(heights, None)], None)?;
        Ok(vec![lists(states.iter().map(|bins| Some(bins.all.len()).filter(|count| *count > 0)), pairs)?])
    }

    fn heap_bytes(bins: &Bins) -> usize {
        bins.all.capacity() * size_of::<Bin>()
    }
}
