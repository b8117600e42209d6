//! The updatable form of a DataSketches sketch of the type `HLL_8`. Numbers are little-endian.

use datafusion_common::{Result, exec_err};

use super::sketch::{Coupon, Coupons, LIST_SLOTS, Registers, Size, Sketch};
use crate::aggregates::value_bytes::next;

const VERSION: u8 = 1;
const FAMILY: u8 = 7;

// Flags.
const EMPTY: u8 = 4;
const UNITED: u8 = 16;

// Modes, with the bit for `HLL_8`.
const LIST: u8 = 8;
const TABLE: u8 = 9;
const DENSE: u8 = 10;

pub fn write(sketch: &Sketch, size: Size, out: &mut Vec<u8>) {
    let start = |header_words: u8| [header_words, VERSION, FAMILY, size.bits];
    match sketch {
        Sketch::Sparse(coupons) => {
            let slots = coupons.slots.len().max(LIST_SLOTS);
            let slot_bits = slots.ilog2() as u8;
            if coupons.is_list() {
                let flags = if coupons.count == 0 { EMPTY } else { 0 };
                out.extend([start(2), [slot_bits, flags, coupons.count as u8, LIST]].as_flattened());
            } else {
                out.extend([start(3), [slot_bits, 0, 0, TABLE], (coupons.count as u32).to_le_bytes()].as_flattened());
            }
            let end = out.len() + slots * size_of::<Coupon>();
            out.extend(coupons.slots.iter().flat_map(|coupon| coupon.0.to_le_bytes()));
            out.resize(end, 0);
        }
        Sketch::Dense(registers) => {
            let flags = if registers.is_united { UNITED } else { 0 };
            let [low, high] = registers.weights;
            out.extend([start(10), [0, flags, registers.lowest, DENSE]].as_flattened());
            out.extend([registers.running_estimate, low, high].map(f64::to_le_bytes).as_flattened());
            out.extend(u64::from(registers.at_lowest).to_le_bytes());
            out.extend(&registers.ranks);
        }
    }
}

pub fn read(mut bytes: &[u8], size: Size) -> Result<Sketch> {
    let [_, version, family, bits, _, flags, lowest, mode] = next(&mut bytes)?;
    let sketch = match mode {
        _ if (version, family, bits) != (VERSION, FAMILY, size.bits) => None,
        LIST => read_coupons(bytes),
        TABLE => bytes.get(size_of::<u32>()..).and_then(read_coupons),
        DENSE => {
            let mut double = || next(&mut bytes).map(f64::from_le_bytes);
            let (running_estimate, weights) = (double()?, [double()?, double()?]);
            let at_lowest = u64::from_le_bytes(next(&mut bytes)?) as u32;
            let (ranks, is_united) = (bytes.to_vec(), flags & UNITED != 0);
            let registers = Registers { ranks, weights, running_estimate, is_united, lowest, at_lowest };
            (bytes.len() == size.registers()).then(|| Sketch::Dense(Box::new(registers)))
        }
        _ => None,
    };
    sketch.map_or_else(|| exec_err!("the buffer of hll_sketch_agg is no sketch of {} bits", size.bits), Ok)
}

fn read_coupons(bytes: &[u8]) -> Option<Sketch> {
    let slots: Vec<_> = bytes.as_chunks().0.iter().map(|slot| Coupon(u32::from_le_bytes(*slot))).collect();
    let coupons = Coupons { count: slots.iter().filter(|slot| **slot != Coupon::NONE).count(), slots };
    let has_room = coupons.slots.len() >= LIST_SLOTS && coupons.wanted_slots().is_none();
    (has_room && coupons.slots.len().is_power_of_two()).then_some(Sketch::Sparse(coupons))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: Size = Size { bits: 9, first_estimate: 49.0 };

    fn written(sketch: &Sketch) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(sketch, SIZE, &mut bytes);
        bytes
    }

    #[test]
    fn each_mode_is_read_back_and_refused_when_cut_short() {
        for (values, length) in [(0, 40), (7, 40), (8, 140), (25, 268), (48, 268), (49, 552)] {
            let mut sketch = Sketch::default();
            (0..values).for_each(|value: u64| sketch.add(Coupon::of(&value.to_le_bytes()), SIZE));
            let bytes = written(&sketch);
            assert_eq!(bytes.len(), length);
            assert_eq!(written(&read(&bytes, SIZE).unwrap()), bytes);
            assert!(read(&bytes[..length - 4], SIZE).is_err());
            assert!(read(&bytes, Size { bits: 10, ..SIZE }).is_err());
        }
    }
}
