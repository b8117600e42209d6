//! Reads and writes a DataSketches `HLL_8` sketch in the library's updatable layout. Numbers are little-endian.

use datafusion_common::{Result, exec_err};

use super::sketch::{Coupon, Coupons, LIST_SLOTS, Registers, Sketch, SketchSize};
use crate::aggregates::value_bytes::take_bytes;

const VERSION: u8 = 1;
const FAMILY: u8 = 7;

// Flags.
const EMPTY: u8 = 4;
const UNION: u8 = 16;

// Modes, with the bit for `HLL_8`.
const LIST: u8 = 8;
const TABLE: u8 = 9;
const DENSE: u8 = 10;

pub fn write(sketch: &Sketch, size: SketchSize, out: &mut Vec<u8>) {
    let preamble = |preamble_ints: u8| [preamble_ints, VERSION, FAMILY, size.bits];
    match sketch {
        Sketch::Sparse(coupons) => {
            let slots = coupons.slots.len().max(LIST_SLOTS);
            let slot_bits = slots.ilog2() as u8;
            if coupons.is_list() {
                let flags = if coupons.count == 0 { EMPTY } else { 0 };
                out.extend([preamble(2), [slot_bits, flags, coupons.count as u8, LIST]].as_flattened());
            } else {
                out.extend(
                    [preamble(3), [slot_bits, 0, 0, TABLE], (coupons.count as u32).to_le_bytes()].as_flattened(),
                );
            }
            let end = out.len() + slots * size_of::<Coupon>();
            out.extend(coupons.slots.iter().flat_map(|coupon| coupon.0.to_le_bytes()));
            out.resize(end, 0);
        }
        Sketch::Dense(registers) => {
            let flags = if registers.is_union { UNION } else { 0 };
            let [low, high] = registers.weights;
            out.extend([preamble(10), [0, flags, registers.lowest, DENSE]].as_flattened());
            out.extend([registers.hip_estimate, low, high].map(f64::to_le_bytes).as_flattened());
            out.extend(u64::from(registers.at_lowest).to_le_bytes());
            out.extend(&registers.ranks);
        }
    }
}

pub fn read(mut bytes: &[u8], size: SketchSize) -> Result<Sketch> {
    let [_, version, family, bits, _, flags, lowest, mode] = take_bytes(&mut bytes)?;
    let sketch = match mode {
        _ if (version, family, bits) != (VERSION, FAMILY, size.bits) => None,
        LIST => read_coupons(bytes),
        TABLE => bytes.get(size_of::<u32>()..).and_then(read_coupons),
        DENSE => {
            let mut double = || take_bytes(&mut bytes).map(f64::from_le_bytes);
            let (hip_estimate, weights) = (double()?, [double()?, double()?]);
            let at_lowest = u64::from_le_bytes(take_bytes(&mut bytes)?) as u32;
            let ranks = bytes.to_vec();
            let is_union = flags & UNION != 0;
            let registers = Registers { ranks, weights, hip_estimate, is_union, lowest, at_lowest };
            (bytes.len() == size.registers()).then(|| Sketch::Dense(Box::new(registers)))
        }
        _ => None,
    };
    sketch.map_or_else(|| exec_err!("the buffer of hll_sketch_agg is no sketch of {} bits", size.bits), Ok)
}

fn read_coupons(bytes: &[u8]) -> Option<Sketch> {
    let slots: Vec<_> = bytes.as_chunks().0.iter().map(|slot| Coupon(u32::from_le_bytes(*slot))).collect();
    let coupons = Coupons { count: slots.iter().filter(|slot| **slot != Coupon::NONE).count(), slots };
    let has_room = coupons.slots.len() >= LIST_SLOTS && coupons.grown_slots().is_none();
    (has_room && coupons.slots.len().is_power_of_two()).then_some(Sketch::Sparse(coupons))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIZE: SketchSize = SketchSize { bits: 9, first_estimate: 49.0 };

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
            assert!(read(&bytes, SketchSize { bits: 10, ..SIZE }).is_err());
        }
    }
}
