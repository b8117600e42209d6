//! Aggregate functions. Their buffers are Spark's, so either engine can run either half.

mod bag;
mod bitmaps;
mod cardinality;
mod collect;
mod fold;
mod frequency;
mod gate;
mod histogram;
mod hll;
mod jvm;
mod moments;
mod percentiles;
mod pick;
mod pick_by;
mod pick_rule;
mod pivot;
mod quantiles;
mod ranks;
mod reduce;
mod summary;
mod total;
mod value_bytes;

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion_common::{Result, plan_datafusion_err, plan_err};
use firesteel_columns::primitive::Primitive;
use firesteel_columns::{SparkType, prefetch};
use firesteel_jvm::JvmCallback;

pub use self::gate::Gate;
use crate::pace::Repetition;
use crate::{Expr, Mode};

/// States that take more than this are fetched from memory so many rows ahead.
const CACHED_BYTES: usize = 256 << 10;
const LOOK_AHEAD: usize = 24;

pub struct Definition {
    /// Empty for an aggregate that the JVM computes.
    pub name: String,
    pub callback: JvmCallback,
    pub mode: Mode,
    pub arguments: Vec<SparkType>,
    pub buffers: Vec<SparkType>,
    pub result: SparkType,
    /// A decimal buffer turns null as soon as it overflows.
    pub bounded_buffers: bool,
    pub constants: Vec<Expr>,
}

impl Definition {
    fn constant(&self, index: usize) -> Result<(&SparkType, &ArrayRef)> {
        let constant = self.constants.get(index).and_then(|expr| Some((expr.data_type(), expr.as_literal()?)));
        constant.ok_or_else(|| plan_datafusion_err!("the aggregate {} lacks its constant {index}", self.name))
    }

    fn doubles(&self, index: usize) -> Result<Vec<f64>> {
        Ok(f64::values(&self.constant(index)?.1.as_list::<i32>().value(0)).to_vec())
    }
}

pub fn accumulator(definition: Definition) -> Result<Box<dyn Accumulator>> {
    match definition.name.as_str() {
        "" => Ok(jvm::accumulator(definition)),
        "count" => Ok(total::count()),
        "sum" => total::total(definition, false),
        "average" => total::total(definition, true),
        "min" => pick::pick(&definition, pick_rule::Rule::Least),
        "max" => pick::pick(&definition, pick_rule::Rule::Greatest),
        "first" => pick::pick(&definition, pick_rule::Rule::First { skips_nulls: false }),
        "first_not_null" => pick::pick(&definition, pick_rule::Rule::First { skips_nulls: true }),
        "last" => pick::pick(&definition, pick_rule::Rule::Last { skips_nulls: false }),
        "last_not_null" => pick::pick(&definition, pick_rule::Rule::Last { skips_nulls: true }),
        "min_by" => Ok(pick_by::pick_by(&definition, pick_rule::Rule::Least)),
        "max_by" => Ok(pick_by::pick_by(&definition, pick_rule::Rule::Greatest)),
        "moments" | "co_moments" => moments::moments(&definition),
        "bit_and" | "bit_or" | "bit_xor" => reduce::bitwise(&definition),
        "product" => Ok(reduce::product()),
        "try_sum" => Ok(reduce::try_sum()),
        "collect_list" => collect::collect(&definition, false),
        "collect_set" => collect::collect(&definition, true),
        "pivot" => Ok(pivot::pivot(&definition)),
        "mode" => frequency::mode(&definition),
        "percentiles" => frequency::percentiles(&definition, false),
        "discrete_percentiles" => frequency::percentiles(&definition, true),
        "approximate_percentiles" => quantiles::quantiles(&definition),
        "approximate_count" => cardinality::cardinality(&definition),
        "bitmap_construct" => Ok(bitmaps::bitmaps(bitmaps::Input::Positions)),
        "bitmap_or" => Ok(bitmaps::bitmaps(bitmaps::Input::Union)),
        "bitmap_and" => Ok(bitmaps::bitmaps(bitmaps::Input::Intersection)),
        "histogram" => histogram::histogram(&definition),
        "hll_sketch" => hll::sketches(&definition),
        other => plan_err!("no aggregate {other}"),
    }
}

/// The state of one aggregate function for many groups.
pub trait Accumulator: Send {
    /// Makes room for this many groups in all.
    fn grow(&mut self, groups: usize);

    fn update(&mut self, arguments: &[ArrayRef], targets: &Targets) -> Result<()>;

    fn merge(&mut self, buffers: &[ArrayRef], targets: &Targets) -> Result<()>;

    /// Starts anew with one group for each range of rows. Each is computed only when it is asked for.
    fn frames(&mut self, arguments: &[ArrayRef], rows: &Targets, frames: &[Range<usize>]) -> Result<()>;

    /// Whether it has `start_frames_from`, as one does whose buffers are costly to merge.
    fn can_start_frames(&self) -> bool {
        false
    }

    /// Has each of the frames go on from one row of buffers.
    fn start_frames_from(&mut self, _buffers: &[ArrayRef]) -> Result<()> {
        plan_err!("this aggregate's frames start empty")
    }

    /// The buffers that a later stage merges.
    fn buffers(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>>;

    /// The columns that the function's final value is computed from. They may be repeated ones.
    fn finish(&mut self, groups: Range<usize>) -> Result<Vec<ArrayRef>>;

    fn reset(&mut self) -> Result<()>;

    /// Native memory in use.
    fn size(&self) -> usize;

    /// What comes of asking for a group's buffers or value twice.
    fn repetition(&self) -> Repetition {
        Repetition::Unnoticed
    }

    /// Whether the state has outgrown its share of the JVM's heap.
    fn crowds_heap(&self) -> bool {
        false
    }
}

/// Which rows go to which groups.
#[derive(Clone)]
pub struct Targets<'a> {
    pub rows: Range<usize>,
    /// `None` sends all rows to group 0.
    pub groups: Option<&'a [usize]>,
    /// The rows that pass the aggregate's `FILTER`.
    pub active: Option<&'a BooleanBuffer>,
}

/// The frames of a window, and the rows that the accumulator's one state has seen.
struct Frames {
    all: Vec<Range<usize>>,
    held: Option<Range<usize>>,
}

impl Frames {
    fn new(frames: &[Range<usize>]) -> Self {
        Self { all: frames.to_vec(), held: None }
    }

    /// The rows to add for a frame, and whether the state must start anew. As in Spark, a frame that
    /// only extends the one before it goes on from that one. The caller sets `held` once it has added them.
    fn missing(&mut self, frame: &Range<usize>) -> (Range<usize>, bool) {
        let kept = self.held.take().filter(|held| held.start == frame.start && held.end <= frame.end);
        (kept.as_ref().map_or(frame.start, |kept| kept.end)..frame.end, kept.is_none())
    }
}

impl Targets<'_> {
    /// Whether all rows count, and for one group.
    fn is_one_run(&self, nulls: Option<&NullBuffer>) -> bool {
        self.groups.is_none() && self.active.is_none() && nulls.is_none_or(|nulls| nulls.null_count() == 0)
    }

    /// Visits the active rows that are valid in `nulls`.
    #[inline]
    fn visit<S>(&self, states: &mut [S], nulls: Option<&NullBuffer>, mut visit: impl FnMut(&mut S, usize)) {
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let rows = self.rows.clone();
        match (self.groups, nulls, self.active) {
            (None, None, None) => rows.for_each(|row| visit(&mut states[0], row)),
            (Some(groups), None, None) if size_of_val(states) <= CACHED_BYTES => {
                rows.clone().zip(&groups[rows]).for_each(|(row, group)| visit(&mut states[*group], row));
            }
            (groups, nulls, active) => {
                let later = groups.filter(|_| size_of_val(states) > CACHED_BYTES).unwrap_or_default();
                for row in rows {
                    later.get(row + LOOK_AHEAD).inspect(|group| prefetch(states, **group));
                    if nulls.is_none_or(|n| n.is_valid(row)) && active.is_none_or(|a| a.value(row)) {
                        visit(&mut states[groups.map_or(0, |groups| groups[row])], row);
                    }
                }
            }
        }
    }
}
