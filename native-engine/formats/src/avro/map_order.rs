//! The order of a map's entries.
//!
//! Spark reads a map through a `java.util.HashMap`, so it lists the entries in that table's order and
//! keeps the last value of a repeated key. The table's size and the keys' hash codes differ between
//! releases of Avro. So each distinct list of keys is sent to the JVM, where the user's own release of Avro orders
//! it.

use std::ops::Range;

use arrow::array::{BinaryViewArray, UInt32Array};
use datafusion_common::{Result, internal_datafusion_err};
use firesteel_columns::varint::{push_varint, zigzag};
use firesteel_jvm::{JvmCallback, Request};
use hashbrown::HashMap;

/// The maps of one column, as they are stored.
pub struct StoredMaps<'a> {
    pub keys: &'a BinaryViewArray,
    pub lengths: &'a [usize],
    /// For each map, the number of entries in its first block, from which Avro may size the hash table.
    pub first_blocks: &'a [usize],
    pub has_java_string_keys: bool,
}

impl StoredMaps<'_> {
    /// Returns the length of each map as Spark reads it, and the indexes of the stored entries in Spark's order.
    pub fn in_spark_order(&self, jvm: &JvmCallback) -> Result<(Vec<usize>, UInt32Array)> {
        let mut request = vec![u8::from(self.has_java_string_keys)];
        let mut numbers = HashMap::<Vec<u8>, usize>::new();
        let mut maps = Vec::new();
        let mut encoded = Vec::new();
        let mut first = 0;
        for (length, first_block) in self.lengths.iter().zip(self.first_blocks) {
            self.encode(first..first + length, *first_block, &mut encoded);
            let next_number = numbers.len();
            let number = *numbers.entry_ref(encoded.as_slice()).or_insert(next_number);
            if number == next_number {
                request.extend(&encoded);
            }
            maps.push((first as u32, number));
            first += length;
        }

        let answer = jvm.send(Request::OrderMaps, &request)?.unwrap_or_default();
        let answer: Vec<_> = answer.as_chunks().0.iter().map(|number| u32::from_le_bytes(*number)).collect();
        let mut rest = answer.as_slice();
        let next_order = |_| {
            let length = *rest.split_off_first()?;
            rest.split_off(..length as usize)
        };
        let orders: Option<Vec<_>> = (0..numbers.len()).map(next_order).collect();
        let orders = orders.ok_or_else(|| internal_datafusion_err!("the order of maps is cut short"))?;
        let lengths = maps.iter().map(|(_, number)| orders[*number].len()).collect();
        let entries = maps.iter().flat_map(|(first, number)| orders[*number].iter().map(move |index| first + index));
        Ok((lengths, entries.collect()))
    }

    /// Encodes an Avro map with the same keys and the same first block, whose values are the indexes of its entries.
    fn encode(&self, entries: Range<usize>, first_block: usize, out: &mut Vec<u8>) {
        out.clear();
        // A map that is cut off has fewer entries than its first block declares.
        let (start, border) = (entries.start, entries.start + first_block.min(entries.len()));
        for block in [start..border, border..entries.end].into_iter().filter(|block| !block.is_empty()) {
            push_count(block.len(), out);
            for entry in block {
                let key = self.keys.value(entry);
                push_count(key.len(), out);
                out.extend_from_slice(key);
                push_count(entry - start, out);
            }
        }
        push_count(0, out);
    }
}

fn push_count(count: usize, out: &mut Vec<u8>) {
    push_varint(zigzag(count as i64), out);
}
