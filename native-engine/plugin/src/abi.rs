//! The C interface between Firesteel and a plug-in. Authors in Rust never need it.
//!
//! A library exports `firesteel_plugin`, an [`Entry`]. All that it points to lives as long as the
//! process, and strings are UTF-8 that ends with a zero byte. Arrays and types cross through the
//! Arrow C Data Interface, so the two sides need not share a compiler, an allocator or a version of
//! Arrow. The plug-in may move the arrays that it is given; the host releases those that are left.
//!
//! Within one [`VERSION`], nothing here changes, except that fields may be appended to [`Plugin`].
//! An appended field must be valid as all zeros, such as an `Option` of a function, since that is
//! how the host reads one that a library lacks. The first field is the same in every version.

use std::ffi::{c_char, c_void};

pub use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

pub const VERSION: u32 = 1;

/// The size of [`Plugin`] in the first libraries of this [`VERSION`]. It stays when fields are appended.
pub const MIN_PLUGIN_SIZE: usize = std::mem::offset_of!(Plugin, free_failure) + size_of::<usize>();

pub const ENTRY: &str = "firesteel_plugin";

pub type Entry = unsafe extern "C" fn() -> *const Plugin;

/// Null for success. Otherwise a message, which the host hands back to [`Plugin::free_failure`].
pub type Failure = *mut c_char;

#[repr(C)]
pub struct Plugin {
    pub abi_version: u32,
    /// The size of this struct in bytes, which tells which appended fields it has.
    pub size: u32,
    pub name: *const c_char,
    pub version: *const c_char,
    pub functions: *const Function,
    pub function_count: usize,
    /// `types` and `constants` have an element for each parameter. A constant is an array of one
    /// row, and is marked as released if the argument is not constant. Fills `result` and `state`.
    pub bind: unsafe extern "C" fn(
        function: *const Function,
        types: *const FFI_ArrowSchema,
        constants: *mut FFI_ArrowArray,
        result: *mut FFI_ArrowSchema,
        state: *mut *mut c_void,
    ) -> Failure,
    /// `columns` has an array of `rows` rows for each parameter that is not constant. Fills
    /// `result_type` and `result`. A state is used by one thread at a time, but not always the same.
    pub invoke: unsafe extern "C" fn(
        state: *mut c_void,
        columns: *mut FFI_ArrowArray,
        rows: usize,
        result_type: *mut FFI_ArrowSchema,
        result: *mut FFI_ArrowArray,
    ) -> Failure,
    pub release: unsafe extern "C" fn(state: *mut c_void),
    pub free_failure: unsafe extern "C" fn(failure: Failure),
    /// Appended. The host calls it once, before any other function. An older host never calls it.
    pub connect: Option<unsafe extern "C" fn(host: *const Host)>,
}

/// What the host offers a plug-in, for the life of the process. Fields may be appended.
#[repr(C)]
pub struct Host {
    /// The size of this struct in bytes, which tells which appended fields it has.
    pub size: u32,
    /// False once Spark has killed the task for which this thread is in [`Plugin::invoke`]. It may be
    /// called on any stack. On another thread it is always true.
    pub task_is_alive: extern "C" fn() -> bool,
}

#[repr(C)]
pub struct Function {
    pub name: *const c_char,
    pub description: *const c_char,
    pub parameters: *const Parameter,
    pub parameter_count: usize,
    pub deterministic: bool,
    /// For the plug-in's own use.
    pub private_data: *const c_void,
}

#[repr(C)]
pub struct Parameter {
    pub name: *const c_char,
    /// A Spark SQL type, or `ANY`.
    pub sql_type: *const c_char,
    /// A Spark SQL literal, or null if the argument is required.
    pub default: *const c_char,
    pub constant: bool,
}

// Libraries that are already built depend on this layout.
#[cfg(target_pointer_width = "64")]
const _: () = assert!(MIN_PLUGIN_SIZE == 72 && size_of::<Function>() == 48 && size_of::<Parameter>() == 32);
