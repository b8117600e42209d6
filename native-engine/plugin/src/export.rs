//! The plug-in's side of the [`abi`]. No panic leaves these functions.

use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use arrow_array::ffi::from_ffi_and_data_type;
use arrow_array::{ArrayRef, make_array};
use arrow_schema::DataType;

use crate::abi::{self, FFI_ArrowArray, FFI_ArrowSchema, Failure};
use crate::{Batch, Bound, Call, Function, Parameter, Result};

struct State {
    bound: Bound,
    columns: Vec<(&'static str, DataType)>,
}

/// The description is never freed. The host asks for it once, and never unloads a library.
pub fn describe(name: &str, version: &str, families: &[&'static [Function]]) -> *const abi::Plugin {
    let functions: Vec<_> = families.iter().copied().flatten().map(describe_function).collect();
    Box::into_raw(Box::new(abi::Plugin {
        abi_version: abi::VERSION,
        size: size_of::<abi::Plugin>() as u32,
        name: c_string(name),
        version: c_string(version),
        function_count: functions.len(),
        functions: functions.leak().as_ptr(),
        bind,
        invoke,
        release,
        free_failure,
        connect: Some(crate::host::connect),
    }))
}

fn describe_function(function: &'static Function) -> abi::Function {
    let parameter = |parameter: &Parameter| abi::Parameter {
        name: c_string(parameter.name),
        sql_type: c_string(parameter.sql_type),
        default: parameter.default.map_or(ptr::null(), |sql| c_string(sql).cast_const()),
        constant: parameter.constant,
    };
    abi::Function {
        name: c_string(function.name),
        description: c_string(function.description),
        parameters: function.parameters.iter().map(parameter).collect::<Vec<_>>().leak().as_ptr(),
        parameter_count: function.parameters.len(),
        deterministic: function.deterministic,
        private_data: ptr::from_ref(function).cast(),
    }
}

fn c_string(text: &str) -> *mut c_char {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default().into_raw()
}

fn guarded(body: impl FnOnce() -> Result<()>) -> Failure {
    match catch_unwind(AssertUnwindSafe(|| body().map_err(|error| error.to_string()))) {
        Ok(Ok(())) => ptr::null_mut(),
        Ok(Err(message)) => c_string(&message),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            c_string(&format!("the plug-in panicked: {}", text.unwrap_or("no message")))
        }
    }
}

/// Moves an array out of the host's hands, unless it is marked as released.
unsafe fn take(array: *mut FFI_ArrowArray, of: &DataType) -> Result<Option<ArrayRef>> {
    // SAFETY: the caller passes one of the host's arrays, with the type that the host gave for it.
    unsafe {
        let array = FFI_ArrowArray::from_raw(array);
        Ok(if array.is_released() { None } else { Some(make_array(from_ffi_and_data_type(array, of.clone())?)) })
    }
}

unsafe extern "C" fn bind(
    function: *const abi::Function,
    types: *const FFI_ArrowSchema,
    constants: *mut FFI_ArrowArray,
    result: *mut FFI_ArrowSchema,
    state: *mut *mut c_void,
) -> Failure {
    guarded(|| {
        // SAFETY: the host passes one of the functions that `describe` made.
        let function: &'static Function = unsafe { &*(*function).private_data.cast() };
        let mut call = Call { parameters: function.parameters, types: Vec::new(), constants: Vec::new() };
        for index in 0..function.parameters.len() {
            // SAFETY: both lists have an element for each parameter.
            unsafe {
                call.types.push(DataType::try_from(&*types.add(index))?);
                call.constants.push(take(constants.add(index), &call.types[index])?);
            }
        }
        let bound = (function.bind)(&call)?;
        let columns = function.parameters.iter().zip(call.types).filter(|(parameter, _)| !parameter.constant);
        let columns = columns.map(|(parameter, of)| (parameter.name, of)).collect();
        // SAFETY: the host passes room for both.
        unsafe {
            result.write(FFI_ArrowSchema::try_from(&bound.result)?);
            state.write(Box::into_raw(Box::new(State { bound, columns })).cast());
        }
        Ok(())
    })
}

unsafe extern "C" fn invoke(
    state: *mut c_void,
    columns: *mut FFI_ArrowArray,
    rows: usize,
    result_type: *mut FFI_ArrowSchema,
    result: *mut FFI_ArrowArray,
) -> Failure {
    guarded(|| {
        // SAFETY: `bind` made the state, and only one thread has it at a time.
        let state: &mut State = unsafe { &mut *state.cast() };
        let mut batch = Batch { columns: Vec::with_capacity(state.columns.len()), rows };
        for (index, (name, of)) in state.columns.iter().enumerate() {
            // SAFETY: the host passes an array for each column parameter, of the type that it bound.
            batch.columns.push((name, unsafe { take(columns.add(index), of) }?.ok_or("a column is missing")?));
        }
        let data = (state.bound.kernel)(&batch)?.to_data();
        // SAFETY: the host passes room for both.
        unsafe {
            result_type.write(FFI_ArrowSchema::try_from(data.data_type())?);
            result.write(FFI_ArrowArray::new(&data));
        }
        Ok(())
    })
}

unsafe extern "C" fn release(state: *mut c_void) {
    // SAFETY: `bind` made the state, and the host releases it once.
    let state = unsafe { Box::from_raw(state.cast::<State>()) };
    // A destructor that panics has nobody to tell.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(state)));
}

unsafe extern "C" fn free_failure(failure: Failure) {
    // SAFETY: `guarded` made the message with `c_string`.
    drop(unsafe { CString::from_raw(failure) });
}
