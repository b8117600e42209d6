//! Write Spark SQL functions in Rust.
//!
//! A plug-in is a `cdylib` that lists its [`Function`]s in [`plugin!`]. Each function has a *bind*
//! step, which sees the types and constants of one call in a query, and returns the result's type
//! with a *kernel* that computes one batch of rows after another.
//!
//! ```
//! use firesteel_plugin::arrow_array::StringArray;
//! use firesteel_plugin::arrow_schema::DataType;
//! use firesteel_plugin::{Bound, Call, Function, Parameter, Result, plugin};
//!
//! plugin!(&[Function::new(
//!     "shout",
//!     "The text in capitals, followed by `mark`.",
//!     &[Parameter::column("text", "STRING"), Parameter::constant("mark", "STRING").default("'!'")],
//!     shout,
//! )]);
//!
//! fn shout(call: &Call) -> Result<Bound> {
//!     let mark = call.string("mark")?.to_owned();
//!     Ok(Bound::new(DataType::Utf8, move |batch| {
//!         let texts = batch.strings("text")?.iter();
//!         Ok(texts.map(|text| Some(text?.to_uppercase() + &mark)).collect::<StringArray>())
//!     }))
//! }
//! ```

pub mod abi;
mod call;
#[doc(hidden)]
pub mod export;
mod function;
mod host;
mod parameter;

pub use arrow_array;
pub use arrow_buffer;
pub use arrow_schema;
pub use call::{Batch, Bound, Call};
pub use function::Function;
pub use host::task_is_alive;
pub use parameter::Parameter;

/// The user sees its text after the name of the function.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub type Result<T> = std::result::Result<T, Error>;

/// Exports one or more constant slices of [`Function`]s. Use it once in a library.
#[macro_export]
macro_rules! plugin {
    ($($functions:expr),+ $(,)?) => {
        #[cfg(panic = "abort")]
        compile_error!("a Firesteel plug-in needs panic = \"unwind\", or a panic would end the executor");

        #[doc(hidden)]
        #[unsafe(no_mangle)]
        pub extern "C" fn firesteel_plugin() -> *const $crate::abi::Plugin {
            const FUNCTIONS: &[&[$crate::Function]] = &[$($functions),+];
            $crate::export::describe(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), FUNCTIONS)
        }
    };
}
