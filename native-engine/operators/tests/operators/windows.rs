use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::compute::filter;
use arrow::datatypes::Int32Type;
use firesteel_columns::SparkType::{self, Double, Int, Long};
use firesteel_columns::primitive::Primitive;
use firesteel_expressions::XorShift;
use firesteel_operators::window::group_limit::GroupLimit;
use firesteel_operators::window::{CountedEdge, Edge, Function, Ranking, Window, WindowFrame};
use firesteel_runtime::Plan;
use firesteel_runtime::testing::source;

use crate::plans::{AMPLE_MEMORY, FUNCTIONS, NO_MEMORY, any_long, ascending, call, expected_value, long, run};

/// The long one does not fit without memory, and then spans many blocks of its spill file.
const PARTITION_SIZES: [usize; 7] = [1, 2, 7, 1500, 1, 40, 300];
const BATCH_ROWS: usize = 200;
/// Each row has a string of this length, so that few rows fill the memory.
const PADDING_BYTES: usize = 1000;

/// The columns of the input. The fourth and fifth are the bounds of `RANGE BETWEEN 2 PRECEDING AND 3 FOLLOWING`.
const INPUT: [SparkType; 6] = [Long, Long, Long, Long, Long, SparkType::String];
const PARTITION: usize = 0;
const KEY: usize = 1;
const VALUE: usize = 2;
const LOWER_BOUND: usize = 3;
const UPPER_BOUND: usize = 4;

/// Rows in the order of their keys, with nulls first.
struct Partition {
    keys: Vec<Option<i64>>,
    values: Vec<Option<i64>>,
}

impl Partition {
    fn len(&self) -> usize {
        self.keys.len()
    }

    /// The rows whose keys are within a distance of this row's. For a null key, those are the nulls.
    fn near(&self, row: usize, below: i64, above: i64) -> Range<usize> {
        let (lower, upper) = (self.keys[row].map(|key| key - below), self.keys[row].map(|key| key + above));
        self.keys.partition_point(|key| *key < lower)..self.keys.partition_point(|key| *key <= upper)
    }

    fn peers(&self, row: usize) -> Range<usize> {
        self.near(row, 0, 0)
    }

    fn rows_between(&self, row: usize, first: i64, last: i64) -> Range<usize> {
        let place = |offset: i64| (row as i64 + offset).clamp(0, self.len() as i64) as usize;
        place(first)..place(last + 1)
    }
}

fn partitions() -> Vec<Partition> {
    let mut random = XorShift::new(1);
    let partition = |size: usize| {
        let mut keys: Vec<_> = (0..size).map(|_| any_long(&mut random, 1 + size as u32 / 3)).collect();
        keys.sort();
        Partition { keys, values: (0..size).map(|_| any_long(&mut random, 1000)).collect() }
    };
    PARTITION_SIZES.map(partition).into()
}

fn column<T: Primitive>(value: impl Fn(&Partition, usize) -> Option<T>) -> ArrayRef {
    let of_partition =
        |partition: &Partition| (0..partition.len()).map(|row| value(partition, row)).collect::<Vec<_>>();
    T::collect(partitions().iter().flat_map(of_partition))
}

fn input_columns() -> [ArrayRef; 6] {
    let ids = (0..).zip(PARTITION_SIZES).flat_map(|(id, size)| std::iter::repeat_n(Some(id), size));
    let shifted_key = |by: i64| column(|partition, row| partition.keys[row].map(|key| key + by));
    let values = column(|partition, row| partition.values[row]);
    let padding = BinaryViewArray::from_iter_values(vec![[b' '; PADDING_BYTES]; values.len()]);
    [i64::collect(ids), shifted_key(0), values, shifted_key(-2), shifted_key(3), Arc::new(padding)]
}

fn input() -> Plan {
    source(&input_columns(), &INPUT, BATCH_ROWS)
}

fn evaluate(function: Function, of: SparkType, limit: usize) -> ArrayRef {
    let (partition_by, order_by) = (vec![ascending(long(PARTITION))], vec![ascending(long(KEY))]);
    let window = Window { partition_by, order_by, functions: vec![function] };
    let outcome = run(input(), &[INPUT.as_slice(), &[of]].concat(), limit, |node| window.plan(node).unwrap());
    assert_eq!(outcome.has_spilled, limit == NO_MEMORY);
    assert_eq!(outcome.rows.columns()[..INPUT.len()], input_columns());
    outcome.rows.column(INPUT.len()).clone()
}

#[track_caller]
fn check<T: Primitive>(
    function: impl Fn() -> Function,
    of: SparkType,
    oracle: impl Fn(&Partition, usize) -> Option<T>,
) {
    let expected = column(oracle);
    for limit in [AMPLE_MEMORY, NO_MEMORY] {
        assert_eq!(&evaluate(function(), of.clone(), limit), &expected, "with a limit of {limit}");
    }
}

#[test]
fn rankings() {
    let dense_rank = |rows: &Partition, row: usize| Some(rows.keys[..=row].chunk_by(PartialEq::eq).count() as i32);
    let percent_rank =
        |rows: &Partition, row: usize| Some(rows.peers(row).start as f64 / (rows.len() - 1).max(1) as f64);
    let cume_dist = |rows: &Partition, row: usize| Some(rows.peers(row).end as f64 / rows.len() as f64);
    check(|| Function::Ranking(Ranking::RowNumber), Int, |_, row| Some(row as i32 + 1));
    check(|| Function::Ranking(Ranking::Rank), Int, |rows, row| Some(rows.peers(row).start as i32 + 1));
    check(|| Function::Ranking(Ranking::DenseRank), Int, dense_rank);
    check(|| Function::Ranking(Ranking::PercentRank), Double, percent_rank);
    check(|| Function::Ranking(Ranking::CumeDist), Double, cume_dist);
}

#[test]
fn ntile_gives_the_first_buckets_a_row_more() {
    for buckets in [1, 3, 64] {
        let bucket = |partition: &Partition, row: usize| {
            let end_of = |bucket: usize| bucket * (partition.len() / buckets) + bucket.min(partition.len() % buckets);
            (1..=buckets).find(|bucket| row < end_of(*bucket)).map(|bucket| bucket as i32)
        };
        check(|| Function::Ranking(Ranking::Ntile(buckets)), Int, bucket);
    }
}

#[test]
fn lead_and_lag_give_the_default_past_the_partition() {
    for (offset, ignore_nulls) in
        [(0, true), (1, false), (-1, false), (2, true), (-3, true), (350, true), (-350, false)]
    {
        let shifted = |partition: &Partition, row: usize| {
            let is_counted = |value: &&Option<i64>| value.is_some() || !ignore_nulls;
            let found = match offset {
                0 => partition.values.get(row),
                1.. => partition.values[row + 1..].iter().filter(is_counted).nth(offset as usize - 1),
                _ => partition.values[..row].iter().rev().filter(is_counted).nth(-offset as usize - 1),
            };
            found.copied().unwrap_or(partition.keys[row])
        };
        check(|| Function::Shift { input: long(VALUE), default: long(KEY), offset, ignore_nulls }, Long, shifted);
    }
}

/// A window frame, and the rows that it covers for a row.
type Case = (fn() -> WindowFrame, fn(&Partition, usize) -> Range<usize>);

fn counted(lower: CountedEdge, upper: CountedEdge) -> WindowFrame {
    WindowFrame { lower: Edge::Counted(lower), upper: Edge::Counted(upper) }
}

fn offsets(first: i64, last: i64) -> WindowFrame {
    counted(CountedEdge::RowOffset(first), CountedEdge::RowOffset(last))
}

const FRAMES: [Case; 7] = [
    (|| counted(CountedEdge::Unbounded, CountedEdge::Unbounded), |rows, _| 0..rows.len()),
    (|| counted(CountedEdge::Unbounded, CountedEdge::Peers), |rows, row| 0..rows.peers(row).end),
    (|| counted(CountedEdge::Peers, CountedEdge::Unbounded), |rows, row| rows.peers(row).start..rows.len()),
    (|| offsets(-2, 1), |rows, row| rows.rows_between(row, -2, 1)),
    (|| offsets(3, 5), |rows, row| rows.rows_between(row, 3, 5)),
    (|| offsets(-700, -1), |rows, row| rows.rows_between(row, -700, -1)),
    (
        || WindowFrame { lower: Edge::KeyValue(long(LOWER_BOUND)), upper: Edge::KeyValue(long(UPPER_BOUND)) },
        |rows, row| rows.near(row, 2, 3),
    ),
];

#[test]
fn aggregates_see_the_rows_of_each_window_frame() {
    for (frame, covered) in FRAMES {
        for function in FUNCTIONS {
            let aggregate = || Function::Aggregate(call(function, VALUE, false).into(), frame());
            check(aggregate, Long, |rows, row| expected_value(function, &rows.values[covered(rows, row)]));
        }
    }
}

#[test]
fn nth_value_counts_within_the_window_frame() {
    for (frame, covered) in FRAMES {
        for (number, ignore_nulls) in [(1, false), (3, true)] {
            let nth = |rows: &Partition, row: usize| {
                let mut counted =
                    rows.values[covered(rows, row)].iter().filter(|value| value.is_some() || !ignore_nulls);
                counted.nth(number - 1).copied().flatten()
            };
            check(|| Function::NthValue { input: long(VALUE), number, ignore_nulls, frame: frame() }, Long, nth);
        }
    }
}

#[test]
fn a_group_limit_keeps_the_rows_whose_rank_is_within_it() {
    let rankings: [fn() -> Ranking; 3] = [|| Ranking::RowNumber, || Ranking::Rank, || Ranking::DenseRank];
    for ranking in rankings {
        let ranks = evaluate(Function::Ranking(ranking()), Int, AMPLE_MEMORY);
        for limit in [1, 5, 2000] {
            let (partition_by, order_by) = (vec![ascending(long(PARTITION))], vec![ascending(long(KEY))]);
            let how = GroupLimit { partition_by, order_by, ranking: Function::Ranking(ranking()), limit };
            let kept = run(input(), &INPUT, AMPLE_MEMORY, |node| how.plan(node).unwrap()).rows;
            let is_within = BooleanArray::from_unary(ranks.as_primitive::<Int32Type>(), |rank| rank as usize <= limit);
            assert_eq!(kept.columns(), input_columns().map(|column| filter(&column, &is_within).unwrap()));
        }
    }
}
