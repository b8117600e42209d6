//! Record shredding, as in Dremel: takes a column apart into leaves with Parquet's repetition and definition levels.
//!
//! The levels depend only on what is nullable, so they are the same for the legacy layouts of lists.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, UInt32Array};
use arrow::compute::take;
use datafusion_common::{Result, exec_err};
use firesteel_columns::SparkType;
use firesteel_columns::columnar::Field;

/// An entry for each value, each null, and each empty list.
#[derive(Clone, Default)]
pub struct Levels {
    /// Empty for a leaf that is not inside a list or a map.
    pub repetitions: Vec<u8>,
    pub definitions: Vec<u8>,
    pub max_repetition: u8,
    /// The definition level of an entry that has a value.
    pub max_definition: u8,
}

pub struct ShreddedLeaf {
    pub levels: Levels,
    /// Only the values that are not null.
    pub values: ArrayRef,
}

pub fn shred(field: &Field, column: &ArrayRef) -> Result<Vec<ShreddedLeaf>> {
    let levels = Levels { definitions: vec![0; column.len()], ..Levels::default() };
    let mut leaves = Vec::new();
    Shredder { levels, rows: (0..column.len() as u32).collect() }.descend(field, column, &mut leaves)?;
    Ok(leaves)
}

/// The levels computed so far, on the way from a top-level column down to a leaf.
#[derive(Clone)]
struct Shredder {
    levels: Levels,
    /// For each entry that has a value at this depth, its row in the array at this depth. Ascending.
    rows: Vec<u32>,
}

impl Shredder {
    fn descend(mut self, field: &Field, array: &ArrayRef, leaves: &mut Vec<ShreddedLeaf>) -> Result<()> {
        if field.nullable {
            self.add_nullable_level(array);
        } else if array.null_count() > 0 && self.rows.iter().any(|row| array.is_null(*row as usize)) {
            return exec_err!("cannot write a null to {}, which is declared not to hold any", field.name);
        }
        match field.of {
            SparkType::Struct(_) => self.descend_each(&field.children, array.as_struct().columns(), leaves),
            SparkType::Array(_) => {
                let list = array.as_list();
                self.enter_list(list).descend(&field.children[0], list.values(), leaves)
            }
            SparkType::Map(..) => {
                let list = array.as_list();
                self.enter_list(list).descend_each(&field.children, list.values().as_struct().columns(), leaves)
            }
            _ => {
                let is_whole = self.rows.len() == array.len();
                let values =
                    if is_whole { Arc::clone(array) } else { take(array, &UInt32Array::from(self.rows), None)? };
                leaves.push(ShreddedLeaf { levels: self.levels, values });
                Ok(())
            }
        }
    }

    fn descend_each(&self, fields: &[Field], arrays: &[ArrayRef], leaves: &mut Vec<ShreddedLeaf>) -> Result<()> {
        fields.iter().zip(arrays).try_for_each(|(field, array)| self.clone().descend(field, array, leaves))
    }

    /// Adds a nullable level. Entries with a value get the next definition level, and null entries keep theirs for
    /// good.
    fn add_nullable_level(&mut self, array: &ArrayRef) {
        let depth = self.levels.max_definition;
        self.levels.max_definition += 1;
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.levels.definitions.iter_mut().for_each(|level| *level += u8::from(*level == depth));
            return;
        };
        let mut kept = 0;
        for (index, level) in self.levels.definitions.iter_mut().filter(|level| **level == depth).enumerate() {
            let row = self.rows[index];
            let is_valid = nulls.is_valid(row as usize);
            *level += u8::from(is_valid);
            self.rows[kept] = row;
            kept += usize::from(is_valid);
        }
        self.rows.truncate(kept);
    }

    /// Gives each element of a list an entry of its own.
    fn enter_list(&self, list: &ListArray) -> Self {
        let outer = &self.levels;
        let mut levels = Levels {
            max_repetition: outer.max_repetition + 1,
            max_definition: outer.max_definition + 1,
            ..Levels::default()
        };
        let mut elements = Vec::new();
        let mut lists = self.rows.iter().map(|row| &list.offsets()[*row as usize..]);
        for (entry, definition) in outer.definitions.iter().enumerate() {
            let offsets = if *definition == outer.max_definition { lists.next() } else { None };
            let range = offsets.map_or(0..0, |offsets| offsets[0] as u32..offsets[1] as u32);
            levels.repetitions.push(outer.repetitions.get(entry).copied().unwrap_or(0));
            if range.is_empty() {
                levels.definitions.push(*definition);
            } else {
                let end = levels.definitions.len() + range.len();
                levels.repetitions.resize(end, levels.max_repetition);
                levels.definitions.resize(end, levels.max_definition);
                elements.extend(range);
            }
        }
        Self { levels, rows: elements }
    }
}
