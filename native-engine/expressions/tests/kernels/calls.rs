//! Builds calls over columns, with a twin that notes how many rows it is handed and gives nulls.
#![allow(clippy::unwrap_used, reason = "a test's helpers")]

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, BooleanArray, new_null_array};
use datafusion_common::Result;
use firesteel_columns::primitive::Primitive;
use firesteel_columns::rows::RowWriter;
use firesteel_columns::{SparkType, rows};
use firesteel_expressions::catalog::Catalog;
use firesteel_expressions::{Call, Expr, Laziness, Mode, Rows, XorShift, functions};
use firesteel_jvm::{Jvm, JvmCallback, Request};

pub const ROWS: usize = 2000;

pub type Column = (SparkType, ArrayRef);

#[derive(Default)]
pub struct Twin {
    rows: AtomicUsize,
}

impl Jvm for Twin {
    fn open(&self, _: u64) -> Result<i32> {
        Ok(0)
    }

    fn send(&self, _: i32, _: Request, chunk: &[u8]) -> Result<Option<Vec<u8>>> {
        let (_, count) = rows::read(chunk.to_vec(), &[])?;
        self.rows.fetch_add(count, Relaxed);
        // A null looks the same in a row, whatever its type.
        let nulls = [new_null_array(&SparkType::Long.arrow(), count)];
        RowWriter::new(&nulls, &[SparkType::Long])?.chunk(0..count).map(Some)
    }

    fn check_alive(&self) -> Result<()> {
        Ok(())
    }
}

impl Twin {
    pub fn call(self: &Arc<Self>, name: &str, mode: Mode, result: SparkType, arguments: Vec<Expr>) -> Expr {
        let twin = JvmCallback::new(&(Arc::clone(self) as Arc<dyn Jvm>), 1);
        let call = Call {
            catalog: Catalog(&[functions::FAMILIES]),
            name,
            mode,
            laziness: Laziness::StopAtNull,
            twin,
            lambdas: Vec::new(),
            partition: 0,
        };
        Expr::call(result, call, arguments).unwrap()
    }

    pub fn rows(&self) -> usize {
        self.rows.load(Relaxed)
    }
}

/// The result, and how many rows went to the twin.
pub fn evaluate(name: &str, mode: Mode, result: SparkType, arguments: &[Column]) -> (ArrayRef, usize) {
    let twin = Arc::new(Twin::default());
    let references = arguments.iter().enumerate().map(|(index, (of, _))| Expr::column(of.clone(), index));
    let expr = twin.call(name, mode, result, references.collect());
    let columns: Vec<_> = arguments.iter().map(|(_, column)| Arc::clone(column)).collect();
    let computed = expr.array(&Rows::new(&columns, columns[0].len())).unwrap();
    computed.to_data().validate_full().unwrap();
    (computed, twin.rows())
}

/// For a call that needs no twin.
pub fn compute(name: &str, result: SparkType, arguments: &[Column]) -> ArrayRef {
    let (computed, handed_over) = evaluate(name, Mode::Legacy, result, arguments);
    assert_eq!(handed_over, 0, "{name}");
    computed
}

/// About one in eight is null.
pub fn draw<T>(seed: i64, mut value: impl FnMut(&mut XorShift) -> T) -> Vec<Option<T>> {
    let mut random = XorShift::new(seed);
    (0..ROWS).map(|_| (random.next_below(8) > 0).then(|| value(&mut random))).collect()
}

/// Of any magnitude, the extremes too.
pub fn any_int(random: &mut XorShift) -> i32 {
    let bits = (random.next_below(1 << 16) << 16 | random.next_below(1 << 16)) as i32;
    match random.next_below(40) {
        0 => i32::MIN,
        1 => i32::MAX,
        _ => bits >> random.next_below(32),
    }
}

/// Short and long ones, with characters of up to four bytes.
pub fn any_text(random: &mut XorShift) -> String {
    let length = random.next_below(4) * random.next_below(8);
    (0..length).map(|_| ['a', 'b', 'B', ' ', 'é', '語', '🔥'][random.next_below(7) as usize]).collect()
}

pub fn numbers<T: Primitive>(of: SparkType, values: &[Option<T>]) -> Column {
    (of, T::collect(values.iter().copied()))
}

pub fn texts(values: &[Option<String>]) -> Column {
    (SparkType::String, Arc::new(values.iter().map(Option::as_ref).collect::<BinaryViewArray>()))
}

pub fn flags(values: impl Iterator<Item = Option<bool>>) -> ArrayRef {
    Arc::new(values.collect::<BooleanArray>())
}

pub fn as_texts(array: &ArrayRef) -> Vec<Option<String>> {
    array.as_binary_view().iter().map(|text| text.map(|text| String::from_utf8(text.into()).unwrap())).collect()
}

/// The oracle's value for each pair of which neither is null.
pub fn zip_with<A, B, T>(
    left: &[Option<A>],
    right: &[Option<B>],
    oracle: impl Fn(&A, &B) -> Option<T>,
) -> Vec<Option<T>> {
    left.iter().zip(right).map(|(a, b)| oracle(a.as_ref()?, b.as_ref()?)).collect()
}

pub fn map<A, T>(values: &[Option<A>], oracle: impl Fn(&A) -> T) -> Vec<Option<T>> {
    values.iter().map(|value| value.as_ref().map(&oracle)).collect()
}
