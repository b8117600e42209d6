//! Aggregates that keep one of their inputs: `min`, `max`, `first` and `last`.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::with_primitive;

use super::fold::Fold;
use super::pick_by::pick_by;
use super::pick_rule::Rule;
use super::{Accumulator, Definition, Targets};

pub fn pick(definition: &Definition, rule: Rule) -> Result<Box<dyn Accumulator>> {
    fn of<K: Kind>(rule: Rule) -> Result<Box<dyn Accumulator>> {
        Ok(Pick::<K> { rule, heap_growth: 0, kind: PhantomData }.accumulator())
    }
    match definition.buffers[0].arrow() {
        DataType::Boolean => of::<Booleans>(rule),
        DataType::BinaryView => of::<Strings>(rule),
        other => with_primitive!(&other, T => of::<Numbers<T>>(rule), Ok(pick_by(definition, rule))),
    }
}

/// How values of one physical type are read, compared and kept.
trait Kind: Send + 'static {
    type Read<'a>: Copy;
    type Kept: Clone + Send;

    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Self::Read<'a>;
    fn compare(new: Self::Read<'_>, kept: &Self::Kept) -> Ordering;
    fn keep(value: Self::Read<'_>) -> Self::Kept;
    fn array<'a>(values: impl Iterator<Item = Option<&'a Self::Kept>>) -> ArrayRef;

    fn heap_bytes(_: &Self::Kept) -> usize {
        0
    }
}

struct Numbers<T>(PhantomData<T>);

impl<T: Primitive> Kind for Numbers<T> {
    type Read<'a> = T;
    type Kept = T;

    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Self::Read<'a> {
        let values = T::values(array);
        |row| values[row]
    }

    fn compare(new: T, kept: &T) -> Ordering {
        new.normal().compare(kept.normal())
    }

    fn keep(value: T) -> T {
        value
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a T>>) -> ArrayRef {
        T::collect(values.map(Option::<&T>::copied))
    }
}

struct Booleans;

impl Kind for Booleans {
    type Read<'a> = bool;
    type Kept = bool;

    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Self::Read<'a> {
        let values = array.as_boolean();
        |row| values.value(row)
    }

    fn compare(new: bool, kept: &bool) -> Ordering {
        new.cmp(kept)
    }

    fn keep(value: bool) -> bool {
        value
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a bool>>) -> ArrayRef {
        Arc::new(values.map(Option::<&bool>::copied).collect::<BooleanArray>())
    }
}

struct Strings;

impl Kind for Strings {
    type Read<'a> = &'a [u8];
    type Kept = Box<[u8]>;

    fn reader<'a>(array: &'a ArrayRef) -> impl Fn(usize) -> Self::Read<'a> {
        let values = array.as_binary_view();
        |row| values.value(row)
    }

    fn compare(new: &[u8], kept: &Box<[u8]>) -> Ordering {
        new.cmp(kept)
    }

    fn keep(value: &[u8]) -> Box<[u8]> {
        value.into()
    }

    fn array<'a>(values: impl Iterator<Item = Option<&'a Box<[u8]>>>) -> ArrayRef {
        Arc::new(values.collect::<BinaryViewArray>())
    }

    fn heap_bytes(kept: &Box<[u8]>) -> usize {
        kept.len().next_multiple_of(16)
    }
}

struct Pick<K> {
    rule: Rule,
    heap_growth: isize,
    kind: PhantomData<K>,
}

impl<K: Kind> Pick<K> {
    /// Only the rows valid in `offered` compete.
    fn offer(
        &mut self,
        states: &mut [Option<Option<K::Kept>>],
        values: &ArrayRef,
        offered: Option<&NullBuffer>,
        targets: &Targets,
    ) {
        let (read, nulls) = (K::reader(values), values.nulls());
        let mut pick = |state: &mut Option<Option<K::Kept>>, row| {
            let picked = Some(nulls.is_none_or(|nulls| nulls.is_valid(row)).then(|| K::keep(read(row))));
            self.heap_growth += Self::heap_bytes(&picked) as isize - Self::heap_bytes(state) as isize;
            *state = picked;
        };
        let winning = match self.rule {
            Rule::Least => Ordering::Less,
            Rule::Greatest => Ordering::Greater,
            Rule::First { .. } => {
                return targets.visit(states, offered, |state, row| {
                    if state.is_none() {
                        pick(state, row);
                    }
                });
            }
            Rule::Last { .. } => return targets.visit(states, offered, pick),
        };
        targets.visit(states, offered, |state, row| match state {
            Some(Some(best)) if K::compare(read(row), best) != winning => {}
            _ => pick(state, row),
        });
    }
}

impl<K: Kind> Fold for Pick<K> {
    /// `None` until a row is picked, whose value may itself be null.
    type State = Option<Option<K::Kept>>;

    fn update(&mut self, states: &mut [Self::State], arguments: &[ArrayRef], targets: &Targets) -> Result<()> {
        let offered = match self.rule {
            Rule::First { skips_nulls: false } | Rule::Last { skips_nulls: false } => None,
            _ => arguments[0].nulls(),
        };
        self.offer(states, &arguments[0], offered, targets);
        Ok(())
    }

    fn merge(&mut self, states: &mut [Self::State], buffers: &[ArrayRef], targets: &Targets) -> Result<()> {
        let picked = buffers.get(1).map(|set| NullBuffer::new(set.as_boolean().values().clone()));
        self.offer(states, &buffers[0], picked.as_ref().or(buffers[0].nulls()), targets);
        Ok(())
    }

    fn buffers(&self, states: &[Self::State], _: bool) -> Vec<ArrayRef> {
        let mut buffers = vec![K::array(states.iter().map(|state| state.as_ref()?.as_ref()))];
        if let Rule::First { .. } | Rule::Last { .. } = self.rule {
            buffers.push(Arc::new(BooleanArray::new(states.iter().map(Option::is_some).collect(), None)));
        }
        buffers
    }

    fn heap_bytes(state: &Self::State) -> usize {
        state.as_ref().and_then(Option::as_ref).map_or(0, K::heap_bytes)
    }

    fn take_heap_growth(&mut self) -> isize {
        std::mem::take(&mut self.heap_growth)
    }
}
